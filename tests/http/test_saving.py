import io
import os
import pickle
import tempfile

import anyio
import pytest

import blade_sse as sse
from blade_sse.testing import Reply, chat_frames
from tests.http.conftest import default_engines
from tests.support import DONE, delta

pytestmark = default_engines


def test_bytes_reach_the_file_as_they_arrive(client, server, tmp_path):
    server.reply, path = Reply(delta(content="a"), end="stall"), tmp_path / "saved"
    path.write_bytes(b"an older and longer reply " * 9)
    with open(tmp_path / "buffered", "wb") as file:
        for target, written in [(path, path), (file, tmp_path / "buffered")]:
            with client.stream_chat({}, save_to=target) as stream:
                next(iter(stream))
                assert written.read_bytes() == server.reply.body


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize("check", [True, False])
def test_a_full_disk_gives_an_error_with_the_whole_result(client, server, check):
    server.reply = Reply(chat_frames("abc"), pace=0.01)
    with pytest.raises(sse.SaveError, match="No space left") as caught:
        client.chat({}, save_to="/dev/full", check=check)
    result = pickle.loads(pickle.dumps(caught.value)).result
    assert (result.status, result.text) == ("completed", "abc")
    with pytest.raises(sse.SaveError), client.stream_chat({}, save_to="/dev/full") as stream:
        next(iter(stream))


def test_a_file_that_takes_a_little_at_a_time(client, server):
    class Slow(io.BytesIO):
        def write(self, data):
            return super().write(data[:3])

    server.reply, file = Reply(DONE), Slow()
    client.chat({}, save_to=file)
    assert file.getvalue() == DONE


def test_a_call_with_no_reply_leaves_the_folder_as_it_was(client, server, tmp_path):
    server.reply = Reply(end="drop")
    (tmp_path / "old").write_bytes(b"paid for")
    for name in ("old", "new"):
        with pytest.raises(sse.TransportError):
            client.chat({}, save_to=tmp_path / name)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"old": b"paid for"}


def test_a_text_mode_file_is_refused_before_anything_is_sent(client, server):
    with tempfile.NamedTemporaryFile("w") as wrapped:
        for target in (io.StringIO(), wrapped, 5):
            with pytest.raises(TypeError, match="binary mode"):
                client.chat({}, save_to=target)
    assert server.requests == []


def test_an_async_file_is_refused_before_anything_is_sent(client, server):
    with pytest.raises(TypeError, match="async file"):
        client.chat({}, save_to=anyio.wrap_file(io.BytesIO()))
    assert server.requests == []


def test_any_error_of_a_writer_leaves_the_answer_whole(client, server):
    class Upload(io.BytesIO):
        def write(self, data):
            if data:
                raise RuntimeError("the bucket is gone")
            return 0

    server.reply = Reply(chat_frames("abc"), pace=0.005)
    with pytest.raises(sse.SaveError, match="the bucket is gone") as raised:
        client.chat({}, save_to=Upload())
    assert (raised.value.result.ok, raised.value.result.text) == (True, "abc")
