"""The node visits of a workspace run."""

from .._results import Node


class Trace:
    def __init__(self) -> None:
        self.visits: list[Node] = []
        self.latest: dict[str, Node] = {}
        # A node in a parallel loop can have several visits under way.
        self._unfinished: dict[str, list[Node]] = {}

    def plan(self, node: Node) -> None:
        self.latest.setdefault(node.node_id, node)

    def record(self, news: Node, *, starts: bool) -> Node:
        """Start a visit, or update the node's latest unfinished one. Return the visit."""
        unfinished = self._unfinished.pop(news.node_id, [])
        if starts and unfinished and unfinished[-1].status == "waiting":
            unfinished.pop()
        earlier = self.latest.get(news.node_id, news)
        if starts or not unfinished:
            visit = self.latest[news.node_id] = news
            self.visits.append(visit)
        else:
            visit = unfinished.pop()
            visit.status, visit.error, visit.output = news.status, news.error, news.output
        visit.name, visit.type = news.name or earlier.name, news.type or earlier.type
        if visit.status in ("running", "waiting"):
            unfinished.append(visit)
        if unfinished:
            self._unfinished[news.node_id] = unfinished
        return visit

    def is_waiting(self) -> bool:
        return any(v.status == "waiting" for visits in self._unfinished.values() for v in visits)
