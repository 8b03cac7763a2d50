"""Let the openai SDK make the request, and decode the bytes here."""

import os

import openai

import blade_sse as sse

client = openai.OpenAI(base_url=os.environ["AI_API_BASE"] + "/v1", api_key=os.environ["AI_API_KEY"])
decoder = sse.ChatDecoder("openai")

with client.chat.completions.with_streaming_response.create(
    model="demo", messages=[{"role": "user", "content": "Hi"}], stream=True
) as response:
    for event in decoder.iter_events(response.iter_bytes()):
        if isinstance(event, sse.TextDelta):
            print(event.text, end="", flush=True)

print(f"\n{decoder.close().status}")
