"""Structured logs on standard error: readable on a terminal, JSON anywhere else.

Messages are fixed text. All else goes in fields, which both renderers escape.
"""

import logging
import sys

import structlog
from structlog.typing import FilteringBoundLogger, Processor

log: FilteringBoundLogger = structlog.get_logger()


def configure(level: str) -> None:
    renderer: Processor = structlog.processors.JSONRenderer()
    stamp = structlog.processors.TimeStamper("iso")
    if sys.stderr.isatty():
        renderer = structlog.dev.ConsoleRenderer(repr_native_str=True, sort_keys=False)
        stamp = structlog.processors.TimeStamper("%H:%M:%S", utc=False)
    structlog.configure(
        processors=[structlog.processors.add_log_level, stamp, renderer],
        wrapper_class=structlog.make_filtering_bound_logger(getattr(logging, level.upper())),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
