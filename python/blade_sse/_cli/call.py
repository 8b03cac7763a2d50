"""`blade-sse REQUEST.json`: make one call and show it."""

import json
import os
from argparse import Namespace
from contextlib import suppress
from dataclasses import replace
from typing import Any

from .. import APIError, Client, SaveError, Stream, Timeouts
from . import exits
from .exits import UsageError
from .files import open_input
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
    for flag, seconds in (
        ("--timeout", arguments.timeout),
        ("--idle-timeout", arguments.idle_timeout),
    ):
        if seconds is not None and not seconds > 0:
            raise UsageError(f"{flag} must be a positive number of seconds")
    body = _read_request(arguments.request, arguments.save)
    try:
        timeouts = Timeouts(idle=arguments.idle_timeout, total=arguments.timeout)
        # Silence is no progress either, so that deadline must not come first.
        if arguments.idle_timeout > timeouts.progress:
            timeouts = replace(timeouts, progress=arguments.idle_timeout)
        client = Client(url, dialect=arguments.dialect, headers=headers, timeouts=timeouts)
    except ValueError as error:
        raise UsageError(str(error)) from None
    try:
        with client:
            return call(client, protocol.lower(), body, view, arguments.save)
    except APIError as error:
        is_unset = not os.environ.get("AI_API_KEY", "").strip()
        if is_unset and error.diagnosis and "key" in (error.diagnosis.hint or ""):
            error.diagnosis.hint = "AI_API_KEY is not set: set it to your API key."
        raise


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
    except SaveError as error:
        view.conclude(error.result)
        raise UsageError(f"--save {save_to}: {error.message}") from None
    return view.conclude(stream.result)


def _setting(given: str | None, variable: str, meaning: str) -> str:
    if value := (given or os.environ.get(variable, "")).strip():
        return value
    raise UsageError(f"{variable} is not set: set it to {meaning}")


def _read_request(path: str, save_to: str | None) -> dict[str, Any]:
    with open_input(path) as file:
        with suppress(FileNotFoundError):
            is_file = save_to is not None and os.path.isfile(save_to)
            if save_to and is_file and os.path.samestat(os.fstat(file.fileno()), os.stat(save_to)):
                raise UsageError(f"--save {save_to} would overwrite the request file")
        data = file.read()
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
