"""Run a file of chat requests: `python examples/batch.py requests.jsonl results.jsonl`.

Each input line is `{"id": ..., "body": {...}}`. Run it again to resume: it skips the requests that
already have an answer, and sends the others again. The last line for an id is the one that counts.
"""

import asyncio
import json
import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

import blade_sse as sse

DIALECT: Any = os.environ.get("AI_API_DIALECT", "bladex")
CALLS_AT_ONCE = 50
#: Sending these again would give the same end, and be billed again.
ANSWERED = ("completed", "truncated", "filtered")

Job = dict[str, Any]


def read_jobs(path: Path) -> dict[str, Job]:
    jobs: dict[str, Job] = {}
    for number, line in enumerate(path.read_bytes().splitlines(), 1):
        try:
            if line.strip():
                job = json.loads(line)
                if str(job["id"]) in jobs:
                    raise ValueError("its id is used twice")
                jobs[str(job["id"])] = {"id": job["id"], "body": dict(job["body"])}
        except (ValueError, KeyError, TypeError) as error:
            sys.exit(f"{path}, line {number}, is not an object with an id and a body: {error}")
    return jobs


def answered_ids(path: Path) -> Iterator[str]:
    for line in path.read_bytes().splitlines():
        # A run that was killed may have left half a line.
        with suppress(ValueError):
            if (record := json.loads(line))["status"] in ANSWERED:
                yield str(record["id"])


async def work(
    client: sse.AsyncClient, jobs: Iterator[Job], out: TextIO, tally: Counter[str]
) -> None:
    for job in jobs:
        try:
            result = await client.stream_chat(job["body"], check=False).read()
            record = {"status": result.status.value, "result": result.to_dict()}
        except sse.AuthenticationError:
            raise
        except (sse.Error, ValueError) as error:
            record = {"status": "error", "error": str(error)}
        print(json.dumps({"id": job["id"], **record}), file=out, flush=True)
        tally[str(record["status"])] += 1


async def main(requests: Path, results: Path) -> None:
    jobs = read_jobs(requests)
    tally: Counter[str] = Counter()
    with results.open("a", encoding="utf-8") as out:
        if results.read_bytes()[-1:] not in (b"", b"\n"):
            print(file=out, flush=True)
        done = set(answered_ids(results))
        todo = (job for job_id, job in jobs.items() if job_id not in done)
        # The client retries a 429 or a 503, after the pause that the server asks for.
        async with sse.AsyncClient(dialect=DIALECT, max_retries=8) as client:
            await asyncio.gather(*(work(client, todo, out, tally) for _ in range(CALLS_AT_ONCE)))
    print(dict(tally))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    asyncio.run(main(Path(sys.argv[1]), Path(sys.argv[2])))
