"""Noticing that a server has refused a request whose body is still being sent."""

import re

#: The rest of a line, any headers or trailers, and a blank line.
_REST_OF_HEAD = rb".*\n(?:[^\r\n].*\n)*\r?\n"
#: A head whose status is 300 or more, after any 1xx replies.
_HEAD = re.compile(rb"(?:HTTP/1\.\d 1%b)*(HTTP/1\.\d [3-9]%b)" % (_REST_OF_HEAD, _REST_OF_HEAD))
_LENGTH = re.compile(rb"(?i)\ncontent-length:[ \t]*(\d{1,18})")
_LAST_CHUNK = re.compile(rb"\r\n0+(?=[;\r])%b\Z" % _REST_OF_HEAD)


def is_refusal(received: bytes, is_all: bool) -> bool:
    """Whether `received` is a refusal that has ended. `is_all` says that no more will be read.

    One that has not ended may be waiting for the rest of the request, which must then go on.
    """
    if not (head := _HEAD.match(received)):
        return False
    if length := _LENGTH.search(head[1]):
        return is_all or len(received) - head.end() >= int(length[1])
    return is_all or bool(_LAST_CHUNK.search(received[-1024:]))
