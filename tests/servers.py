"""Other people's servers, started on loopback."""

import contextlib
import socket
import subprocess
import threading

import uvicorn

from tests.support import eventually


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
def nginx_serving(program, folder, upstream, authority):
    port = free_port()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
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
