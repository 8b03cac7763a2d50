"""The one rule that merges the keys of a chat's deltas into its message.

Objects merge key by key. A list item that has an `index` continues the last item, unless their set
`index`, `type` or `id` differ, and any other item is appended. Strings under `JOINED_KEYS` are
joined. Otherwise the last set value wins.
"""

from typing import Any

from ..._fields import Object, is_set
from ..._framing.contract import ITSELF, OTHER_KEYS, Fields, Role
from ..output import VALUE_SIZE, Output, Text, size_of

JOINED_KEYS = frozenset(
    ("text", "thinking", "summary", "transcript", "data", "input", "content", "arguments")
)
_IDENTITY_KEYS = ("index", "type", "id")

#: What the rule reads of an object.
MERGED_FIELDS: Fields = {ITSELF: Role.LATEST, **dict.fromkeys(_IDENTITY_KEYS, Role.FIXED)}
_JOINED_FIELDS: Fields = {}
MERGED_FIELDS |= {**dict.fromkeys(JOINED_KEYS, _JOINED_FIELDS), OTHER_KEYS: MERGED_FIELDS}
_JOINED_FIELDS |= MERGED_FIELDS | {ITSELF: Role.TEXT}

_SCALARS = (str, int, float)


def merge(kept: Object, key: str, value: Any, output: Output, is_whole: bool = False) -> None:
    """Merge one key into `kept`. In a message that came whole, no item continues another."""
    old = kept.get(key)
    if key not in kept:
        output.keep(len(key))
    elif not is_set(value):
        return
    if isinstance(value, dict):
        inner = old if isinstance(old, dict) else _start(kept, key, {}, output)
        for inner_key, item in value.items():
            merge(inner, inner_key, item, output, is_whole)
    elif isinstance(value, list):
        items = old if isinstance(old, list) else _start(kept, key, [], output)
        for item in value:
            _merge_item(items, item, output, is_whole)
    elif isinstance(value, str) and value and key in JOINED_KEYS:
        output.write(old if isinstance(old, Text) else _start(kept, key, Text(), output), value)
    else:
        output.keep(size_of(value) - (size_of(old) if isinstance(old, _SCALARS) else 0))
        kept[key] = value


def _start(kept: Object, key: str, empty: Any, output: Output) -> Any:
    output.keep(VALUE_SIZE)
    kept[key] = empty
    return empty


def _merge_item(items: list[Any], item: Any, output: Output, is_whole: bool) -> None:
    if not isinstance(item, dict):
        output.keep(size_of(item))
        items.append(item)
        return
    if is_whole or not (items and _continues(items[-1], item)):
        output.keep(VALUE_SIZE)
        items.append({})
    for key, value in item.items():
        merge(items[-1], key, value, output, is_whole)


def _continues(last: Any, item: Object) -> bool:
    if not (isinstance(last, dict) and is_set(item.get("index"))):
        return False
    for key in _IDENTITY_KEYS:
        old, new = last.get(key), item.get(key)
        if old != new and is_set(old) and is_set(new):
            return False
    return True


def as_json(kept: Any) -> Any:
    """What has been merged, with each text joined."""
    if isinstance(kept, dict):
        return {key: as_json(value) for key, value in kept.items()}
    if isinstance(kept, list):
        return [as_json(item) for item in kept]
    return str(kept) if isinstance(kept, Text) else kept
