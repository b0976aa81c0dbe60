"""Just enough of a Kubernetes API server, on loopback, for replicas to share one Lease."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._answer(200 if self.server.lease else 404)

    def do_PUT(self):
        sent = json.loads(self.rfile.read(int(self.headers["content-length"])))
        version = self.server.lease["metadata"]["resourceVersion"] if self.server.lease else None
        if sent["metadata"].get("resourceVersion") != version:
            return self._answer(409)
        sent["metadata"]["resourceVersion"] = str(int(version or 0) + 1)
        self.server.lease = sent
        return self._answer(200)

    do_POST = do_PUT

    def _answer(self, code):
        failure = {"kind": "Status", "apiVersion": "v1", "code": code, "message": "refused"}
        body = json.dumps(self.server.lease if code == 200 else failure).encode()
        self.send_response(code)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def lease_server(kubeconfig):
    """Writes that file, and yields the environment that leads a service to it."""
    with HTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.lease = None
        cluster = {"server": f"http://127.0.0.1:{server.server_port}"}
        config = {
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "users": [{"name": "test", "user": {"token": "test"}}],
        }
        kubeconfig.write_text(json.dumps(config))
        threading.Thread(target=server.serve_forever).start()
        try:
            yield {"KUBECONFIG": str(kubeconfig), "KUBERNETES_SERVICE_HOST": ""}
        finally:
            server.shutdown()
