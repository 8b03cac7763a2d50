"""The shortcut fails closed: what a model has not declared is never skipped."""

import json
import random
from dataclasses import dataclass, replace

import pytest

import blade_sse as sse
from blade_sse._framing import Schema, fallback
from blade_sse._framing.contract import OTHER_KEYS, PLAIN, Role
from blade_sse._protocols import chat, flow, model
from blade_sse._protocols.chat import merging
from blade_sse._protocols.chat.frames import FRAME
from blade_sse._protocols.workspace.schema import fields_for
from tests.protocols.test_cases import WRITTEN
from tests.protocols.test_differential import generate
from tests.support import delta, make_decoder, on_rust_run

SCHEMAS = {"chat": FRAME, "flow": flow.FIELDS, "workspace": fields_for(sse.Spellings())}


class Recorder(dict):
    """A JSON object that notes the path of each key that is asked for."""

    def __init__(self, items, paths, log):
        super().__init__(items)
        self.paths, self.log = paths, log

    def note(self, key):
        self.log.update((*path, key) for path in self.paths)
        return key

    def get(self, key, default=None):
        return super().get(self.note(key), default)

    def __getitem__(self, key):
        return super().__getitem__(self.note(key))

    def __contains__(self, key):
        return super().__contains__(self.note(key))

    def items(self):
        self.note(OTHER_KEYS)
        return super().items()

    def values(self):
        self.note(OTHER_KEYS)
        return super().values()

    def __or__(self, other):
        paths = self.paths + getattr(other, "paths", [])
        return Recorder([*dict.items(self), *dict.items(other)], paths, self.log)


def recording(value, path, log):
    if isinstance(value, list):
        return [recording(item, path, log) for item in value]
    if not isinstance(value, dict):
        return value
    return Recorder({k: recording(v, (*path, k), log) for k, v in value.items()}, [path], log)


def plain_type(value):
    return dict if isinstance(value, dict) else type(value)


def role_of(path, fields):
    """A value with a role of its own is compared or refused as a whole, whatever is in it."""
    for key in path:
        fields = getattr(fields, "field", fields)
        if not isinstance(fields, dict):
            break
        fields = fields.get(key, fields.get(OTHER_KEYS))
    return getattr(fields, "field", fields)


def all_written(reader):
    """Rust learns a frame only if each of its events came from a write."""
    return len(reader.events) == sum(bool(each[1].event_type) for each in reader.output.writes)


def keys_read(protocol, monkeypatch):
    """The paths that a model reads from any frame, and those that it reads from plain deltas."""
    everywhere, in_plain, log, parse = set(), set(), set(), model._parse_object
    monkeypatch.setattr(model, "_parse_object", lambda data: recording(parse(data), (), log))
    monkeypatch.setattr(merging, "type", plain_type, raising=False)
    monkeypatch.setattr(chat.model, "SCHEMA", fallback.Schema(FRAME))
    bodies = [generate(protocol, random.Random(seed)) for seed in range(400)]
    bodies += [case["body"].encode() for case in WRITTEN if case["protocol"].startswith(protocol)]
    for body in bodies:
        reader = make_decoder(protocol)._model
        for event in sse.Parser().feed(body):
            log.clear()
            reader.events.clear()
            name = event.event.replace("message", "")
            reader.output.writes.clear()
            if reader.read(1, name, event.data.encode()) is PLAIN and all_written(reader):
                in_plain |= log
            everywhere |= log
    return everywhere, in_plain


def undeclared(protocol, fields, monkeypatch):
    everywhere, in_plain = keys_read(protocol, monkeypatch)
    assert len(in_plain) > 8
    # Going through all of a frame's keys is done to quote it, and never to a plain delta.
    named = {path for path in everywhere if path[-1] != OTHER_KEYS}
    if protocol == "chat":
        # Making a record goes through an object's keys too, and keeps only those of the schema.
        in_plain -= {(*path, OTHER_KEYS) for path in [(), ("choices",), ("result",), ("x_groq",)]}
    missing = {path for path in named if role_of(path, fields) is None}
    return missing | {path for path in in_plain if role_of(path, fields) in (None, Role.IGNORED)}


@pytest.mark.parametrize("protocol", SCHEMAS)
def test_every_key_that_a_model_reads_is_in_its_schema(protocol, monkeypatch):
    assert undeclared(protocol, SCHEMAS[protocol], monkeypatch) == set()


def test_that_check_finds_a_key_that_is_left_out(monkeypatch):
    fields = {key: role for key, role in flow.FIELDS.items() if key != "totalTokens"}
    assert undeclared("flow", fields, monkeypatch) == {("totalTokens",)}


class Counting(chat.ChatModel):
    """Counts the frames that reach Python."""

    reads = 0

    def read_record(self, *frame):
        self.reads += 1
        return super().read_record(*frame)


def decoder_on(model_class, fields=FRAME):
    reader = model_class(chat.ChatEnding("bladex", 1), False, 1 << 20, 1 << 20, str)
    return reader, sse.Decoder(reader, Schema(fields))


def test_a_model_that_does_not_opt_in_sees_every_frame():
    class Silent(Counting):
        def read_record(self, *frame):
            super().read_record(*frame)

    reader, decoder = decoder_on(Silent)
    decoder.feed(delta(content="a") * 50)
    assert reader.reads == 50


@on_rust_run
def test_a_field_with_the_default_role_is_never_skipped_while_it_is_set():
    with_new_field = replace(FRAME, field=FRAME.field | {"new": Role.UNSET})

    def reads(value):
        reader, decoder = decoder_on(Counting, with_new_field)
        sent = {"choices": [{"delta": {"content": "a"}}], "new": value}
        decoder.feed(f"data:{json.dumps(sent)}\n\n".encode() * 50)
        return reader.reads

    assert (reads(None), reads(1)) == (1, 50)


@on_rust_run
def test_placeholders_with_spaces_in_them_stay_on_the_shortcut():
    reader, decoder = decoder_on(Counting)
    decoder.feed(b'data:{"choices":[{"delta":{"content":"a"},"error":[ ]}],"result":{ }}\n\n' * 50)
    assert (reader.reads, decoder.close().text) == (1, "a" * 50)


@dataclass
class NoSlots:
    text: str
    choice: int
    source: str


@on_rust_run
@pytest.mark.parametrize("wrong", [{"event_fields": (0,)}, {"event_type": NoSlots}])
def test_rust_checks_an_event_classs_fields(wrong):
    class Mistaken(Counting):
        def read_record(self, *frame):
            reading = super().read_record(*frame)
            for name, value in wrong.items():
                setattr(self.output.writes[0][1], name, value)
            return reading

    with pytest.raises(TypeError, match="not a dataclass of"):
        decoder_on(Mistaken)[1].feed(delta(content="a") * 5)
