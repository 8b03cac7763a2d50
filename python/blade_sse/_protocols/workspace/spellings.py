"""How workspace events spell their fields.

BladeX does not publish these payloads. The camelCase spellings are guesses; the others are Dify's.
"""

from dataclasses import dataclass, fields, replace

Words = tuple[str, ...]


@dataclass(frozen=True)
class Spellings:
    """The keys for each thing, in order of preference."""

    run_id: Words = ("runId", "workflow_run_id")
    node_id: Words = ("nodeId", "node_id")
    node_name: Words = ("nodeName", "title")
    node_type: Words = ("nodeType", "node_type")
    plan: Words = ("plan", "nodes")
    text: Words = ("text", "content", "answer")
    reasoning: Words = ("reasoning_content", "reasoning")
    #: The keys that say what kind of text a chunk is, and the values that mean reasoning.
    kind: Words = ("type",)
    reasoning_kinds: Words = ("reasoning", "thinking")
    #: A chunk's source is `source`, else its node id, else the first item of `source_path`.
    source: Words = ("source",)
    source_path: Words = ("from_variable_selector",)
    status: Words = ("status", "executed")
    output: Words = ("result", "outputs")
    #: The names of the events that mean waiting for input.
    waiting_events: Words = ("node_interrupt", "human_input_required", "workflow_paused")
    #: The id of one visit to a node, which tells parallel visits apart.
    visit_id: Words = ("id",)

    def extend(self, **more: str | Words | list[str]) -> "Spellings":
        """Return a table that tries the given spellings first: `extend(text="piece")`."""
        known = [field.name for field in fields(self)]
        if unknown := [thing for thing in more if thing not in known]:
            raise TypeError(f"no such spelling as {unknown[0]!r}; choose from {', '.join(known)}")
        first = {k: (words,) if isinstance(words, str) else words for k, words in more.items()}
        return replace(self, **{k: (*words, *getattr(self, k)) for k, words in first.items()})
