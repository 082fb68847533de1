"""The records that a board would make of meetings, from who spoke when."""

import math
from collections import defaultdict

from edge_bss.dimensions import DEFAULT_WINDOW_S, MAX_TALKERS, SECOND_SLOTS
from edge_bss.wire.counts import DaemonRecord
from edge_bss.wire.records import Talker


def conversation(rng, ids, start_s, end_s):
    """`(id, start_s, end_s)` of phrases, in turns that sometimes overlap. Everyone speaks first once."""
    talk, at, waiting, free_at = [], start_s, list(ids), dict.fromkeys(ids, 0)
    while at < end_s:
        who = waiting.pop(0) if waiting else rng.choice(ids)
        for _ in range(rng.randint(1, 4)):
            start = max(round(at * SECOND_SLOTS) / SECOND_SLOTS, free_at[who])
            free_at[who] = end = min(start + rng.randint(8, 64) / SECOND_SLOTS, end_s)
            talk += [(who, start, end)] * (start < end)
            at = end + rng.uniform(0.2, 0.8)
        at += rng.uniform(-1.2, 0.6)
    return talk


def records_of(talk, seconds, start_unix_s, *, first_seq=1, run_id="a", gap_s=300, deaf=()):
    """One run, whose clock is 0 at `start_unix_s`. The records whose `time_s` is in `deaf` are null."""
    said = defaultdict(lambda: defaultdict(list))
    for who, start, end in talk:
        for second in range(math.floor(start), math.ceil(end)):
            said[second + 1][who].append((round(max(start, second), 3), round(min(end, second + 1), 3)))
    heard_at, last_talk_s = {}, 0
    for time_s in range(1, seconds + 1):
        spans = {} if time_s in deaf else said.pop(time_s, {})
        if time_s - last_talk_s > gap_s:
            heard_at.clear()
        if spans:
            heard_at |= dict.fromkeys(spans, last_talk_s := time_s)
        count = min(sum(time_s - at < DEFAULT_WINDOW_S for at in heard_at.values()), MAX_TALKERS)
        yield DaemonRecord(
            time_s=float(time_s),
            count=None if time_s in deaf else count,
            votes=[],
            health="absent" if time_s in deaf else "ok",
            talkers=[Talker(who % MAX_TALKERS, id=who, spans_s=own) for who, own in spans.items()],
            people=None if time_s in deaf else len(heard_at),
            seq=first_seq + time_s - 1,
            run_id=run_id,
            unix_s=round(start_unix_s + time_s, 3),
        )
