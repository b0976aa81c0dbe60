"""Runs the real relay with some constants changed."""

import os

import uvicorn
from anp2_relay import server
from anp2_relay.storage import Storage

from tests.support.forks import redirect


def serve(db, port, constants, env, log_file):
    os.environ.update(env)
    redirect(1, log_file)
    redirect(2, log_file)
    for name, value in constants.items():
        assert hasattr(server, name), name
        setattr(server, name, value)
    uvicorn.run(server.create_app(Storage(db)), host="127.0.0.1", port=port, log_level="warning")
