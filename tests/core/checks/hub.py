"""A stand-in for the Hugging Face Hub on loopback, on which the weights never finish arriving."""

import hashlib
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from seeds.capabilities.language_model.files import DEFAULT_REVISION, FILES, WEIGHTS


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        name = self.path.rpartition("/")[2]
        self.send_response(200 if name in FILES else 404)
        self.send_header("X-Repo-Commit", DEFAULT_REVISION)
        self.send_header("ETag", hashlib.sha256(name.encode()).hexdigest())
        self.send_header("Content-Length", self.server.size() if name == WEIGHTS else 2)
        self.end_headers()
        return name

    def do_GET(self):
        name = self.do_HEAD()
        self.wfile.write(b"{}")
        if name in FILES:
            self.server.downloads.append(name)
        if name == WEIGHTS:
            self.server.closing.wait()

    def log_message(self, *_):
        pass


@contextmanager
def open_hub(cache):
    """Yield the server. `size` gives the weights' size, and `env` points a process at it."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as hub:
        hub.cache, hub.downloads, hub.closing = cache, [], threading.Event()
        hub.size = lambda: 5_000_000
        hub.env = {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HUB_CACHE": str(cache),
            "HF_HUB_OFFLINE": "0",
            "no_proxy": "127.0.0.1",
        }
        threading.Thread(target=hub.serve_forever, args=[0.02]).start()
        try:
            yield hub
        finally:
            hub.closing.set()
            hub.shutdown()
