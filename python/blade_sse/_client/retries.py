"""When a request may be sent again: only if it surely did not run."""

import random
import ssl
from collections.abc import Iterator, Mapping

import httpx

from .._retry_after import retry_after
from .._transport import library_of

RETRIED_STATUSES = (429, 503)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 8.0


def is_failed_connect(error: Exception, request: httpx.Request) -> bool:
    library = library_of(request)
    if not isinstance(error, library.ConnectError | library.ConnectTimeout | library.PoolTimeout):
        return False
    is_untrusted = any(isinstance(each, ssl.SSLCertVerificationError) for each in causes_of(error))
    # After a redirect the request is another one, and the first may have run.
    return error.request is request and not is_untrusted


def causes_of(error: BaseException | None) -> Iterator[BaseException]:
    """The error, and then each one behind it."""
    while error is not None:
        yield error
        # httpcore raises its errors again `from None`, which leaves the cause only as the context.
        error = error.__cause__ or (error.__context__ if error.__suppress_context__ else None)


def pause_before(retry: int, headers: Mapping[str, str]) -> float:
    """The seconds to wait before retry number `retry`, which counts from 1."""
    if (asked := retry_after(headers)) is not None:
        return asked
    longest = min(_FIRST_PAUSE * 2.0 ** min(retry - 1, 10), _LONGEST_PAUSE)
    return random.uniform(longest / 2, longest)
