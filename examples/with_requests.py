"""Read raw events with requests, in place of sseclient-py."""

import os

import requests

import blade_sse as sse

url = os.environ["AI_API_BASE"] + "/v1/chat/completions"
headers = {"Authorization": f"Bearer {os.environ['AI_API_KEY']}", "Accept": "text/event-stream"}
body = {"model": "demo", "messages": [{"role": "user", "content": "Hi"}], "stream": True}

with requests.post(url, headers=headers, json=body, stream=True, timeout=600) as response:
    response.raise_for_status()
    # None gives each chunk as it arrives, where a size would wait for that many bytes.
    for event in sse.iter_events(response.iter_content(None)):
        print(event.event, event.data)
