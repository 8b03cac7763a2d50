"""Masking httpcore's debug log, which shows a reply's headers and so any key that they echo."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from .secrets import Secrets

_secrets_in_use: ContextVar[Secrets | None] = ContextVar("blade_sse_secrets", default=None)


@contextmanager
def masking_logs(secrets: Secrets) -> Iterator[None]:
    """This applies to the current thread or task alone, and to a helper thread that it starts."""
    outer = _secrets_in_use.get()
    _secrets_in_use.set(secrets)
    try:
        yield
    finally:
        _secrets_in_use.set(outer)


def _mask(record: logging.LogRecord) -> bool:
    if secrets := _secrets_in_use.get():
        record.msg, record.args = secrets.mask_data(record.getMessage()), ()
    return True


for name in ("httpcore.http11", "httpcore.http2", "httpcore2.http11", "httpcore2.http2"):
    logging.getLogger(name).addFilter(_mask)
