"""`blade-sse REQUEST.json`: make one call and show it."""

import json
import os
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from .._http.client import Client
from .._http.deadlines import Timeouts
from .._http.stream import Stream
from . import exits
from .exits import UsageError
from .views import PROTOCOLS, View


def run(arguments: Namespace, view: View) -> int:
    url = _setting(arguments.url, "AI_API_URL", "the endpoint's full URL, or pass --url")
    choices = "chat, flow or workspace"
    protocol = _setting(arguments.protocol, "AI_API_PROTOCOL", f"{choices}, or pass --protocol")
    if protocol.lower() not in PROTOCOLS:
        raise UsageError(f"AI_API_PROTOCOL must be {choices}, not {protocol!r}")
    if not all(":" in header for header in arguments.header):
        raise UsageError("--header takes 'Name: value'")
    headers = dict(header.split(":", 1) for header in arguments.header)
    # A header may be the login that the workspace wants in place of a key.
    key = None if headers else _setting(None, "AI_API_KEY", "your API key")
    body = _read_request(arguments.request)
    try:
        timeouts = Timeouts(idle=arguments.idle_timeout, total=arguments.timeout)
        client = Client(url, key, dialect=arguments.dialect, headers=headers, timeouts=timeouts)
    except (ValueError, ImportError) as error:
        raise UsageError(str(error)) from None
    with client:
        return call(client, protocol.lower(), body, view, arguments.save)


def call(client: Client, protocol: str, body: Any, view: View, save_to: str | None = None) -> int:
    """Post to the client's own URL, and return the exit code."""
    stream: Stream[Any, Any]
    if protocol == "chat":
        stream = client.stream_chat(body, path="", check=False, save_to=save_to)
    elif protocol == "flow":
        stream = client.stream_execute("", body, path="", check=False, save_to=save_to)
    else:
        stream = client.stream_workspace("", body, check=False, save_to=save_to)
    try:
        with stream:
            view.follow(protocol, stream)
    except KeyboardInterrupt:
        view.conclude(stream.result)
        return exits.INTERRUPTED
    return view.conclude(stream.result)


def _setting(given: str | None, variable: str, meaning: str) -> str:
    if value := (given or os.environ.get(variable, "")).strip():
        return value
    raise UsageError(f"{variable} is not set: set it to {meaning}")


def _read_request(path: str) -> dict[str, Any]:
    data = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    try:
        body = json.loads(data)
        json.dumps(body, allow_nan=False)
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not in UTF-8 or UTF-16: save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid JSON: {error}") from None
    if not isinstance(body, dict):
        raise UsageError(f"{path} must hold a JSON object, {{...}}")
    return body
