"""Chooses between the Rust extension and its pure-Python twin."""

import os
from importlib import import_module


def _choose(wanted: str) -> str:
    if wanted not in ("", "rust", "python"):
        raise ImportError(f"BLADE_SSE_BACKEND must be 'rust' or 'python', not {wanted!r}")
    if wanted == "python":
        return "python"
    try:
        import_module("._native", __package__)
    except ImportError as error:
        if not wanted:
            return "python"
        message = f"BLADE_SSE_BACKEND=rust, but the Rust extension cannot be loaded: {error}"
        raise ImportError(message) from error
    return "rust"


BACKEND = _choose(os.environ.get("BLADE_SSE_BACKEND", ""))

if BACKEND == "rust":
    from ._native import try_json as try_json
else:

    def try_json(data: str | bytes, /) -> object:
        """Leave all JSON to the standard module."""
        return None
