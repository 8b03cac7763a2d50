"""The `Retry-After` header."""

import re
from collections.abc import Mapping
from datetime import datetime, timezone


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds to wait. The header holds either those or a date."""
    value = headers.get("retry-after", "").strip()
    if re.fullmatch(r"[0-9]{1,15}(\.[0-9]*)?", value):
        return float(value)
    if due := _date(value):
        # The server's own date keeps a difference between the two clocks out of it.
        now = _date(headers.get("date", "")) or datetime.now(timezone.utc)
        return max((due - now).total_seconds(), 0.0)
    return None


def _date(text: str) -> datetime | None:
    # The email package is slow to load, and a program that only decodes never needs it.
    from email.utils import parsedate_to_datetime

    try:
        date = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return date if date.tzinfo else date.replace(tzinfo=timezone.utc)
