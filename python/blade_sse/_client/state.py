"""The states of a call, and every move between them.

1. A request goes out only on a move to SENDING, so it is sent again only after a rest.
2. The first of ENDED, BROKEN and STOPPED stands, and each leads only to FINISHED.
3. A move that the table lacks is ignored, so a late stop or a late fault changes nothing.
"""

import threading
from enum import Enum, auto


class State(Enum):
    NEW = auto()
    #: Connecting, sending, or waiting for the reply's head.
    SENDING = auto()
    #: Waiting to send again.
    RESTING = auto()
    READING = auto()
    #: A deadline has passed, and only what has already arrived is still read.
    DRAINING = auto()
    #: No more of the body is due or wanted.
    ENDED = auto()
    #: The connection broke, or a deadline passed.
    BROKEN = auto()
    #: The caller stopped it.
    STOPPED = auto()
    #: The result or the failure is settled.
    FINISHED = auto()


NEW, SENDING, RESTING, READING, DRAINING, ENDED, BROKEN, STOPPED, FINISHED = State

#: The states from which each state can be reached.
_SOURCES = {
    SENDING: (NEW, RESTING),
    RESTING: (SENDING,),
    READING: (SENDING, DRAINING),
    DRAINING: (READING,),
    ENDED: (READING, DRAINING),
    BROKEN: (SENDING, READING, DRAINING),
    STOPPED: (NEW, SENDING, RESTING, READING, DRAINING),
    FINISHED: (ENDED, BROKEN, STOPPED),
}

BODY_STATES = (READING, DRAINING)
HALTED_STATES = _SOURCES[FINISHED]


class StateMachine:
    __slots__ = ("_state_lock", "state")

    def __init__(self) -> None:
        self.state = NEW
        # Another thread may stop the call, and so may a signal handler on this one.
        self._state_lock = threading.RLock()

    def renew_lock(self) -> None:
        """After a fork, the lock may be held by a thread that no longer exists."""
        self._state_lock = threading.RLock()

    def move(self, target: State) -> bool:
        """Move to `target` if the table allows it, and return whether it did."""
        sources = _SOURCES[target]
        with self._state_lock:
            if self.state not in sources:
                return False
            self.state = target
        return True
