"""A real etcd and kube-apiserver on loopback. They admit or refuse objects, and run nothing."""

import json
import secrets
import ssl
import subprocess
from contextlib import ExitStack, contextmanager, suppress

import httpx

from tests.support.relay import free_port
from tests.support.tools import ROOT, require
from tests.support.waiting import wait_until

STANDBY = ROOT / "deploy" / "kubernetes-standby"
NAMESPACE, ACCOUNT, LEASE = "anp2-seeds", "anp2-seeds", "anp2-seeds-leader"
_LEASE_PATH = f"/apis/coordination.k8s.io/v1/namespaces/{NAMESPACE}/leases/{LEASE}"
_PODS_PATH = f"/api/v1/namespaces/{NAMESPACE}/pods"


def succeed(done):
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


class Cluster:
    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.port = folder, free_port()
        self._token = secrets.token_hex(16)
        self._etcd_url = f"http://127.0.0.1:{free_port()}"
        self._certificate = folder / "apiserver.crt"
        self._admin = self.kubeconfig(folder, self._token)
        self._env = {"HOME": str(folder)}  # no proxy, and none of the developer's clusters
        self._stack = ExitStack()
        self._http = self._server = None

    def __enter__(self):
        (self.folder / "tokens.csv").write_text(f"{self._token},test,test,system:masters\n")
        peers = f"http://127.0.0.1:{free_port()}"
        try:
            self._start(
                self._stack,
                "etcd",
                f"--data-dir={self.folder / 'etcd'}",
                f"--listen-client-urls={self._etcd_url}",
                f"--advertise-client-urls={self._etcd_url}",
                f"--listen-peer-urls={peers}",
                f"--initial-advertise-peer-urls={peers}",
                f"--initial-cluster=default={peers}",
            )
            self.start_server()
        except BaseException:
            self._stack.close()
            raise
        return self

    def __exit__(self, *_):
        self._stack.close()

    def start_server(self):
        own_key = self.folder / "apiserver.key"  # it makes this for TLS, and can sign tokens too
        self._server = self._start(
            self._stack,
            "kube-apiserver",
            f"--etcd-servers={self._etcd_url}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={self.port}",
            f"--cert-dir={self.folder}",
            f"--token-auth-file={self.folder / 'tokens.csv'}",
            "--authorization-mode=RBAC",
            "--disable-admission-plugins=TaintNodesByCondition",  # no kubelet would lift the taint
            "--service-cluster-ip-range=10.0.0.0/24",
            f"--service-account-issuer=https://127.0.0.1:{self.port}",
            f"--service-account-key-file={own_key}",
            f"--service-account-signing-key-file={own_key}",
        )
        wait_until(self._is_ready, "the API server", timeout=200)

    def kill_server(self):
        self._server.kill()
        self._server.wait()

    @contextmanager
    def controllers(self):
        """Start what turns a Deployment into pods on nodes, and keeps its disruption budget."""
        common = (f"--kubeconfig={self._admin}", "--leader-elect=false", "--secure-port=0")
        with ExitStack() as stack:
            wanted = "--controllers=deployment,replicaset,disruption"
            self._start(stack, "kube-controller-manager", *common, wanted)
            self._start(stack, "kube-scheduler", *common)
            yield

    def kubectl(self, *args, stdin=None):
        """Run kubectl against this server alone, with warnings treated as errors."""
        argv = [require("kubectl"), f"--kubeconfig={self._admin}", "--warnings-as-errors", *args]
        return subprocess.run(
            argv, input=stdin, env=self._env, capture_output=True, text=True, timeout=90
        )

    def token_of(self, account):
        return succeed(self.kubectl("create", "token", account, "--duration=24h")).strip()

    def kubeconfig(self, folder, token, port=None):
        cluster = {
            "server": f"https://127.0.0.1:{port or self.port}",
            "certificate-authority": str(self._certificate),
        }
        (folder / "kubeconfig").write_text(json.dumps(kubeconfig(cluster, {"token": token})))
        return folder / "kubeconfig"

    def get(self, version, resource):
        root = "apis" if "/" in version else "api"
        return self._ask("GET", f"/{root}/{version}/namespaces/{NAMESPACE}/{resource}")["items"]

    def lease(self):
        return self._ask("GET", _LEASE_PATH)

    def holder(self):
        return self.lease()["spec"].get("holderIdentity")

    def set_lease(self, spec):
        self._ask("PUT", _LEASE_PATH, json=self.lease() | {"spec": spec})

    def add_node(self, name):
        room = {"cpu": "8", "memory": "8Gi", "ephemeral-storage": "100Gi", "pods": "10"}
        metadata = {"name": name, "labels": {"kubernetes.io/hostname": name}}
        self._ask(
            "POST", "/api/v1/nodes", json={"metadata": metadata, "status": {"capacity": room}}
        )

    def make_ready(self, pod):
        status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        headers = {"content-type": "application/merge-patch+json"}
        self._ask("PATCH", f"{_PODS_PATH}/{pod}/status", json={"status": status}, headers=headers)

    def evict(self, pod):
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
        return self._http.post(f"{_PODS_PATH}/{pod}/eviction", json=eviction)

    def remove_pod(self, pod):
        self._ask("DELETE", f"{_PODS_PATH}/{pod}?gracePeriodSeconds=0")

    def _ask(self, method, path, **options):
        response = self._http.request(method, path, **options)
        assert response.is_success, response.text
        return response.json()

    def _start(self, stack, program, *args):
        argv = [require(program), *args]
        with (self.folder / "servers.log").open("a") as log:
            process = subprocess.Popen(argv, env=self._env, stdout=log, stderr=log)
        stack.enter_context(process)
        stack.callback(process.kill)
        return process

    def _is_ready(self):
        assert self._server.poll() is None, (self.folder / "servers.log").read_text()[-3000:]
        with suppress(OSError, httpx.TransportError):  # it writes its certificate as it starts
            self._http = self._http or self._stack.enter_context(self._client())
            return self._http.get("/readyz").is_success
        return False

    def _client(self):
        return httpx.Client(
            base_url=f"https://127.0.0.1:{self.port}",
            headers={"authorization": f"Bearer {self._token}"},
            verify=ssl.create_default_context(cafile=self._certificate),
            trust_env=False,
            timeout=30,
        )


def kubeconfig(cluster, user):
    context = {"cluster": "test", "user": "test", "namespace": NAMESPACE}
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": user}],
        "contexts": [{"name": "test", "context": context}],
        "current-context": "test",
    }
