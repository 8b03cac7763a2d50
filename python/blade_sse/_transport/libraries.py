"""httpx and httpx2 have the same names, but neither accepts the other's classes."""

import sys
from typing import Any

import httpx


def library_of(message: object) -> Any:
    """The module that a request or a response belongs to."""
    httpx2 = sys.modules.get("httpx2")
    return httpx2 if httpx2 and isinstance(message, httpx2.Request | httpx2.Response) else httpx
