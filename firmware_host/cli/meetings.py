"""`meetings`."""

import click
from msgspec.structs import asdict

from firmware_host.cli.past import gather, print_csv, print_json
from firmware_host.cli.selection import chosen_form, chosen_times, selection_options
from firmware_host.cli.targets import Targets, on_boards, tell
from firmware_host.meetings import Meeting
from firmware_host.times import iso_text

_DEFAULT_LAST = "7d"
_COLUMNS = (
    *("start", "start_unix_s", "length_s", "people", "least_people", "talk_s", "overlap_s", "unheard_s"),
    *("talkers_talk_s", "talkers_turns", "notes"),
)


@click.command()
@on_boards
@selection_options
def meetings(
    targets: Targets, last: str | None, start: str | None, end: str | None, as_json: bool, as_csv: bool
) -> None:
    """List the meetings, with each person's talk time and turns.

    Unless you choose the time, it covers the last 7 days.
    """
    form = chosen_form(as_json, as_csv)
    pasts = gather(targets, chosen_times(last, start, end) or chosen_times(_DEFAULT_LAST, None, None))
    listed = {name: [found.meeting for found in past.meetings] for name, past in pasts.items()}
    if form == "json":
        print_json(targets, [(name, _fields(meeting)) for name, found in listed.items() for meeting in found])
    elif form == "csv" and listed:
        print_csv(_COLUMNS, [(name, _flat_fields(meeting)) for name, found in listed.items() for meeting in found])
    elif form == "table":
        from firmware_host.views.meetings import meetings_view
        from firmware_host.views.tables import show

        show(*(meetings_view(name, found) for name, found in listed.items() if found))
        for name in (name for name, found in listed.items() if not found):
            tell(f"{name}: there were no meetings in that time.")


def _fields(meeting: Meeting) -> dict[str, object]:
    return {"start": iso_text(meeting.start_unix_s), **asdict(meeting)}


def _flat_fields(meeting: Meeting) -> dict[str, object]:
    return _fields(meeting) | {
        "talkers_talk_s": [talker.talk_s for talker in meeting.talkers],
        "talkers_turns": [talker.turns for talker in meeting.talkers],
    }
