"""What `Client` and `AsyncClient` share: their settings, and making a call from them."""

import json
import os
import ssl
from collections.abc import Mapping
from typing import Any, Generic, NoReturn, TypeVar, cast

import httpx

from .. import __version__
from .._framing.checks import MAX_EVENT_SIZE, size_limit
from .._protocols.chat import ChatDecoder, check_dialect
from .._protocols.decoder import Decoder
from .._protocols.ending import Dialect
from .._protocols.flow import FlowDecoder
from .._protocols.output import MAX_OUTPUT_SIZE
from .._protocols.workspace import WorkspaceDecoder
from .._protocols.workspace.spellings import Spellings
from .._text import join_surrogates
from .addressing import (
    check_method,
    checked_headers,
    checked_key,
    checked_url,
    flow_path,
    shown,
    url_under,
    with_params,
)
from .call import Call
from .deadlines import Timeouts, shortest
from .own_client import HTTPClient
from .saving import SaveTarget
from .secrets import Secrets

Body = Mapping[str, Any]
Headers = Mapping[str, str]
CHAT_PATH = "/v1/chat/completions"

ChatStreamT = TypeVar("ChatStreamT")
FlowStreamT = TypeVar("FlowStreamT")
WorkspaceStreamT = TypeVar("WorkspaceStreamT")

# Spring streams only if the first type is named, and a JSON error needs the second.
_STREAM_HEADERS = {"accept": "text/event-stream, application/json", "accept-encoding": "identity"}
_PLAIN_HEADERS = {"accept": "application/json", "accept-encoding": "gzip"}
_to_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode


