"""Let a model call tools until it has an answer."""

import json
import os
from collections.abc import Callable
from typing import Any

import blade_sse as sse

DIALECT: Any = os.environ.get("AI_API_DIALECT", "bladex")
MOST_TURNS = 8


def parcel_status(number: int) -> dict[str, Any]:
    return {"number": number, "status": "ready for collection"}


FUNCTIONS: dict[str | None, Callable[..., object]] = {"parcel_status": parcel_status}
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "parcel_status",
            "description": "Look up a parcel by its number.",
            "parameters": {
                "type": "object",
                "properties": {"number": {"type": "integer"}},
                "required": ["number"],
            },
        },
    }
]


def run(call: sse.ToolCall) -> object:
    try:
        return FUNCTIONS[call.name](**call.parse_arguments())
    except (KeyError, TypeError, ValueError) as error:
        # The model can often correct a call once it is told what was wrong.
        return {"error": repr(error)}


def answer(client: sse.Client, question: str) -> str:
    messages: list[dict[str, Any]] = [{"role": "user", "content": question}]
    for _ in range(MOST_TURNS):
        result = client.stream_chat({"model": "demo", "messages": messages, "tools": TOOLS}).read()
        # A token limit raises nothing, but a call that it cut short must not run.
        if not result.ok:
            raise RuntimeError(f"the reply was {result.status}")
        if not result.tool_calls:
            return result.text
        # The message has the calls, and any signatures that the provider wants back.
        messages.append(result.message)
        for call in result.tool_calls:
            output = json.dumps(run(call), ensure_ascii=False)
            messages.append({"role": "tool", "tool_call_id": call.id, "content": output})
    raise RuntimeError(f"there was no answer after {MOST_TURNS} turns")


if __name__ == "__main__":
    with sse.Client(dialect=DIALECT) as client:
        print(answer(client, "Where is parcel 7?"))
