"""Request building, shared by `Client` and `AsyncClient`."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import TYPE_CHECKING, Any, Protocol, TypedDict, cast

import httpx

from .. import __version__
from .._events import ChatEvent, FlowEvent, WorkspaceEvent
from .._framing.checks import MAX_EVENT_SIZE
from .._protocols.chat import ChatDecoder, Dialect, check_dialect
from .._protocols.decoder import Decoder, EventT
from .._protocols.flow import FlowDecoder
from .._protocols.model import MAX_OUTPUT_SIZE, ResultT
from .._protocols.spellings import Spellings
from .._protocols.workspace import WorkspaceDecoder
from .._results import ChatResult, FlowResult, WorkspaceResult
from .._text import mend
from .addressing import checked_headers, checked_key, checked_url, flow_path, shown, url_under
from .deadlines import Timeouts, shortest
from .exchange import Exchange, SaveTarget, Settings
from .secrets import credentials_in

if TYPE_CHECKING:
    from ssl import SSLContext

    from typing_extensions import Unpack

Body = Mapping[str, Any]
CHAT_PATH = "/v1/chat/completions"

# Spring streams only if the first type is named, and a JSON error needs the second.
_STREAM_HEADERS = {"accept": "text/event-stream, application/json", "accept-encoding": "identity"}
_PLAIN_HEADERS = {"accept": "application/json", "accept-encoding": "gzip"}
_to_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode


class HTTPClient(Protocol):
    """A client of httpx or httpx2."""

    @property
    def build_request(self) -> Any: ...
    @property
    def send(self) -> Any: ...


class ClientOptions(TypedDict, total=False):
    dialect: Dialect
    #: Sent with every call.
    headers: Mapping[str, str] | None
    timeouts: Timeouts | None
    #: Which certificates to trust, as for httpx.
    verify: SSLContext | bool
    max_event_size: int
    max_output_size: int


class RequestOptions(TypedDict, total=False):
    headers: Mapping[str, str] | None
    params: Mapping[str, Any] | None
    timeouts: Timeouts | None


class CallOptions(RequestOptions, total=False):
    #: Raise `StreamError` at the end if `raise_for_status()` would. True by default.
    check: bool
    #: Also yield each frame's whole JSON.
    frames: bool
    #: A path or binary file that gets the reply's bytes, for `blade-sse replay`.
    save_to: SaveTarget | None


def _check_options(options: Mapping[str, object], allowed: Any) -> None:
    if unknown := options.keys() - allowed.__optional_keys__:
        choices = ", ".join(sorted(allowed.__optional_keys__))
        raise TypeError(f"unexpected option {min(unknown)!r}; the options are {choices}")
    if not isinstance(options.get("timeouts"), Timeouts | None):
        raise TypeError("timeouts must be a Timeouts, such as Timeouts(total=60)")


class BaseClient:
    _http: HTTPClient
    _is_adopted = False

    def __init__(
        self, base_url: str | None, api_key: str | None, **options: Unpack[ClientOptions]
    ) -> None:
        _check_options(options, ClientOptions)
        if not (base_url := base_url or os.environ.get("AI_API_BASE")):
            raise ValueError("no base URL: pass base_url or set AI_API_BASE")
        self._base_url = checked_url(base_url)
        key = checked_key(os.environ.get("AI_API_KEY", "") if api_key is None else api_key)
        self._headers = {"authorization": f"Bearer {key}"} if key else {}
        self._headers |= checked_headers(options.get("headers"))
        self._dialect = options.get("dialect", "bladex")
        check_dialect(self._dialect)
        self._timeouts = options.get("timeouts") or Timeouts()
        self._limits = {
            "max_event_size": options.get("max_event_size", MAX_EVENT_SIZE),
            "max_output_size": options.get("max_output_size", MAX_OUTPUT_SIZE),
        }

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {shown(self._base_url)} dialect={self._dialect}>"

    def __reduce__(self) -> Any:
        raise TypeError(f"a {type(self).__name__} holds a key and sockets, and cannot be pickled")

    @staticmethod
    def _engine_options(options: ClientOptions) -> dict[str, Any]:
        """How to set up an httpx client of our own."""
        try:
            ssl_context = httpx.create_ssl_context(options.get("verify", True))
        except OSError as error:
            raise ValueError(
                f"cannot load the certificates; check SSL_CERT_FILE: {error}"
            ) from None
        return {
            "verify": ssl_context,
            # A gateway's calls belong to different users, so no cookie may outlive its call.
            "cookies": CookieJar(DefaultCookiePolicy(allowed_domains=[])),
            "limits": httpx.Limits(max_connections=None, max_keepalive_connections=100),
        }

    def _adopt(self, http_client: HTTPClient, options: ClientOptions, *, is_async: bool) -> None:
        if "verify" in options:
            raise TypeError("set verify on your own http_client")
        if hasattr(http_client, "aclose") != is_async:
            kind = "AsyncClient" if is_async else "Client"
            raise TypeError(f"http_client must be an httpx or httpx2 {kind}")
        self._http, self._is_adopted = http_client, True

    def _chat(
        self, body: Body, path: str, options: CallOptions, *, stream: bool
    ) -> Exchange[ChatEvent, ChatResult]:
        decoder = ChatDecoder(self._dialect, frames=options.get("frames", False), **self._limits)
        return self._post(path, body, decoder, options, stream, None)

    def _flow(
        self, app_id: str | int, body: Body, path: str | None, options: CallOptions, *, stream: bool
    ) -> Exchange[FlowEvent, FlowResult]:
        decoder = FlowDecoder(frames=options.get("frames", False), **self._limits)
        path = flow_path(app_id) if path is None else path
        return self._post(path, body, decoder, options, stream, str(app_id))

    def _workspace(
        self, path: str, body: Body, spellings: Spellings | None, options: CallOptions
    ) -> Exchange[WorkspaceEvent, WorkspaceResult]:
        decoder = WorkspaceDecoder(
            spellings=spellings or Spellings(), frames=options.get("frames", False), **self._limits
        )
        return self._post(path, body, decoder, options, True, None)

    def _post(
        self,
        path: str,
        body: Body,
        decoder: Decoder[EventT, ResultT],
        options: CallOptions,
        stream: bool,
        resource_id: str | None,
    ) -> Exchange[EventT, ResultT]:
        _check_options(options, CallOptions)
        if not isinstance(body, Mapping):
            raise TypeError(f"the body must be a mapping, not {type(body).__name__}")
        sent = {**body, "stream": True} if stream else dict(body)
        if not resource_id and path == CHAT_PATH and "model" in body:
            resource_id = str(body["model"])
        return self._exchange("POST", path, sent, decoder, options, resource_id)

    def _plain(
        self, method: str, path: str, body: Any, options: RequestOptions
    ) -> Exchange[Any, Any]:
        _check_options(options, RequestOptions)
        return self._exchange(method, path, body, None, cast(CallOptions, options), None)

    def _exchange(
        self,
        method: str,
        path: str,
        body: Any,
        decoder: Decoder[EventT, ResultT] | None,
        options: CallOptions,
        resource_id: str | None,
    ) -> Exchange[EventT, ResultT]:
        wants_stream = decoder is not None and body.get("stream") is True
        headers = dict(_STREAM_HEADERS if wants_stream else _PLAIN_HEADERS)
        content = None
        if body is not None:
            headers["content-type"] = "application/json"
            content = mend(_to_json(body)).encode()
        given = self._headers | checked_headers(options.get("headers"))
        url = url_under(self._base_url, path)
        if params := options.get("params"):
            url = url.copy_merge_params(params)
        timeouts = options.get("timeouts") or self._timeouts
        request = self._request(method, url, headers | given, content, timeouts)
        settings = Settings(
            timeouts,
            options.get("check", True),
            options.get("save_to"),
            resource_id or url.path,
            f"{method} {shown(url)}",
            credentials_in(request.headers if self._is_adopted else given),
        )
        return Exchange(request, decoder, settings)

    def _request(
        self,
        method: str,
        url: httpx.URL,
        headers: dict[str, str],
        content: bytes | None,
        limits: Timeouts,
    ) -> httpx.Request:
        # No socket call can take longer than this without a deadline passing.
        silence = shortest(limits.idle, limits.progress, limits.total)
        connect = shortest(limits.connect, silence)
        timeout = {"connect": connect, "pool": connect, "read": silence, "write": silence}
        extensions = {"timeout": timeout}
        if self._is_adopted:
            build: Callable[..., httpx.Request] = self._http.build_request
            return build(method, str(url), headers=headers, content=content, extensions=extensions)
        # Our own client has no defaults to merge in, and merging is a tenth of a call's CPU.
        own = {"host": url.netloc.decode(), "user-agent": f"blade-sse/{__version__}"}
        if content is not None or method.upper() in ("POST", "PUT", "PATCH"):
            own["content-length"] = str(len(content or b""))
        stream = httpx.ByteStream(content or b"")
        return httpx.Request(
            method, url, headers=own | headers, stream=stream, extensions=extensions
        )
