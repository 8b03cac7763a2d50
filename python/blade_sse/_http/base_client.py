"""Request building, shared by `Client` and `AsyncClient`."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import TYPE_CHECKING, Any, Protocol, TypedDict
from urllib.parse import quote

import httpx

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
from .deadlines import Timeouts, shortest
from .exchange import Exchange, SaveTarget, Settings

if TYPE_CHECKING:
    from ssl import SSLContext

    from typing_extensions import Unpack

Body = Mapping[str, Any]
CHAT_PATH = "/v1/chat/completions"

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[ -~]*")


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


def _checked_headers(headers: Mapping[str, str] | None) -> dict[str, str]:
    """httpx would quote a bad value in its error, and the value may be a secret."""
    checked = {name.lower(): value.strip() for name, value in (headers or {}).items()}
    for name, value in checked.items():
        if not _HEADER_NAME.fullmatch(name):
            raise ValueError("a header's name must be letters, digits and hyphens")
        if not _HEADER_VALUE.fullmatch(value):
            raise ValueError(f"the header {name} has a line break or a non-ASCII character")
    return checked


def _checked_url(base_url: str) -> httpx.URL:
    try:
        url = httpx.URL(base_url.strip())
    except httpx.InvalidURL as error:
        raise ValueError(f"the URL is not valid: {error}") from None
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
        raise ValueError(
            "the URL must start with http:// or https:// and a host, with a valid port"
        )
    return url


def _flow_path(app_id: str | int) -> str:
    if str(app_id) in ("", ".", ".."):
        raise ValueError(f"{app_id!r} is not an app id")
    return f"/app/{quote(str(app_id), safe='')}/v1/execute"


class BaseClient:
    _http: HTTPClient

    def __init__(
        self, base_url: str | None, api_key: str | None, **options: Unpack[ClientOptions]
    ) -> None:
        _check_options(options, ClientOptions)
        if not (base_url := base_url or os.environ.get("AI_API_BASE")):
            raise ValueError("no base URL: pass base_url or set AI_API_BASE")
        self._base_url = _checked_url(base_url)
        key = (os.environ.get("AI_API_KEY", "") if api_key is None else api_key).strip(
            "\ufeff \t\r\n"
        )
        if not re.fullmatch("[!-~]*", key):
            raise ValueError("the API key has a space, a line break or a non-ASCII character in it")
        self._headers = {"authorization": f"Bearer {key}"} if key else {}
        self._headers |= _checked_headers(options.get("headers"))
        self._dialect = options.get("dialect", "bladex")
        check_dialect(self._dialect)
        self._timeouts = options.get("timeouts") or Timeouts()
        self._limits = {
            "max_event_size": options.get("max_event_size", MAX_EVENT_SIZE),
            "max_output_size": options.get("max_output_size", MAX_OUTPUT_SIZE),
        }

    def __repr__(self) -> str:
        url = self._base_url.copy_with(userinfo=b"", query=None)
        return f"<{type(self).__name__} {url} dialect={self._dialect}>"

    def __reduce__(self) -> Any:
        raise TypeError(f"a {type(self).__name__} holds a key and sockets, and cannot be pickled")

    @staticmethod
    def _engine_options(options: ClientOptions) -> dict[str, Any]:
        """How to set up an httpx client of our own."""
        return {
            "verify": httpx.create_ssl_context(options.get("verify", True)),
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
        self._http = http_client

    def _chat(
        self, body: Body, path: str, options: CallOptions, *, stream: bool
    ) -> Exchange[ChatEvent, ChatResult]:
        decoder = ChatDecoder(self._dialect, frames=options.get("frames", False), **self._limits)
        return self._post(path, body, decoder, options, stream, None)

    def _flow(
        self, app_id: str | int, body: Body, path: str | None, options: CallOptions, *, stream: bool
    ) -> Exchange[FlowEvent, FlowResult]:
        decoder = FlowDecoder(frames=options.get("frames", False), **self._limits)
        path = _flow_path(app_id) if path is None else path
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
        request = self._build("POST", path, sent, options, stream=sent.get("stream") is True)
        if not resource_id:
            is_model_call = path == CHAT_PATH and "model" in body
            resource_id = str(body["model"]) if is_model_call else request.url.path
        timeouts = options.get("timeouts") or self._timeouts
        settings = Settings(
            timeouts, options.get("check", True), options.get("save_to"), resource_id
        )
        return Exchange(request, decoder, settings)

    def _plain(
        self, method: str, path: str, body: Any, options: RequestOptions
    ) -> Exchange[Any, Any]:
        _check_options(options, RequestOptions)
        request = self._build(method, path, body, options, stream=False)
        timeouts = options.get("timeouts") or self._timeouts
        return Exchange(request, None, Settings(timeouts, True, None, request.url.path))

    def _build(
        self, method: str, path: str, body: Any, options: RequestOptions, *, stream: bool
    ) -> httpx.Request:
        # Spring streams only if the first type is named, and a JSON error needs the second.
        headers = {
            "accept": "text/event-stream, application/json" if stream else "application/json",
            "accept-encoding": "identity" if stream else "gzip",
        }
        content = None
        if body is not None:
            headers["content-type"] = "application/json"
            content = mend(json.dumps(body, ensure_ascii=False, allow_nan=False)).encode()
        headers |= self._headers | _checked_headers(options.get("headers"))
        url = self._url(path)
        if params := options.get("params"):
            url = url.copy_merge_params(params)
        limits = options.get("timeouts") or self._timeouts
        # No socket call can take longer than this without a deadline passing.
        silence = shortest(limits.idle, limits.progress, limits.total)
        connect = shortest(limits.connect, silence)
        request: httpx.Request = self._http.build_request(
            method,
            str(url),
            headers=headers,
            content=content,
            timeout=(connect, silence, silence, connect),
        )
        return request

    def _url(self, path: str) -> httpx.URL:
        """`path` under the base URL. An empty one is the base URL itself."""
        if re.match("(?i)https?://", path):
            raise ValueError("path must be a path under the base URL, not a whole URL")
        if not path:
            return self._base_url
        prefix, _, base_query = self._base_url.raw_path.decode().partition("?")
        path, _, query = quote(path, safe="/%?&=:@!$'()*+,;").partition("?")
        if {".", ".."} & set(path.split("/")):
            raise ValueError("path must not have . or .. in it")
        query = "&".join(filter(None, (base_query, query)))
        target = f"{prefix.rstrip('/')}/{path.lstrip('/')}{'?' * bool(query)}{query}"
        return self._base_url.copy_with(raw_path=target.encode())
