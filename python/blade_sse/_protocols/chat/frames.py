"""The keys that are read from a chat's frames, each with its reader and its role."""

from dataclasses import dataclass
from typing import Any

from ..._fields import Checker, Object
from ..._framing import Schema
from ..._framing.contract import OTHER_KEYS, Fields, NeedsWholeFrame, Role
from ..model import ERROR_FIELDS, SHARED_FIELDS
from ..records import Record, attribute, describe
from .merging import FIXED_SCALAR, JOINED_FIELDS, MERGED_FIELDS
from .usage import USAGE_FIELDS

FLOW_KEYS = ("runs", "progress", "duration")

_ERROR_AND_BESIDE_IT: Fields = {
    "error": NeedsWholeFrame(ERROR_FIELDS),
    **dict.fromkeys(("message", "msg", "code", "success"), Role.IGNORED),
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
    index: int | None = attribute(Checker.count, Role.FIXED)
    id: Any = attribute(Checker.anything, Role.FIXED)
    type: Any = attribute(Checker.anything, FIXED_SCALAR)
    function: Object | None = attribute(Checker.mapping, _CALL_DETAILS)
    custom: Object | None = attribute(Checker.mapping, _CALL_DETAILS)


@dataclass(slots=True)
class Delta(Record):
    FURTHER_FIELDS = MERGED_FIELDS | {"audio": MERGED_FIELDS | {"expires_at": Role.UNSET}}
    role: Any = attribute(Checker.anything, FIXED_SCALAR)
    content: Any = attribute(Checker.anything, _CONTENT)
    reasoning_content: str | None = attribute(Checker.text, Role.TEXT)
    reasoning: str | None = attribute(Checker.text, Role.TEXT)
    refusal: str | None = attribute(Checker.text, Role.TEXT)
    tool_calls: list[CallFragment] | None = attribute(Checker.items_or_one, CallFragment)
    function_call: Object | None = attribute(Checker.mapping, _CALL_DETAILS)


@dataclass(slots=True)
class SentChoice(Record):
    FURTHER_FIELDS = _ERROR_AND_BESIDE_IT
    index: int | None = attribute(Checker.count, Role.FIXED)
    delta: Delta | None = attribute(Checker.mapping, Delta)
    text: Any = attribute(Checker.anything, Role.TEXT)
    message: Any = attribute(Checker.anything, Role.LATEST)
    finish_reason: str | None = attribute(Checker.word, Role.UNSET)
    native_finish_reason: Any = attribute(Checker.anything, Role.UNSET)
    usage: Object | None = attribute(Checker.mapping, USAGE_FIELDS)


@dataclass(slots=True)
class SentResult(Record):
    FURTHER_FIELDS = _ERROR_AND_BESIDE_IT
    done: bool | None = attribute(Checker.flag, Role.UNSET)


@dataclass(slots=True)
class Groq(Record):
    usage: Object | None = attribute(Checker.mapping, USAGE_FIELDS)


@dataclass(slots=True)
class ChatFrame(Record):
    FURTHER_FIELDS = _FOR_OTHER_KINDS_OF_FRAME
    id: str | None = attribute(Checker.identifier, Role.LABEL)
    model: str | None = attribute(Checker.word, Role.LABEL)
    choices: list[SentChoice] | None = attribute(Checker.items, SentChoice)
    result: SentResult | None = attribute(Checker.mapping, SentResult)
    extra: Object | None = attribute(Checker.mapping, _EXTRA)
    usage: Object | None = attribute(Checker.mapping, USAGE_FIELDS)
    x_groq: Groq | None = attribute(Checker.mapping, Groq)


FRAME = describe(Checker.mapping, ChatFrame)
SCHEMA = Schema(FRAME)
DELTA = describe(Checker.mapping, Delta)
