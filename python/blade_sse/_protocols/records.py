"""Declaring records, and reading JSON objects into them. `_framing/contract.py` has the terms."""

import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar

from .._fields import Checker, Object, is_set
from .._framing.contract import OTHER_KEYS, Attribute, Fields

#: A method of `Checker`.
Reader = Callable[[Checker, Any, str], Any]

#: The type of value that each reader returns as it is.
_TYPES: dict[Reader, type] = {
    Checker.anything: object,
    **dict.fromkeys((Checker.text, Checker.word, Checker.identifier), str),
    Checker.count: int,
    Checker.flag: bool,
    Checker.mapping: dict,
    **dict.fromkeys((Checker.items, Checker.items_or_one), list),
}


@dataclasses.dataclass
class Record:
    # Each subclass gets the slot for `others`. Python 3.10 would repeat an inherited one.
    __slots__ = ()

    #: The schema of the object's other keys, which have a role but no attribute.
    FURTHER_FIELDS: ClassVar[Fields] = {}
    #: Those of them that are set, if there are any and `OTHER_KEYS` is among the fields.
    others: Object | None = None


def describe(read: Reader, field: Any) -> Attribute:
    """`field` is a role, the fields inside the value, or the class of its records."""
    if not (isinstance(field, type) and issubclass(field, Record)):
        return Attribute(read, _TYPES[read], field, None)
    own = {each.name: each.metadata["is"] for each in dataclasses.fields(field) if each.metadata}
    return Attribute(read, _TYPES[read], field.FURTHER_FIELDS | own, field)


def attribute(read: Reader, field: Any) -> Any:
    """Declare an attribute of a record. It has the name of its key, and is None unless set."""
    return dataclasses.field(default=None, metadata={"is": describe(read, field)})


def record_from(sent: Object, described: Attribute, check: Checker, path: str = "") -> Any:
    """Return None if its index is of the wrong type, since it would be taken for another."""
    schema, record = described.field, described.record_class()
    for key, value in sent.items():
        if value is None:
            continue
        if type(field := schema.get(key)) is Attribute:
            earlier_problems = check.problem_count
            checked = field.read(check, value, path + key)
            if checked and field.record_class:
                setattr(record, key, _records_from(checked, field, check, path + key))
            elif checked or is_set(checked):
                setattr(record, key, checked)
            elif key == "index" and check.problem_count > earlier_problems:
                return None
        elif OTHER_KEYS in schema and is_set(value):
            record.others = record.others or {}
            record.others[key] = value
    return record


def _records_from(value: Any, described: Attribute, check: Checker, name: str) -> Any:
    """One record, or a list of them."""
    if described.type is dict:
        return record_from(value, described, check, f"{name}.")
    records = []
    for item in value:
        sent = check.mapping(item, f"{name}[]")
        if sent and (record := record_from(sent, described, check, f"{name}[].")):
            records.append(record)
    return records
