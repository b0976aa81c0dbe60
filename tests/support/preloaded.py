"""Imports all that a forked relay, service or command would otherwise import for itself."""

import gc
import importlib
import pkgutil

import seeds

_OURS = [module.name for module in pkgutil.walk_packages(seeds.__path__, "seeds.")]
_OTHERS = [
    "tests.support.relay",
    "tests.support.relay_launcher",
    "anyio._backends._asyncio",
    "httpcore",
    "pydantic.v1",
    "structlog",
    "uvicorn.lifespan.on",
    "uvicorn.loops.auto",
    "uvicorn.protocols.http.auto",
    "uvicorn.protocols.websockets.auto",
]

for name in _OURS + _OTHERS:
    if not name.endswith("__main__"):
        importlib.import_module(name)

# A collection in a fork would otherwise walk, and so copy, all of this memory.
gc.freeze()
