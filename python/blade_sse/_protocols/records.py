"""Declaring records, and reading JSON objects into them. `_framing/contract.py` has the terms."""

import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar

from .. import _fields as fields
from .._fields import Object, Unreadable
from .._framing.contract import OTHER_KEYS, Attribute, Fields

Reader = Callable[[Any, str], Any]

#: The type of value that each reader returns as it is.
_TYPES: dict[Reader, type] = {
    fields.anything: object,
    **dict.fromkeys((fields.text, fields.word, fields.identifier), str),
    fields.count: int,
    fields.flag: bool,
    fields.mapping: dict,
    **dict.fromkeys((fields.items, fields.items_or_one), list),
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


class RecordReader:
    """It leaves out an attribute of the wrong type, so that the others can still be read."""

    def __init__(self) -> None:
        self._problem: Unreadable | None = None

    def read(self, sent: Object, described: Attribute, path: str = "") -> Any:
        schema, record = described.field, described.record_class()
        for key, value in sent.items():
            if value is None:
                continue
            if type(field := schema.get(key)) is Attribute:
                try:
                    checked = field.read(value, path + key)
                except Unreadable as problem:
                    # Without its index, a record would be taken for another.
                    if field.type is int:
                        raise
                    self._problem = self._problem or problem
                    continue
                if checked and field.record_class:
                    setattr(record, key, self._read_inner(checked, field, path + key))
                elif checked or fields.is_set(checked):
                    setattr(record, key, checked)
            elif OTHER_KEYS in schema and fields.is_set(value):
                record.others = record.others or {}
                record.others[key] = value
        return record

    def raise_first_problem(self) -> None:
        if self._problem:
            raise self._problem

    def _read_inner(self, value: Any, described: Attribute, name: str) -> Any:
        """One record, or a list of them."""
        if described.type is dict:
            return self.read(value, described, f"{name}.")
        records = []
        for item in value:
            try:
                if sent := fields.mapping(item, f"{name}[]"):
                    records.append(self.read(sent, described, f"{name}[]."))
            except Unreadable as problem:
                self._problem = self._problem or problem
        return records
