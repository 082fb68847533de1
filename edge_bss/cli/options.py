"""Options that several commands share."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any, NamedTuple

import click

from edge_bss.audio.layout import ChannelChoice, parse_channels
from edge_bss.audio.profiles import MAX_CHANNELS, load_profile
from edge_bss.cli.console import warn
from edge_bss.dimensions import DEFAULT_WINDOW_S, MAX_RATE_HZ, MAX_WINDOW_S, MIN_RATE_HZ
from edge_bss.errors import EdgeBssError
from edge_bss.wire.thresholds import LIMITS, RULES, SEPARATORS, Rule, Thresholds, parse_assignments

# ALSA's names, and libsndfile's.
RAW_SUBTYPES = {"S16_LE": "PCM_16", "S24_3LE": "PCM_24", "S24_LE": "PCM_24", "S32_LE": "PCM_32", "FLOAT_LE": "FLOAT"}

files_argument = click.argument("files", nargs=-1, required=True, metavar="FILE...")
rule_option = click.option(
    "--rule", type=click.Choice(RULES), help="What decides the count: the learnt rule (default) or the letter's vote."
)
separator_option = click.option(
    "--separator",
    type=click.Choice(SEPARATORS),
    default="room",
    show_default=True,
    help="a4 and a5 are the methods of Joho and Mathis, whose outputs are linear.",
)
window_option = click.option(
    "--window",
    "window_s",
    type=click.IntRange(1, MAX_WINDOW_S),
    default=DEFAULT_WINDOW_S,
    show_default=True,
    metavar="SECONDS",
    help="How far back a count looks.",
)
set_option = click.option(
    "--set",
    "assignments",
    multiple=True,
    metavar="KEY=VALUE",
    help=f"Change a threshold; may be repeated. Keys: {', '.join(Thresholds.__struct_fields__)}.",
)


def channel_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add `--array`, `--mics` and `--reference`, which reach the command as one argument, `choice`."""

    @click.option("--array", metavar="NAME|FILE", help="The array's profile: respeaker-usb, uma-8... or a TOML file.")
    @click.option("--mics", metavar="CHANNELS", help="The microphones, as in 1-4 or 0,2,3. Channels count from 0.")
    @click.option("--reference", metavar="CHANNELS", help="What the loudspeaker plays: one or two channels, or none.")
    @wraps(command)
    def with_choice(*, array: str | None, mics: str | None, reference: str | None, **others: Any) -> None:
        choice = ChannelChoice(
            array=None if array is None else load_profile(array),
            mics=None if mics is None else parse_channels(mics),
            references=None if reference is None else parse_channels(reference),
        )
        command(choice=choice, **others)

    return with_choice


class RawOptions(NamedTuple):
    sample_format: str
    rate: int
    channels: int


def raw_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add `--raw`, `--rate` and `--channels`, which reach the command as one argument, `raw`."""

    @click.option(
        "--raw",
        type=click.Choice(list(RAW_SUBTYPES), case_sensitive=False),
        metavar="FORMAT",
        help=f"The input has no header, as from arecord -t raw. One of {', '.join(RAW_SUBTYPES)}.",
    )
    @click.option("--rate", type=click.IntRange(MIN_RATE_HZ, MAX_RATE_HZ), metavar="HZ", help="Of raw input.")
    @click.option("--channels", type=click.IntRange(1, MAX_CHANNELS), metavar="N", help="Of raw input.")
    @wraps(command)
    def with_raw(*, raw: str | None, rate: int | None, channels: int | None, **others: Any) -> None:
        if raw and rate and channels:
            return command(raw=RawOptions(raw, rate, channels), **others)
        if raw or rate or channels:
            raise EdgeBssError(
                "raw input needs all of --raw, --rate and --channels, as in --raw S16_LE --rate 16000 --channels 6; "
                "input with a header needs none"
            )
        return command(raw=None, **others)

    return with_raw


def thresholds_from(rule: Rule | None, assignments: Iterable[str]) -> Thresholds:
    """The defaults, changed by `--set` and `--rule`. Warns of a threshold that belongs to the other rule."""
    changes = parse_assignments(assignments)
    thresholds = Thresholds().changed(changes | ({"rule": rule} if rule else {}))
    for name, limits in LIMITS.items():
        if name in changes and limits.used_by and limits.used_by[0] in RULES and thresholds.rule not in limits.used_by:
            warn(f"{name} moves the count only with --rule {limits.used_by[0]}")
    return thresholds
