"""The node visits of a workspace run."""

from collections import OrderedDict
from dataclasses import dataclass

from ..._results import Node


@dataclass(slots=True)
class _OpenVisit:
    node: Node
    is_retrying: bool = False


class Trace:
    def __init__(self) -> None:
        self.visits: list[Node] = []
        self.latest: dict[str, Node] = {}
        #: Each node's visits that are under way, oldest first, by their own id or else a number.
        self._open: dict[str, OrderedDict[str | int, _OpenVisit]] = {}
        #: Visits whose wait was ended by the start of another. Their own id can still find them.
        self._passed_over: dict[tuple[str, object], _OpenVisit] = {}

    def plan(self, node: Node) -> None:
        self.latest.setdefault(node.node_id, node)

    def start(self, news: Node, visit_id: str | None) -> Node:
        """Begin a visit. This ends the node's wait, and continues a visit that is being retried."""
        key = self._find(news, visit_id)
        if key is not None:
            found = self._open[news.node_id][key]
            if found.is_retrying and (visit_id is None or key == visit_id):
                return self.update(news, visit_id)
            if visit_id is None and found.node.status != "waiting":
                key, found = next(iter(self._open[news.node_id].items()))
            if found.node.status == "waiting":
                del self._open[news.node_id][key]
                if key != visit_id:
                    self._passed_over[news.node_id, key] = found
        return self._begin(news, visit_id)

    def update(self, news: Node, visit_id: str | None, is_retry: bool = False) -> Node:
        """Change the visit with this id, or else the node's latest that is under way."""
        if visit_id and (passed_over := self._passed_over.pop((news.node_id, visit_id), None)):
            self._open[news.node_id].setdefault(visit_id, passed_over)
        key = self._find(news, visit_id)
        if key is None:
            return self._begin(news, visit_id, is_retry)
        found = self._open[news.node_id][key]
        visit, found.is_retrying = found.node, is_retry
        visit.status, visit.error, visit.output = news.status, news.error, news.output
        visit.name, visit.type = news.name or visit.name, news.type or visit.type
        if not _is_under_way(visit):
            del self._open[news.node_id][key]
        return visit

    def statuses_under_way(self) -> list[str]:
        return [visit.node.status for visits in self._open.values() for visit in visits.values()]

    def _find(self, news: Node, visit_id: str | None) -> str | int | None:
        visits = self._open.get(news.node_id)
        if not visits:
            return None
        if visit_id in visits:
            return visit_id
        latest = next(reversed(visits))
        status = visits[latest].node.status
        if visit_id and (status, news.status) == ("running", "skipped"):
            return None
        # A second wait is that of another visit, if there is one.
        if status == news.status == "waiting":
            visits.move_to_end(latest, last=False)
        return next(reversed(visits))

    def _begin(self, visit: Node, visit_id: str | None, is_retry: bool = False) -> Node:
        earlier = self.latest.get(visit.node_id, visit)
        visit.name, visit.type = visit.name or earlier.name, visit.type or earlier.type
        self.latest[visit.node_id] = visit
        self.visits.append(visit)
        if _is_under_way(visit):
            visits = self._open.setdefault(visit.node_id, OrderedDict())
            is_own_id = visit_id is not None and visit_id not in visits
            visits[visit_id if visit_id and is_own_id else len(self.visits)] = _OpenVisit(
                visit, is_retry
            )
        return visit


def _is_under_way(visit: Node) -> bool:
    return visit.status in ("running", "waiting")
