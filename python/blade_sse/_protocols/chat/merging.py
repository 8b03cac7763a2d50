"""The one rule that merges the keys of a chat's deltas into its message.

Objects merge key by key. A list item that has an `index` continues the last item, unless their set
`index`, `type` or `id` differ, and any other item is appended. Strings under `JOINED_KEYS` are
joined. Otherwise the last set value wins.
"""

from typing import Any

from ..._fields import Object, is_set
from ..._framing.contract import ITSELF, OTHER_KEYS, Fields, Role
from ..._text import join_surrogates, map_strings
from ..output import VALUE_SIZE, Output, Text, size_of

JOINED_KEYS = frozenset(
    ("text", "thinking", "summary", "transcript", "data", "input", "content", "arguments")
)
_IDENTITY_KEYS = ("index", "type", "id")
_SCALARS = (str, int, float, bool)

#: A value that may not vary. An object in its place could hold text, and so goes to the model.
FIXED_SCALAR: Fields = {ITSELF: Role.FIXED, OTHER_KEYS: Role.UNSET}
#: What the rule reads of an object.
MERGED_FIELDS: Fields = {ITSELF: Role.LATEST, **dict.fromkeys(_IDENTITY_KEYS, FIXED_SCALAR)}
JOINED_FIELDS: Fields = {}
MERGED_FIELDS |= {**dict.fromkeys(JOINED_KEYS, JOINED_FIELDS), OTHER_KEYS: MERGED_FIELDS}
JOINED_FIELDS |= MERGED_FIELDS | {ITSELF: Role.TEXT}


def merge(kept: Object, news: Object, output: Output, is_whole: bool = False) -> None:
    """Merge `news` into `kept`. In a message that came whole, no item continues another."""
    for key, value in news.items():
        kind, old = type(value), kept.get(key)
        if old is not None and not is_set(value):
            continue
        if kind is dict:
            inner = old if type(old) is dict else start(kept, key, {}, output)
            merge(inner, value, output, is_whole)
        elif kind is list:
            items = old if type(old) is list else start(kept, key, [], output)
            _merge_items(items, value, output, is_whole)
        elif kind is str and value and key in JOINED_KEYS:
            output.write(old if type(old) is Text else start(kept, key, Text(), output), value)
        elif value is not old or key not in kept:
            size, is_independent = size_of(value), key not in _IDENTITY_KEYS
            if key not in kept:
                output.keep(size + len(key), is_independent)
            elif type(old) in _SCALARS:
                output.keep(size - size_of(old), is_independent)
            else:
                output.keep(size)
            kept[key] = join_surrogates(value) if kind is str else value


def start(kept: Object, key: str, empty: Any, output: Output) -> Any:
    """Put an empty object, list or `Text` under `key`, and return it."""
    output.keep(len(key) + VALUE_SIZE, is_independent=not (key in kept or key in _IDENTITY_KEYS))
    kept[key] = empty
    if isinstance(empty, Text):
        output.join_at_end(kept, key)
    return empty


def _merge_items(items: list[Any], news: list[Any], output: Output, is_whole: bool) -> None:
    for item in news:
        if not isinstance(item, dict):
            output.keep(size_of(item))
            items.append(map_strings(item, join_surrogates))
            continue
        if is_whole or not (items and "index" in item and _continues(items[-1], item)):
            output.keep(VALUE_SIZE)
            items.append({})
        merge(items[-1], item, output, is_whole)


def _continues(last: Any, item: Object) -> bool:
    return isinstance(last, dict) and is_set(item["index"]) and not differs(last, item)


def differs(last: Object, item: Object) -> bool:
    """Whether two items have another `index`, `type` or `id`."""
    for key in _IDENTITY_KEYS:
        old, new = last.get(key), item.get(key)
        if old != new and is_set(old) and is_set(new):
            return True
    return False
