"""Give the openai SDK our transport, and decode its bytes here to learn how the stream ended."""

import os

import httpx2
import openai

import blade_sse as sse

client = openai.OpenAI(
    base_url=os.environ["AI_API_BASE"] + "/v1",
    api_key=os.environ["AI_API_KEY"],
    http_client=httpx2.Client(transport=sse.Transport(), timeout=600),
)
decoder = sse.ChatDecoder("openai")

with (
    client,
    client.chat.completions.with_streaming_response.create(
        model="demo", messages=[{"role": "user", "content": "Hi"}], stream=True
    ) as response,
):
    try:
        for event in decoder.iter_events(response.iter_bytes()):
            if isinstance(event, sse.TextDelta):
                print(event.text, end="", flush=True)
    except httpx2.TransportError as error:
        decoder.close(broken=type(error).__name__)

print(f"\n{decoder.close().status}")
