"""A chat's token counts, which are running totals."""

from ..._events import Usage
from ..._fields import Checker, Object, is_set
from ..._framing.contract import OTHER_KEYS, Fields, Role

#: Each spelling of a count, and its name in `Usage`.
_COUNTS = {
    "prompt_tokens": "prompt_tokens",
    "promptTokens": "prompt_tokens",
    "completion_tokens": "completion_tokens",
    "completionTokens": "completion_tokens",
    "total_tokens": "total_tokens",
    "totalTokens": "total_tokens",
    "prompt_cache_hit_tokens": "cached_tokens",
    "promptCacheHitTokens": "cached_tokens",
    "reasoning_tokens": "reasoning_tokens",
    "reasoningTokens": "reasoning_tokens",
}
#: The same for counts inside an object, by that object's key. These win over those above.
_DETAILS = {
    "prompt_tokens_details": ("cached_tokens", "cached_tokens"),
    "promptTokensDetails": ("cachedTokens", "cached_tokens"),
    "completion_tokens_details": ("reasoning_tokens", "reasoning_tokens"),
    "completionTokensDetails": ("reasoningTokens", "reasoning_tokens"),
}

USAGE_FIELDS: Fields = {
    **dict.fromkeys(_COUNTS, Role.COUNT),
    **{key: {inner: Role.COUNT, OTHER_KEYS: Role.LATEST} for key, (inner, _) in _DETAILS.items()},
    OTHER_KEYS: Role.LATEST,
}


class RunningUsage:
    __slots__ = ("_counts", "_raw")

    def __init__(self) -> None:
        self._counts: dict[str, int] = {}
        self._raw: Object | None = None

    def read(self, usage: Object, check: Checker) -> bool:
        """Take in a `usage` field, and return whether anything in it was set."""
        counts, details = {}, {}
        for key, sent in usage.items():
            if key in _COUNTS:
                if (count := check.count(sent, key)) is not None:
                    counts[_COUNTS[key]] = count
            elif key in _DETAILS:
                inner, name = _DETAILS[key]
                if (count := check.count(check.mapping(sent, key).get(inner), inner)) is not None:
                    details[name] = count
        if not (counts or details or _has_other_values(usage)):
            return False
        self._counts |= counts | details
        self._raw = usage
        return True

    def so_far(self) -> Usage | None:
        return Usage(**self._counts, raw=self._raw) if self._raw else None


def _has_other_values(usage: Object) -> bool:
    """Whether a usage with no count has something else, such as a cost."""
    return any(
        is_set(sent)
        for key, sent in usage.items()
        if key not in _COUNTS and not isinstance(sent, dict)
    )
