"""The model-labelled cases, and the recorded streams, however they are cut."""

import json
import pickle
from pathlib import Path

import pytest

import blade_sse as sse
from tests.support import (
    CORPUS,
    corpus_cases,
    cut_at,
    everything_in,
    make_decoder,
    subset,
    ways_to_cut,
)

WRITTEN = [
    case
    for path in sorted((Path(__file__).parent.parent / "cases").glob("*.json"))
    for case in json.loads(path.read_bytes())
]


@pytest.mark.parametrize("case", WRITTEN + corpus_cases("expected.json"), ids=lambda c: c["name"])
def test_case(case):
    body = case["body"].encode() if "body" in case else (CORPUS / case["file"]).read_bytes()
    whole = make_decoder(case["protocol"])
    events, result = list(whole.iter_events([body])), whole.close()
    assert subset(json.loads(json.dumps(result.to_dict())), case["expect"]) == case["expect"]
    assert case.get("error_has", "") in (result.error.message if result.error else "")
    if "message" in case:
        assert subset(result.message, case["message"]) == case["message"]
    assert result.ok == (result.status == "completed")
    assert pickle.loads(pickle.dumps((events, result))) == (events, result)
    if case["protocol"] != "flow":
        texts = [e.text for e in events if isinstance(e, sse.TextDelta) and e.choice == 0]
        assert "".join(texts) == result.text

    for chunks in ways_to_cut(body):
        decoder = make_decoder(case["protocol"])
        assert list(decoder.iter_events(chunks)) == events
        assert everything_in(decoder.close()) == everything_in(result)
        assert everything_in(make_decoder(case["protocol"]).read(chunks)) == everything_in(result)


@pytest.mark.parametrize("case", WRITTEN, ids=lambda case: case["name"])
def test_every_single_cut(case):
    body = case["body"].encode()
    expected = everything_in(make_decoder(case["protocol"]).read(body))
    for place in range(len(body)):
        assert everything_in(make_decoder(case["protocol"]).read(cut_at(body, [place]))) == expected
