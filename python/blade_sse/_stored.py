"""Opening what an earlier release pickled."""

from dataclasses import MISSING, fields
from typing import Any


class Stored:
    """A base for dataclasses that have gained fields. An older pickle gets their defaults."""

    __slots__ = ()

    def __setstate__(self, state: Any) -> None:
        for field in fields(self):  # type: ignore[arg-type]
            if field.default is not MISSING:
                setattr(self, field.name, field.default)
            elif field.default_factory is not MISSING:
                setattr(self, field.name, field.default_factory())
        # An object with slots is pickled as a pair, whose second item has them.
        for name, value in (state[1] if isinstance(state, tuple) else state).items():
            setattr(self, name, value)
