"""A chat of several turns, with one question on each line of stdin.

It sends the whole history each time, which any server accepts. BladeX also gives a conversation an
id, in `result.conversation_id`, but does not publish the request field that takes it back.
"""

import os
import sys
from typing import Any

import blade_sse as sse

DIALECT: Any = os.environ.get("AI_API_DIALECT", "bladex")

messages: list[dict[str, Any]] = []
with sse.Client(dialect=DIALECT) as client:
    for line in filter(str.strip, sys.stdin):
        question = {"role": "user", "content": line.strip()}
        try:
            with client.stream_chat({"model": "demo", "messages": [*messages, question]}) as stream:
                for text in stream.iter_text():
                    print(text, end="", flush=True)
        except sse.Error as error:
            # Half an answer stays out of the history, so the question can be asked again.
            print(f"\n[{error}]")
        else:
            messages += [question, stream.result.message]
            print()