class BaseClient(Generic[ChatStreamT, FlowStreamT, WorkspaceStreamT]):
    def __init__(
        self,
        base_url: str | None = None,
        api_key: str | None = None,
        *,
        dialect: Dialect = "bladex",
        headers: Headers | None = None,
        timeouts: Timeouts | None = None,
        max_retries: int = 0,
        verify: ssl.SSLContext | bool = True,
        http_client: HTTPClient | None = None,
        max_event_size: int = MAX_EVENT_SIZE,
        max_output_size: int = MAX_OUTPUT_SIZE,
    ) -> None:
        """
        Args:
            base_url: The API's URL, which may have a path prefix. The default is `AI_API_BASE`.
            api_key: The default is `AI_API_KEY`. With no key, no `Authorization` header is sent.
            dialect: What ends a chat's stream. Use `openai` for an OpenAI-compatible server.
            headers: Sent with every call.
            timeouts: The deadlines of every call that has none of its own.
            max_retries: How often to send again after a failed connect, a 429 or a 503.
            verify: Which certificates to trust, as for httpx.
            http_client: Your own httpx or httpx2 client, to send through. It is not closed.
            max_event_size: The most bytes that one event or one JSON reply may have.
            max_output_size: The most bytes of output to keep for one call.
        """
        if not (base_url := base_url or os.environ.get("AI_API_BASE")):
            raise ValueError("no base URL: pass base_url or set AI_API_BASE")
        self._base_url = checked_url(base_url)
        key = checked_key(os.environ.get("AI_API_KEY", "") if api_key is None else api_key)
        self._headers = {"authorization": f"Bearer {key}"} if key else {}
        self._headers |= checked_headers(headers)
        self._secrets = Secrets(self._headers)
        check_dialect(dialect)
        self._dialect = dialect
        self._timeouts = _checked_timeouts(timeouts) or Timeouts()
        if not isinstance(max_retries, int) or max_retries < 0:
            raise ValueError(f"max_retries must be a whole number from 0 up, not {max_retries!r}")
        self._max_retries = max_retries
        self._max_event_size = size_limit("max_event_size", max_event_size)
        self._max_output_size = size_limit("max_output_size", max_output_size)
        if http_client is not None and not hasattr(http_client, "build_request"):
            raise TypeError("http_client must be a client of httpx or httpx2")
        if http_client is not None and verify is not True:
            raise TypeError("set verify on your own http_client")
        self._http_client = http_client
        self._set_up(verify)

    def __repr__(self) -> str:
        url = self._secrets.mask(shown(self._base_url))
        return f"<{type(self).__name__} {url} dialect={self._dialect}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"a {type(self).__name__} holds a key and sockets, and cannot be pickled")

    def stream_chat(
        self,
        body: Body,
        *,
        path: str = CHAT_PATH,
        headers: Headers | None = None,
        params: Mapping[str, Any] | None = None,
        timeouts: Timeouts | None = None,
        check: bool = True,
        frames: bool = False,
        save_to: SaveTarget | None = None,
        as_given: bool = False,
    ) -> ChatStreamT:
        """Stream a chat. The request is sent when the stream is entered or first read.

        Args:
            body: The request's JSON, to which `stream: true` is added.
            path: Under the base URL. Application, agent and knowledge chat differ only in this.
            headers: Sent with this call, along with the client's.
            params: Added to the URL's query.
            timeouts: The deadlines of this call, in place of the client's.
            check: Whether to raise `StreamError` at the end if `raise_for_status()` would.
            frames: Whether to yield each frame's whole JSON too, as a `Frame`.
            save_to: A path or a binary file that gets the reply, for `blade-sse replay`.
            as_given: Whether to send `body` as it is, as a relay must.
        """
        request, secrets = self._post(path, body, as_given, headers, params, timeouts)
        decoder = ChatDecoder(
            self._dialect,
            n=body["n"] if isinstance(body.get("n"), int) else 1,
            **self._decoder_options(frames, secrets),
        )
        model = str(body["model"]) if path == CHAT_PATH and "model" in body else None
        call = self._call(request, secrets, decoder, model, timeouts, check, save_to)
        return cast(ChatStreamT, self._stream(call))

    def stream_execute(
        self,
        app_id: str | int,
        body: Body,
        *,
        path: str | None = None,
        headers: Headers | None = None,
        params: Mapping[str, Any] | None = None,
        timeouts: Timeouts | None = None,
        check: bool = True,
        frames: bool = False,
        save_to: SaveTarget | None = None,
        as_given: bool = False,
    ) -> FlowStreamT:
        """Stream a run of the flow `app_id`. The other arguments are those of `stream_chat`."""
        path = flow_path(app_id) if path is None else path
        request, secrets = self._post(path, body, as_given, headers, params, timeouts)
        decoder = FlowDecoder(**self._decoder_options(frames, secrets))
        call = self._call(request, secrets, decoder, str(app_id), timeouts, check, save_to)
        return cast(FlowStreamT, self._stream(call))

    def stream_workspace(
        self,
        path: str,
        body: Body,
        *,
        spellings: Spellings | None = None,
        headers: Headers | None = None,
        params: Mapping[str, Any] | None = None,
        timeouts: Timeouts | None = None,
        check: bool = True,
        frames: bool = False,
        save_to: SaveTarget | None = None,
    ) -> WorkspaceStreamT:
        """Stream a run in the workspace debugger.

        `spellings` has the keys of its events. The other arguments are those of `stream_chat`.
        """
        request, secrets = self._post(path, body, False, headers, params, timeouts)
        options = self._decoder_options(frames, secrets)
        decoder = WorkspaceDecoder(spellings=spellings or Spellings(), **options)
        call = self._call(request, secrets, decoder, None, timeouts, check, save_to)
        return cast(WorkspaceStreamT, self._stream(call))

    def _set_up(self, verify: ssl.SSLContext | bool) -> None:
        raise NotImplementedError

    def _stream(self, call: Call[Any, Any]) -> object:
        raise NotImplementedError

    def _decoder_options(self, frames: bool, secrets: Secrets) -> dict[str, Any]:
        return {
            "frames": frames,
            "max_event_size": self._max_event_size,
            "max_output_size": self._max_output_size,
            "mask": secrets.mask,
        }

    def _post(
        self,
        path: str,
        body: Body,
        as_given: bool,
        headers: Headers | None,
        params: Mapping[str, Any] | None,
        timeouts: Timeouts | None,
    ) -> tuple[httpx.Request, Secrets]:
        if not isinstance(body, Mapping):
            raise TypeError(f"the body must be a mapping, not {type(body).__name__}")
        sent = dict(body) if as_given else {**body, "stream": True}
        return self._request(
            "POST", path, sent, headers, params, timeouts, sent.get("stream") is True
        )

    def _request(
        self,
        method: str,
        path: str,
        body: Any,
        headers: Headers | None,
        params: Mapping[str, Any] | None,
        timeouts: Timeouts | None,
        wants_stream: bool = False,
    ) -> tuple[httpx.Request, Secrets]:
        """The request, and the credentials that are in it."""
        check_method(method)
        url = url_under(self._base_url, path)
        if params:
            url = with_params(url, params)
        sent = dict(_STREAM_HEADERS if wants_stream else _PLAIN_HEADERS)
        content = None
        if body is not None:
            sent["content-type"] = "application/json"
            content = join_surrogates(_to_json(body)).encode()
        sent |= self._headers | checked_headers(headers)
        limits = _checked_timeouts(timeouts) or self._timeouts
        if self._http_client is not None:
            extensions = {"timeout": _httpx_timeouts(limits)}
            request: httpx.Request = self._http_client.build_request(
                method, str(url), headers=sent, content=content, extensions=extensions
            )
            # httpx has put the client's own params in the place of the URL's query.
            if defaults := self._http_client.params.multi_items():
                missing = [(name, value) for name, value in defaults if name not in url.params]
                request.url = request.url.copy_with(raw_path=with_params(url, missing).raw_path)
            return request, Secrets(request.headers)
        # Given a stream, httpx adds no headers of its own, which takes half the time.
        own = {"host": url.netloc.decode(), "user-agent": f"blade-sse/{__version__}"}
        if content is not None or method.upper() in ("POST", "PUT", "PATCH"):
            own["content-length"] = str(len(content or b""))
        request = httpx.Request(
            method,
            url,
            headers=own | sent,
            stream=httpx.ByteStream(content or b""),
            extensions={"timeout": {"connect": limits.connect}},
        )
        return request, Secrets(sent) if headers else self._secrets

    def _call(
        self,
        request: httpx.Request,
        secrets: Secrets,
        decoder: Decoder[Any, Any] | None,
        resource_id: str | None,
        timeouts: Timeouts | None,
        check: bool = True,
        save_to: SaveTarget | None = None,
    ) -> Call[Any, Any]:
        return Call(
            request,
            decoder,
            secrets=secrets,
            timeouts=timeouts or self._timeouts,
            max_retries=self._max_retries,
            max_reply_size=self._max_event_size,
            resource_id=resource_id or secrets.mask_data(request.url.path),
            check=check,
            save_to=save_to,
        )


def _checked_timeouts(timeouts: object) -> Timeouts | None:
    if timeouts is None or isinstance(timeouts, Timeouts):
        return timeouts
    raise TypeError("timeouts must be a Timeouts, such as Timeouts(total=60)")


def _httpx_timeouts(limits: Timeouts) -> dict[str, float | None]:
    """These only free what a call has left behind. The call's own clock is what ends it."""
    silence = shortest(limits.idle, limits.progress, limits.total)
    connect = shortest(limits.connect, silence)
    return {"connect": connect, "pool": connect, "read": silence, "write": silence}
