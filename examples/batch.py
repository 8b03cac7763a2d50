"""Ask many questions at once, with a progress bar, and count how they ended."""

import asyncio
from collections import Counter

from rich.progress import track

import blade_sse as sse

QUESTIONS = [f"Summarise ticket {number}." for number in range(200)]


async def ask(client: sse.AsyncClient, slots: asyncio.Semaphore, question: str) -> str:
    body = {"model": "demo", "messages": [{"role": "user", "content": question}], "stream": True}
    async with slots:
        try:
            result = await client.chat(body, check=False)
        except sse.Error as error:
            return type(error).__name__
    return result.status.value


async def main() -> None:
    slots = asyncio.Semaphore(50)
    async with sse.AsyncClient() as client:
        calls = asyncio.as_completed([ask(client, slots, question) for question in QUESTIONS])
        outcomes = Counter([await call for call in track(calls, "Asking", total=len(QUESTIONS))])
    print(dict(outcomes))


asyncio.run(main())
