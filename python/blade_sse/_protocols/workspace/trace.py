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
        #: Each node's visits that are under way, by their own id or else a number. Those that
        #: wait come first, and the others follow from the oldest.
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
            if found.node.status == "waiting":
                del self._open[news.node_id][key]
                if key != visit_id:
                    self._passed_over[news.node_id, key] = found
        return self._begin(news, visit_id)

    def update(self, news: Node, visit_id: str | None, is_retry: bool = False) -> Node:
        """Change the visit with this id, or else the likeliest that is under way."""
        if visit_id and (passed_over := self._passed_over.pop((news.node_id, visit_id), None)):
            self._open[news.node_id].setdefault(visit_id, passed_over)
        key = self._find(news, visit_id)
        if key is None:
            return self._begin(news, visit_id, is_retry)
        found = self._open[news.node_id][key]
        visit, found.is_retrying = found.node, is_retry
        visit.status, visit.error, visit.output = news.status, news.error, news.output
        visit.name, visit.type = news.name or visit.name, news.type or visit.type
        self._place(key, found)
        return visit

    def statuses_under_way(self) -> list[str]:
        return [visit.node.status for visits in self._open.values() for visit in visits.values()]

    def _find(self, news: Node, visit_id: str | None) -> str | int | None:
        visits = self._open.get(news.node_id)
        if not visits or (visit_id and visit_id not in visits and news.status == "skipped"):
            return None
        if visit_id in visits:
            return visit_id
        first, last = next(iter(visits)), next(reversed(visits))
        ends_a_wait = visits[first].node.status == "waiting" and news.status != "waiting"
        return first if ends_a_wait else last

    def _begin(self, visit: Node, visit_id: str | None, is_retry: bool = False) -> Node:
        earlier = self.latest.get(visit.node_id, visit)
        visit.name, visit.type = visit.name or earlier.name, visit.type or earlier.type
        self.latest[visit.node_id] = visit
        self.visits.append(visit)
        is_own_id = visit_id not in self._open.setdefault(visit.node_id, OrderedDict())
        key = visit_id if visit_id and is_own_id else len(self.visits)
        self._place(key, _OpenVisit(visit, is_retry))
        return visit

    def _place(self, key: str | int, visit: _OpenVisit) -> None:
        visits, status = self._open[visit.node.node_id], visit.node.status
        if status in ("running", "waiting"):
            visits[key] = visit
            visits.move_to_end(key, last=status == "running")
        else:
            visits.pop(key, None)
