"""A real etcd and kube-apiserver on loopback. They admit or refuse objects, and run nothing."""

import json
import secrets
import subprocess
from contextlib import ExitStack, contextmanager

from tests.support.relay import free_port
from tests.support.tools import require
from tests.support.waiting import wait_until


@contextmanager
def api_server(folder):
    """Gives a `kubectl` that knows this server alone, and treats warnings as errors."""
    clients, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    port, token, log_file = free_port(), secrets.token_hex(16), folder / "servers.log"
    env = {"HOME": str(folder)}  # no proxy, and none of the developer's clusters
    own_key = folder / "apiserver.key"  # it makes this for TLS, and can sign tokens with it too
    (folder / "tokens.csv").write_text(f"{token},test,test,system:masters\n")
    _write_kubeconfig(folder, port, token)
    etcd = [
        require("etcd"),
        f"--data-dir={folder / 'etcd'}",
        f"--listen-client-urls={clients}",
        f"--advertise-client-urls={clients}",
        f"--listen-peer-urls={peers}",
        f"--initial-advertise-peer-urls={peers}",
        f"--initial-cluster=default={peers}",
    ]
    server = [
        require("kube-apiserver"),
        f"--etcd-servers={clients}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        f"--secure-port={port}",
        f"--cert-dir={folder}",
        f"--token-auth-file={folder / 'tokens.csv'}",
        "--authorization-mode=RBAC",
        "--service-cluster-ip-range=10.0.0.0/24",
        f"--service-account-issuer=https://127.0.0.1:{port}",
        f"--service-account-key-file={own_key}",
        f"--service-account-signing-key-file={own_key}",
    ]
    client = [require("kubectl"), f"--kubeconfig={folder / 'kubeconfig'}", "--warnings-as-errors"]

    def kubectl(*args, stdin=None):
        return subprocess.run(
            [*client, *args], input=stdin, env=env, capture_output=True, text=True, timeout=90
        )

    def is_ready():
        assert all(process.poll() is None for process in processes), log_file.read_text()[-3000:]
        return kubectl("get", "--raw=/readyz").returncode == 0

    with ExitStack() as stack:
        log, processes = stack.enter_context(log_file.open("w")), []
        for argv in (etcd, server):
            process = stack.enter_context(subprocess.Popen(argv, env=env, stdout=log, stderr=log))
            stack.callback(process.kill)
            processes.append(process)
        wait_until(is_ready, "the API server", timeout=200)
        yield kubectl


def _write_kubeconfig(folder, port, token):
    cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": "apiserver.crt"}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (folder / "kubeconfig").write_text(json.dumps(config))
