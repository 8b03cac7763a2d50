"""Other people's servers, started on loopback."""

import contextlib
import select
import socket
import socketserver
import ssl
import subprocess
import threading

import trustme
import uvicorn

from tests.support import eventually

AUTHORITY = trustme.CA()
CHUNKED = (
    b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
)


def server_tls():
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    AUTHORITY.issue_cert("127.0.0.1", "localhost").configure_cert(context)
    return context


def trust():
    return ssl.create_default_context(cadata=AUTHORITY.cert_pem.bytes().decode())


def chunks(*pieces):
    return b"".join(b"%x\r\n%b\r\n" % (len(piece), piece) for piece in pieces)


def read_head(sock):
    head = b""
    while not head.endswith(b"\r\n\r\n"):
        if not (byte := sock.recv(1)):
            raise EOFError
        head += byte
    return head


def read_request(sock):
    head = read_head(sock)
    length = head.lower().partition(b"content-length:")[2].split()[:1]
    with sock.makefile("rb") as file:
        return head + file.read(int(length[0]) if length else 0)


@contextlib.contextmanager
def raw_server(serve, tls=False):
    """Runs `serve(socket)` in a thread for each connection, and gives the URL."""
    context, sockets = tls and server_tls(), []

    def handle(sock, *_):
        with contextlib.suppress(OSError, EOFError):
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            with context.wrap_socket(sock, server_side=True) if tls else sock as sock:
                sockets.append(sock)
                serve(sock)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), handle) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http{'s' * tls}://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
            for sock in sockets:
                with contextlib.suppress(OSError):
                    socket.socket.shutdown(sock, socket.SHUT_RDWR)


def _tunnel(sock, port):
    with socket.create_connection(("127.0.0.1", port)) as upstream:
        while True:
            for source in select.select([sock, upstream], [], [])[0]:
                if not (data := source.recv(1 << 16)):
                    return
                (upstream if source is sock else sock).sendall(data)


def connect_proxy(seen, reply=b"HTTP/1.1 200 OK\r\n\r\n"):
    def serve(sock):
        seen.append(read_head(sock))
        sock.sendall(reply)
        _tunnel(sock, int(seen[-1].split()[1].rpartition(b":")[2]))

    return serve


def socks_proxy(seen):
    def serve(sock):
        sock.recv(99)
        sock.sendall(b"\x05\x00")
        seen.append(sock.recv(999))
        # The address in this reply reads as a blank line.
        sock.sendall(b"\x05\x00\x00\x01\n\n\0\1\0\1")
        _tunnel(sock, int.from_bytes(seen[-1][-2:], "big"))

    return serve


@contextlib.contextmanager
def uvicorn_serving(app):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            assert eventually(lambda: server.started, seconds=10)
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


_NGINX = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
  access_log off;
  client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp;
  uwsgi_temp_path tmp; scgi_temp_path tmp;
  proxy_http_version 1.1;
  server {{
    listen 127.0.0.1:{port} ssl http2;
    ssl_certificate server.pem; ssl_certificate_key server.pem;
    location /buffered/ {{ proxy_pass {upstream}/; }}
    location /live/ {{ proxy_pass {upstream}/; proxy_buffering off; }}
    location /impatient/ {{ proxy_pass {upstream}/; proxy_read_timeout 200ms; }}
    location /gzip/ {{ proxy_pass {upstream}/; proxy_buffering off; gzip on; gzip_types *; }}
  }}
}}
"""


@contextlib.contextmanager
def nginx_serving(program, folder, upstream):
    port = free_port()
    AUTHORITY.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        folder / "server.pem"
    )
    (folder / "nginx.conf").write_text(_NGINX.format(port=port, upstream=upstream))

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(
        [program, "-p", folder, "-c", "nginx.conf", "-e", "error.log"]
    ) as process:
        try:
            assert eventually(is_listening, seconds=10)
            yield f"https://127.0.0.1:{port}"
        finally:
            process.terminate()
