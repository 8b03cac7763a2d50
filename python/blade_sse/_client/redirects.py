"""Following redirects for a user's own client. httpx would take login headers to any origin."""

from typing import Any

import httpx

from .._transport import library_of
from .secrets import is_login_header


class Redirects:
    """The requests of one attempt. Give `client.send` the `request` and the `options`."""

    def __init__(self, client: Any, request: httpx.Request) -> None:
        self._client = client
        self.request = request
        self.options: dict[str, Any] = {"stream": True, "follow_redirects": False}
        self.count = 0

    def next_request(self, response: httpx.Response) -> httpx.Request | None:
        return response.next_request if self._client.follow_redirects else None

    def move_to(self, request: httpx.Request) -> None:
        self.count += 1
        if self.count > self._client.max_redirects:
            message = f"more than {self._client.max_redirects} redirects"
            raise library_of(request).TooManyRedirects(message, request=request)
        if not _may_have_credentials(request.url, self.request.url):
            self.options["auth"] = None
            for name, value in list(request.headers.items()):
                if is_login_header(name, value):
                    del request.headers[name]
        self.request = request


def _may_have_credentials(url: httpx.URL, previous: httpx.URL) -> bool:
    """The same origin may, and so may its HTTPS form. A scheme's own port is None."""
    is_same_server = (url.host, url.port) == (previous.host, previous.port)
    return is_same_server and url.scheme in (previous.scheme, "https")
