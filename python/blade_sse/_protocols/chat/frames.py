"""The keys that are read from a chat's frames, each with its reader and its role."""

from dataclasses import dataclass
from typing import Any

from ..._fields import (
    Object,
    anything,
    count,
    flag,
    identifier,
    items,
    items_or_one,
    mapping,
    text,
    word,
)
from ..._framing import Schema
from ..._framing.contract import OTHER_KEYS, Fields, NeedsWholeFrame, Role
from ..model import ERROR_FIELDS, SHARED_FIELDS
from ..records import Record, attribute, describe
from .merging import FIXED_SCALAR, JOINED_FIELDS, MERGED_FIELDS
from .usage import USAGE_FIELDS

FLOW_KEYS = ("runs", "progress", "duration")

_ERROR_AND_BESIDE_IT: Fields = {
    "error": NeedsWholeFrame(ERROR_FIELDS),
    **dict.fromkeys(("message", "msg", "code"), Role.IGNORED),
}
_FOR_OTHER_KINDS_OF_FRAME: Fields = {
    **{key: NeedsWholeFrame(field) for key, field in SHARED_FIELDS.items()},
    **dict.fromkeys(("message", *FLOW_KEYS), Role.IGNORED),
    "executed": NeedsWholeFrame(Role.IGNORED),
}
_EXTRA: Fields = {"conversationId": Role.FIXED, OTHER_KEYS: Role.LATEST}
_CALL_DETAILS: Fields = MERGED_FIELDS | {"name": Role.FIXED}
_CONTENT: Fields = JOINED_FIELDS | {"signature": FIXED_SCALAR}
_CONTENT["thinking"] = _CONTENT


@dataclass(slots=True)
class CallFragment(Record):
    FURTHER_FIELDS = MERGED_FIELDS
    index: int | None = attribute(count, Role.FIXED)
    id: Any = attribute(anything, Role.FIXED)
    type: Any = attribute(anything, FIXED_SCALAR)
    function: Object | None = attribute(mapping, _CALL_DETAILS)
    custom: Object | None = attribute(mapping, _CALL_DETAILS)


@dataclass(slots=True)
class Delta(Record):
    FURTHER_FIELDS = MERGED_FIELDS | {"audio": MERGED_FIELDS | {"expires_at": Role.UNSET}}
    role: Any = attribute(anything, FIXED_SCALAR)
    content: Any = attribute(anything, _CONTENT)
    reasoning_content: str | None = attribute(text, Role.TEXT)
    reasoning: str | None = attribute(text, Role.TEXT)
    refusal: str | None = attribute(text, Role.TEXT)
    tool_calls: list[CallFragment] | None = attribute(items_or_one, CallFragment)
    function_call: Object | None = attribute(mapping, _CALL_DETAILS)


@dataclass(slots=True)
class SentChoice(Record):
    FURTHER_FIELDS = _ERROR_AND_BESIDE_IT
    index: int | None = attribute(count, Role.FIXED)
    delta: Delta | None = attribute(mapping, Delta)
    text: Any = attribute(anything, Role.TEXT)
    message: Any = attribute(anything, Role.LATEST)
    finish_reason: str | None = attribute(word, Role.UNSET)
    native_finish_reason: Any = attribute(anything, Role.UNSET)
    usage: Object | None = attribute(mapping, USAGE_FIELDS)


@dataclass(slots=True)
class SentResult(Record):
    FURTHER_FIELDS = _ERROR_AND_BESIDE_IT
    done: bool | None = attribute(flag, Role.UNSET)


@dataclass(slots=True)
class Groq(Record):
    usage: Object | None = attribute(mapping, USAGE_FIELDS)


@dataclass(slots=True)
class ChatFrame(Record):
    FURTHER_FIELDS = _FOR_OTHER_KINDS_OF_FRAME
    id: str | None = attribute(identifier, Role.LABEL)
    model: str | None = attribute(word, Role.LABEL)
    choices: list[SentChoice] | None = attribute(items, SentChoice)
    result: SentResult | None = attribute(mapping, SentResult)
    extra: Object | None = attribute(mapping, _EXTRA)
    usage: Object | None = attribute(mapping, USAGE_FIELDS)
    x_groq: Groq | None = attribute(mapping, Groq)


FRAME = describe(mapping, ChatFrame)
SCHEMA = Schema(FRAME)
DELTA = describe(mapping, Delta)
