import socket
import ssl

import pytest

from blade_sse._transport.proxies import Proxies
from blade_sse.testing import Reply, Server
from tests.servers import AUTHORITY, connect_proxy, free_port, raw_server, server_tls, socks_proxy


@pytest.fixture
def secure():
    with Server(Reply([b"a", b"b"]), tls=server_tls()) as running:
        yield running


@pytest.mark.parametrize("tls", [False, True], ids=["http proxy", "https proxy"])
def test_a_tunnel(open_http, secure, monkeypatch, tls):
    seen = []
    with raw_server(connect_proxy(seen), tls) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", proxy.replace("//", "//user:p%40ss@"))
        http = open_http()
        assert [http.post(secure.url, content=b"q").content for _ in range(2)] == [b"ab"] * 2
        assert open_http(trust_env=False).get(secure.url).content == b"ab"
    [head] = seen
    assert b"Basic dXNlcjpwQHNz" in head
    assert "proxy-authorization" not in secure.requests[0].headers


@pytest.mark.parametrize("tls", [None, server_tls()], ids=["http proxy", "https proxy"])
def test_a_proxy_that_forwards_keeps_its_connection(open_http, server, tls):
    with Server(Reply([b"a"]), tls=tls) as proxy:
        http = open_http(proxy=proxy.url.replace("//", "//user:p%40ss@"))
        assert [http.get(f"{server.url}/x").content for _ in range(3)] == [b"a"] * 3
    sent = [(each.path, each.headers["proxy-authorization"]) for each in proxy.requests]
    assert (sent, proxy.connections) == ([(f"{server.url}/x", "Basic dXNlcjpwQHNz")] * 3, 1)


@pytest.mark.parametrize("scheme", ["socks5", "socks5h", "socks"])
def test_socks(open_http, server, secure, monkeypatch, scheme):
    seen = []
    with raw_server(socks_proxy(seen)) as proxy:
        monkeypatch.setenv("ALL_PROXY", proxy.replace("http", scheme))
        http = open_http()
        assert (http.get(secure.url).content, http.get(server.url).status_code) == (b"ab", 200)
    assert len(seen) == 2


def test_a_proxy_that_fails(open_http, library, secure):
    def fails(error, told, proxy):
        with pytest.raises(getattr(library, error), match=told) as caught:
            open_http(proxy=proxy, timeout=0.2).get(secure.url)
        assert "hunter2" not in str(caught.value)

    with raw_server(connect_proxy([], b"HTTP/1.1 407 Log In\r\n\r\n")) as proxy:
        fails("ProxyError", "407 Log In", proxy)
    with raw_server(lambda sock: sock.sendall(sock.recv(9) and b"nonsense")) as proxy:
        fails("ProxyError", "Malformed", proxy.replace("http", "socks5"))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        fails("ConnectTimeout", "timed out", f"socks5://127.0.0.1:{silent.getsockname()[1]}")
    fails("ConnectError", r"\w", f"u:hunter2@127.0.0.1:{free_port()}")
    fails("ProxyError", "schemes", "socks4://u:hunter2@127.0.0.1")
    fails("ProxyError", "not valid", "http://u:hunter2@127.0.0.1:x")


def test_a_proxy_cannot_answer_for_a_tls_server(open_http, library, secure):
    forged = b"HTTP/1.1 200 OK\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
    with (
        raw_server(connect_proxy([], forged)) as proxy,
        pytest.raises(library.ConnectError, match="before the TLS handshake"),
    ):
        open_http(proxy=proxy).get(secure.url)


@pytest.mark.parametrize(
    ("no_proxy", "direct", "proxied"),
    [
        ("[::1]", "::1", "::2"),
        ("::1, [::2]:443", "::2", "::2:443"),
        ("[::1]:80,::3", "::3", "::1:80"),
        ("fd00::/8", "fd12::5", "fe00::1"),
        ("127.0.0.0/8", "127.1.2.3", "128.0.0.1"),
        ("10.0.0.1", "10.0.0.1", "110.0.0.1"),
        ("Example.com", "api.example.com", "notexample.com"),
        (" .example.com , other", "example.com", "example.org"),
        ("*.example.com", "a.example.com", "com"),
        ("a.test:443,b.test:80", "a.test", "b.test"),
        ("https://a.test,http://b.test", "a.test", "b.test"),
    ],
)
def test_no_proxy(monkeypatch, no_proxy, direct, proxied):
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:3128")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    proxies = Proxies(None, trust_env=True)
    assert proxies.choose("https", direct, 443) is None
    assert proxies.choose("https", proxied, 443) == "http://127.0.0.1:3128"
    monkeypatch.setenv("NO_PROXY", f"{no_proxy},*")
    assert Proxies(None, trust_env=True).choose("https", proxied, 443) is None


def test_an_ipv6_address_keeps_its_brackets(open_http, server):
    open_http(proxy=server.url).get("http://[::1]:8080/x")
    assert server.requests[0].path == "http://[::1]:8080/x"

    # The proxy leads every tunnel to a server on 127.0.0.1, which has a certificate for ::1.
    seen, context = [], ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    AUTHORITY.issue_cert("::1").configure_cert(context)
    with Server(Reply(b"a"), tls=context) as secure, raw_server(connect_proxy(seen)) as proxy:
        url = secure.url.replace("127.0.0.1", "[::1]")
        assert open_http(proxy=proxy).get(url).content == b"a"
    assert seen[0].startswith(b"CONNECT [::1]:")


def test_a_proxy_that_cannot_be_reached_is_named(open_http, library, server):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(library.ConnectError, match=f"through the proxy {address}$") as raised:
            open_http(proxy=f"http://user:hunter2@{address}").get(server.url)
    assert "hunter2" not in str(raised.value)


def test_a_proxy_object_is_refused(open_http, library, server):
    with pytest.raises(TypeError, match="must be a URL"):
        open_http(proxy=library.Proxy(server.url))
