"""What the shortcut may let vary in a workspace event, given the spellings."""

from functools import lru_cache

from ..._framing import Schema
from ..._framing.contract import ITSELF, OTHER_KEYS, Fields, Role
from ..model import ERROR_FIELDS, SHARED_FIELDS
from .spellings import Spellings


@lru_cache(maxsize=16)
def schema_for(spell: Spellings) -> Schema:
    return Schema(fields_for(spell))


def fields_for(spell: Spellings) -> Fields:
    about_nodes = spell.node_name + spell.node_type + spell.visit_id + spell.status + spell.output
    payload = _combined(
        dict.fromkeys(
            ("message", "msg", "code", "success", *spell.plan, *about_nodes), Role.IGNORED
        ),
        dict.fromkeys(spell.run_id, Role.LABEL),
        dict.fromkeys(spell.text + spell.reasoning, Role.TEXT),
        dict.fromkeys(spell.kind + spell.source + spell.node_id + spell.source_path, Role.FIXED),
        {"error": ERROR_FIELDS},
    )
    if ITSELF in payload or OTHER_KEYS in payload:
        return {OTHER_KEYS: Role.UNSET}
    return _combined(payload, SHARED_FIELDS, {"data": payload})


def _combined(*tables: Fields) -> Fields:
    """A key that is read for two purposes gets the safe role."""
    combined: Fields = {}
    for table in tables:
        for key, role in table.items():
            if combined.get(key, role) in (role, Role.IGNORED):
                combined[key] = role
            elif role is not Role.IGNORED:
                combined[key] = Role.UNSET
    return combined
