"""Pickles from 0.1.0 name their exceptions by this module."""

from ._exceptions import APIError, AuthenticationError, Error, LimitError, TransportError
from ._results import StreamError

__all__ = [
    "APIError",
    "AuthenticationError",
    "Error",
    "LimitError",
    "StreamError",
    "TransportError",
]
