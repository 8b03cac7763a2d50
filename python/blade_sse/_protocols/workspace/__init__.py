"""The workspace protocol: named events from the flow debugger."""

from ..._events import WorkspaceEvent
from ..._framing.checks import MAX_EVENT_SIZE
from ..._results import WorkspaceResult
from ..decoder import Decoder
from ..failures import Mask
from ..output import MAX_OUTPUT_SIZE
from .model import WorkspaceModel
from .schema import schema_for
from .spellings import Spellings

_DEFAULT_SPELLINGS = Spellings()


class WorkspaceDecoder(Decoder[WorkspaceEvent, WorkspaceResult]):
    """Reads one workspace run's stream. `Decoder` describes the other arguments.

    Args:
        spellings: The keys under which the events have their fields.
    """

    def __init__(
        self,
        *,
        spellings: Spellings = _DEFAULT_SPELLINGS,
        frames: bool = False,
        max_event_size: int = MAX_EVENT_SIZE,
        max_output_size: int = MAX_OUTPUT_SIZE,
        mask: Mask = str,
    ) -> None:
        model = WorkspaceModel(spellings, frames, max_event_size, max_output_size, mask)
        super().__init__(model, schema_for(spellings))
