"""Replicas as the overlay runs them: the same keys, a state folder each, and the shipped Role."""

import select
import shutil
import signal
import socket
import socketserver
import sys
import threading
from contextlib import ExitStack, contextmanager, suppress

from tests.bench.logs import give_keys
from tests.deploy.cluster import ACCOUNT, LEASE, STANDBY, Cluster, succeed
from tests.support.services import COMMAND, Home
from tests.support.waiting import wait_until

_WITH_A_SHORTER_LEASE = """
import functools, seeds.app.serving, seeds.app.wiring, seeds.cli.main
short = seeds.app.wiring.Environment(lease_duration={})
seeds.app.serving.open_node = functools.partial(seeds.app.wiring.open_node, environment=short)
seeds.cli.main.main()
"""


@contextmanager
def standby_cluster(folder):
    """With the overlay applied. Gives the cluster, and a token of the pods' ServiceAccount."""
    with Cluster(folder) as cluster:
        succeed(cluster.kubectl("apply", "-k", STANDBY))
        yield cluster, cluster.token_of(ACCOUNT)


class Link(socketserver.ThreadingTCPServer):
    """One replica's way to the API server. While cut it swallows all, as a partition does."""

    daemon_threads = True

    def __init__(self, to_port):
        super().__init__(("127.0.0.1", 0), None)
        self.port, self.is_cut, self._to = self.server_address[1], False, ("127.0.0.1", to_port)
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, near, _address):
        with suppress(OSError), socket.create_connection(self._to) as far:
            for end in (near, far):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                for end in select.select([near, far], [], [])[0]:
                    if not (data := end.recv(1 << 16)):
                        return
                    if not self.is_cut:
                        (far if end is near else near).sendall(data)


class Replica(ExitStack):
    def __init__(self, folder, cluster, token, relay_url, settings, lease_seconds=None):
        super().__init__()
        self.link = self.enter_context(Link(cluster.port))
        self.home = self.enter_context(Home(folder, relay_url, settings | {"standby.lease": LEASE}))
        self.env = {"KUBECONFIG": str(cluster.kubeconfig(folder, token, self.link.port))}
        shorter = [sys.executable, "-c", _WITH_A_SHORTER_LEASE.format(lease_seconds)]
        self._program = shorter if lease_seconds else COMMAND
        self.process = None

    def start(self):
        for key_file in give_keys(self.home).state.glob("*.key"):
            key_file.chmod(0o600)
        self.process = self.home.start(ready=False, env=self.env, program=self._program)
        return self

    def replace(self):
        """As a new pod, with an empty volume."""
        self.process.kill()
        shutil.rmtree(self.home.state)
        return self.start()

    def cli(self, *args):
        return self.home.cli(*args, env=self.env)

    def leads(self):
        status = self.process.status()
        return status["leader"] and status["ready"]

    def stands_by(self):
        status = self.process.status()
        lease = status["standby"]
        return status["ready"] and not status["leader"] and lease["holder"] and not lease["problem"]

    def freeze(self):
        self.process.popen.send_signal(signal.SIGSTOP)

    def wake(self):
        self.process.popen.send_signal(signal.SIGCONT)


def roles(replicas, timeout=60):
    """The leader and the standby, once both are ready."""

    def settled():
        orders = (replicas, replicas[::-1])
        return next(((a, b) for a, b in orders if a.leads() and b.stands_by()), None)

    return wait_until(settled, "a leader and a standby", timeout)
