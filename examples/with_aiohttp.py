"""Decode a chat that your own aiohttp session fetches."""

import asyncio
import os

import aiohttp

import blade_sse as sse


async def main() -> None:
    url = os.environ["AI_API_BASE"] + "/v1/chat/completions"
    headers = {"Authorization": f"Bearer {os.environ['AI_API_KEY']}", "Accept": "text/event-stream"}
    body = {"model": "demo", "messages": [{"role": "user", "content": "Hi"}], "stream": True}
    decoder = sse.ChatDecoder()
    async with aiohttp.ClientSession() as session:
        async with session.post(url, headers=headers, json=body, raise_for_status=True) as response:
            try:
                async for event in decoder.aiter_events(response.content.iter_any()):
                    if isinstance(event, sse.TextDelta):
                        print(event.text, end="", flush=True)
            except aiohttp.ClientError as error:
                # aiohttp drops what it had buffered when a connection breaks. AsyncClient does not.
                decoder.close(broken=type(error).__name__)
        print(f"\n{decoder.close().status}")


asyncio.run(main())
