"""Putting the caller's text into URLs and headers, where it must stay text."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import quote, unquote_plus

import httpx

_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[ -~]*")


def checked_key(api_key: str) -> str:
    if not isinstance(api_key, str):
        raise TypeError(f"api_key must be a str, not {type(api_key).__name__}")
    key = api_key.strip("\ufeff \t\r\n")
    if not re.fullmatch("[!-~]*", key):
        raise ValueError("the API key has a space, a line break or a non-ASCII character in it")
    return key


def checked_headers(headers: Mapping[str, str] | None) -> dict[str, str]:
    """httpx would quote a bad value in its error, and the value may be a secret."""
    if headers and not hasattr(headers, "items"):
        raise TypeError(f"headers must be a mapping, not {type(headers).__name__}")
    if not all(isinstance(text, str) for pair in (headers or {}).items() for text in pair):
        raise TypeError("the names and values of headers must be str")
    checked = {name.lower(): value.strip() for name, value in (headers or {}).items()}
    for name, value in checked.items():
        if not _TOKEN.fullmatch(name):
            raise ValueError("a header's name must be letters, digits and hyphens")
        if name in ("content-length", "transfer-encoding"):
            raise ValueError(f"the header {name} follows from the body: leave it out")
        if not _HEADER_VALUE.fullmatch(value):
            raise ValueError(f"the header {name} has a line break or a non-ASCII character")
    return checked


def check_method(method: str) -> None:
    if not _TOKEN.fullmatch(method):
        raise ValueError(f"{method!r} is not an HTTP method")


def checked_url(base_url: str) -> httpx.URL:
    try:
        url = httpx.URL(str(base_url).strip())
    except httpx.InvalidURL as error:
        raise ValueError(f"the URL is not valid: {error}") from None
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
        raise ValueError(
            "the URL must start with http:// or https:// and a host, with a valid port"
        )
    if url.userinfo:
        raise ValueError("the URL has a user name or password in it: send those in a header")
    return url


def flow_path(app_id: str | int) -> str:
    if str(app_id) in ("", ".", ".."):
        raise ValueError(f"{app_id!r} is not an app id")
    return f"/app/{quote(str(app_id), safe='')}/v1/execute"


@lru_cache(maxsize=256)
def url_under(base: httpx.URL, path: str) -> httpx.URL:
    """`path` under the base URL. An empty one is the base URL itself."""
    if re.match("(?i)https?://", path):
        raise ValueError("path must be a path under the base URL, not a whole URL")
    if not path:
        return base
    prefix, _, base_query = base.raw_path.decode().partition("?")
    path, _, query = quote(path, safe="/%?&=:@!$'()*+,;").partition("?")
    if {".", ".."} & set(path.split("/")):
        raise ValueError("path must not have . or .. in it")
    query = "&".join(filter(None, (base_query, query)))
    target = f"{prefix.rstrip('/')}/{path.lstrip('/')}{'?' * bool(query)}{query}"
    return base.copy_with(raw_path=target.encode())


def with_params(url: httpx.URL, params: Any) -> httpx.URL:
    """Set these parameters. The others stay as they were written, since they need not be UTF-8."""
    new, pairs = httpx.QueryParams(params), url.query.decode().split("&")
    kept = [pair for pair in pairs if unquote_plus(pair.partition("=")[0]) not in new]
    return url.copy_with(query="&".join(filter(None, [*kept, str(new)])).encode() or None)


def shown(url: httpx.URL) -> str:
    """The URL without its query, which may hold a secret."""
    return str(url).partition("?")[0]
