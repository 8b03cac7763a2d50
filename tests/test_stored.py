"""What users stored with each release must open whole."""

import json
import pickle
import pickletools
from dataclasses import fields, is_dataclass
from pathlib import Path

import pytest

import blade_sse as sse
from tests.support import make_decoder, subset

SAMPLES = sorted((Path(__file__).parent / "stored").glob("*/*.pickle"))
each_sample = pytest.mark.parametrize("path", SAMPLES, ids=lambda p: f"{p.parent.name}-{p.stem}")


def values_in(value):
    """Reads every field, at any depth."""
    if is_dataclass(value):
        return [values_in(getattr(value, field.name)) for field in fields(value)]
    return [values_in(item) for item in value] if isinstance(value, list | tuple) else value


@each_sample
def test_a_pickle_and_its_saved_reply(path):
    events, result, error = stored = pickle.loads(path.read_bytes())
    expected = json.loads(path.with_suffix(".json").read_bytes())
    assert subset(result.to_dict(), expected) == expected

    decoder = make_decoder(path.stem.partition("-")[0])
    assert list(decoder.iter_events(path.with_suffix(".sse").read_bytes())) == events
    assert decoder.close() == result

    again = pickle.loads(pickle.dumps(stored))
    assert values_in(again[:2]) == values_in(stored[:2])
    assert (error is None) == result.ok
    if error:
        assert (type(error), error.result, error.status_code) == (sse.StreamError, result, 200)
        assert (error.headers, error.retry_after, str(again[2])) == ({}, None, str(error))


def test_new_attributes_have_their_defaults():
    _, chat, _ = pickle.loads(next(p for p in SAMPLES if p.stem == "chat").read_bytes())
    assert (chat.headers, chat.message, chat.choices[0].message, chat.usage.raw) == ({},) * 4
    assert (chat.usage.cached_tokens, chat.usage.reasoning_tokens) == (None, None)
    assert (chat.diagnosis.first_output_seconds, chat.diagnosis.total_seconds) == (None, None)


@each_sample
def test_a_new_pickle_names_no_private_module(path):
    pickled = pickle.dumps(pickle.loads(path.read_bytes()))
    names = [text for _, text, _ in pickletools.genops(pickled) if isinstance(text, str)]
    assert {name for name in names if name.startswith("blade_sse")} == {"blade_sse"}


@pytest.mark.parametrize(
    "name",
    [
        *(f"_errors {name}" for name in "APIError AuthenticationError Error LimitError".split()),
        *("_errors TransportError", "_events ServerSentEvent", "_results NodeRun"),
    ],
)
def test_the_other_classes_that_0_1_0_pickled(name):
    module, kind = name.split()
    assert pickle.loads(f"cblade_sse.{module}\n{kind}\n.".encode()) is getattr(sse, kind)
