"""Count talkers, cancel the loudspeaker and separate voices from a microphone array."""

from importlib import import_module
from typing import TYPE_CHECKING

from edge_bss.errors import EdgeBssError

if TYPE_CHECKING:
    from edge_bss.api import Processor
    from edge_bss.instantaneous import separate_instantaneous, separation_error_db
    from edge_bss.meeting.interface import analyse_meeting
    from edge_bss.meeting.results import Meeting
    from edge_bss.papers.sawada import count_sources
    from edge_bss.runtime.stream.processor import Output
    from edge_bss.wire.records import Record
    from edge_bss.wire.thresholds import Thresholds

__version__ = "0.1.0"
__all__ = [
    "EdgeBssError",
    "Meeting",
    "Output",
    "Processor",
    "Record",
    "Thresholds",
    "analyse_meeting",
    "count_sources",
    "separate_instantaneous",
    "separation_error_db",
]

# Imported on first use, so that the host tool and the supervisor start without NumPy.
_HOMES = {
    "Meeting": "meeting.results",
    "Output": "runtime.stream.processor",
    "Processor": "api",
    "Record": "wire.records",
    "Thresholds": "wire.thresholds",
    "analyse_meeting": "meeting.interface",
    "count_sources": "papers.sawada",
    "separate_instantaneous": "instantaneous",
    "separation_error_db": "instantaneous",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'edge_bss' has no attribute {name!r}")
    return getattr(import_module(f"edge_bss.{_HOMES[name]}"), name)
