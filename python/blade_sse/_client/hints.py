"""The next step that an error suggests."""

import re

_KEY = "Check the API key."
_RESOURCE = "Check the URL, and that the resource is opened to the API and published."
_MODEL = "Check the model's or tool's configuration and the failing node."
_BY_CODE = {"401": _KEY, "403": _RESOURCE, "404": _RESOURCE, "429": "Wait, then try again."}
# The codes of business errors are not published, so their wording has to tell.
_BY_WORDING = {
    "模型|工具|节点|model|tool|node": _MODEL,
    "发布|开放|不可用|不存在|publish|not found|resource": _RESOURCE,
}


def next_step(code: str | int | None, message: str) -> str | None:
    by_wording = (hint for words, hint in _BY_WORDING.items() if re.search(words, message, re.I))
    return _BY_CODE.get(str(code)) or next(by_wording, None)


def after_refusal(
    status: int | None, path: str, code: str | int | None, message: str
) -> str | None:
    if "/v1/v1/" in path and "401" not in (str(code), str(status)):
        return "The path has /v1 twice: take /v1 off the end of the base URL."
    return _BY_CODE.get(str(code)) or _BY_CODE.get(str(status)) or next_step(code, message)
