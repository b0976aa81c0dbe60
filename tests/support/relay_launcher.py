"""Runs the real relay with some constants changed: `python relay_launcher.py '{"NAME": 1}'`."""

import json
import os
import sys

import uvicorn
from anp2_relay import server
from anp2_relay.storage import Storage

for name, value in json.loads(sys.argv[1]).items():
    assert hasattr(server, name), name
    setattr(server, name, value)
app = server.create_app(Storage(os.environ["ANP2_DB"]))
uvicorn.run(app, host="127.0.0.1", port=int(os.environ["ANP2_PORT"]), log_level="warning")
