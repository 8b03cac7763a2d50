"""Chat streams of seeded random shapes, to find any that the decoder is slow on."""

import random
from collections.abc import Callable
from typing import Any

from .workloads import Json, Workload, chat, mixed_token

_PLACES: dict[str, Callable[[Json], Json]] = {
    "top": lambda sent: sent,
    "choice": lambda sent: sent["choices"][0],
    "delta": lambda sent: sent["choices"][0]["delta"],
    "result": lambda sent: sent.setdefault("result", {"done": False}),
    "extra": lambda sent: sent.setdefault("extra", {}),
    "usage": lambda sent: sent.setdefault("usage", {"total_tokens": 1}),
}
_VALUES: dict[str, Callable[[int, random.Random], Any]] = {
    "constant": lambda number, rng: "same",
    "counter": lambda number, rng: number,
    "float": lambda number, rng: -rng.random(),
    "word": lambda number, rng: mixed_token(rng),
    "long string": lambda number, rng: "x" * rng.randrange(70, 200),
    "object": lambda number, rng: {"at": number, "text": mixed_token(rng)},
    "list": lambda number, rng: [{"n": n} for n in range(rng.randint(1, 3))],
    "any type": lambda number, rng: rng.choice([None, number, "a", [number], {"a": number}]),
}
_KEYS: dict[str, Callable[[int, random.Random], str | None]] = {
    "always": lambda number, rng: "",
    "at random": lambda number, rng: "" if rng.random() < 0.5 else None,
    "seldom": lambda number, rng: "" if number % 50 == 0 else None,
    "under changing keys": lambda number, rng: str(number % 100),
}


def random_shape(seed: int) -> tuple[str, Workload]:
    """A stream of 500 events with one to three further fields, and its description."""
    rng = random.Random(seed)
    traits = [
        [rng.choice(list(each)) for each in (_VALUES, _PLACES, _KEYS)]
        for _ in range(rng.randint(1, 3))
    ]

    def vary(sent: Json, number: int, rng: random.Random) -> None:
        for position, (value, place, key) in enumerate(traits):
            if (suffix := _KEYS[key](number, rng)) is not None:
                _PLACES[place](sent)[f"x{position}{suffix}"] = _VALUES[value](number, rng)

    described = "; ".join(f"{value} in {place}, {key}" for value, place, key in traits)
    return described, chat(count=500, vary=vary)
