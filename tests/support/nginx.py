"""A real nginx on loopback that caches every GET but the stream."""

import subprocess
from contextlib import contextmanager

import httpx

from tests.support.relay import free_port
from tests.support.tools import require
from tests.support.waiting import wait_until

_CONFIG = """
daemon off; master_process off; pid nginx.pid; error_log error.log; events {{}}
http {{
  access_log off;
  client_body_temp_path body; proxy_temp_path proxy;
  fastcgi_temp_path other; uwsgi_temp_path other; scgi_temp_path other;
  proxy_cache_path cache keys_zone=relay:1m;
  server {{
    listen 127.0.0.1:{port};
    location /stream {{ proxy_pass {relay}; proxy_buffering off; }}
    location / {{
      proxy_pass {relay};
      proxy_cache relay; proxy_cache_key {key}; proxy_cache_valid any 120s;
    }}
  }}
}}
"""


@contextmanager
def caching(folder, relay_url, key="$request_uri"):
    """Yields its URL. With the key `$uri`, it takes no notice of the query."""
    folder.mkdir()
    port = free_port()
    (folder / "nginx.conf").write_text(_CONFIG.format(port=port, relay=relay_url, key=key))
    command = [require("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "error.log"]
    with subprocess.Popen(command) as process:
        try:
            wait_until(lambda: _answers(f"http://127.0.0.1:{port}/health"), "nginx")
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


def _answers(url):
    try:
        return httpx.get(url, trust_env=False, verify=False).is_success
    except httpx.TransportError:
        return False
