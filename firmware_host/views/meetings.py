"""Meetings as text: a few lines for each, and one for each talker."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from firmware_host.meetings import Meeting, Note
from firmware_host.text import for_terminal, share_text, size_text
from firmware_host.times import duration_text, local_text

_BAR_CELLS = 20
_NOTES: dict[Note, str] = {
    "began_earlier": "It began before the records of the chosen time; this is the rest.",
    "restarted": "The daemon restarted in it, and did not know the people again.",
    "cut_off": "It may go on after the chosen time.",
    "interrupted": "The board stopped listening before it was sure of the end.",
    "in_progress": "In progress.",
}


def meetings_view(board: str, meetings: Sequence[Meeting]) -> Text:
    """Plain lines, since a month's tables would take seconds to lay out."""
    view = Text.assemble((for_terminal(board), "bold"))
    for meeting in meetings:
        people = f"{size_text(meeting)} {'person' if meeting.people == 1 else 'people'}"
        view.append(f"\n\n{local_text(meeting.start_unix_s)}  {duration_text(meeting.length_s)}  {people}", "bold")
        view.append("".join(f"\n  {line}" for line in _lines(meeting)))
    return view


def _lines(meeting: Meeting) -> Iterator[str]:
    unheard = f", not heard for {duration_text(meeting.unheard_s)}" if meeting.unheard_s else ""
    yield f"talk {duration_text(meeting.talk_s)}, overlap {duration_text(meeting.overlap_s)}{unheard}"
    yield from (_NOTES[note] for note in meeting.notes)
    whole_s, run_id = sum(talker.talk_s for talker in meeting.talkers), meeting.talkers[0].run_id
    for talker in meeting.talkers:
        if talker.run_id != run_id:
            run_id = talker.run_id
            yield "after a restart:"
        share = talker.talk_s / whole_s
        turns = f"{talker.turns:4} turn{'s' if talker.turns != 1 else ' '}"
        bar = "█" * round(_BAR_CELLS * share)
        yield f"talker {talker.id:<5}{duration_text(talker.talk_s):>8}{turns}{share_text(share):>6} {bar}".rstrip()
