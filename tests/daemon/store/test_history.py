"""The stored records, on real files but without a daemon."""

import asyncio
import random
import sqlite3
import time
from contextlib import closing

import msgspec
import pytest

from edge_bss.daemon.config.model import HistoryConfig
from edge_bss.daemon.store.archive import Archive
from edge_bss.daemon.store.chunks import Line, chunk_of
from edge_bss.daemon.store.history import HISTORY_FILE, MAX_UNSAVED_RECORDS, History
from edge_bss.wire.counts import DaemonRecord
from tools.rig.history import gaps, read_history


def add(history, unix_s=0.0, evidence=b"", votes=()):
    seq = history.sequence.take()
    fields = {"time_s": 0, "count": 1, "votes": list(votes), "health": "ok", "run_id": history.run_id}
    history.add(DaemonRecord(**fields, seq=seq, unix_s=unix_s), evidence)
    return seq, unix_s


def filled(state, records, **config):
    history, rng = History(state, HistoryConfig(**config)), random.Random(0)
    for _ in range(records):
        add(history, votes=[rng.getrandbits(60) for _ in range(10)])
    asyncio.run(history.save())
    return history


@pytest.mark.parametrize("seed", range(4))
def test_pages_hold_exactly_what_was_asked_for_across_saves_restarts_and_clock_jumps(state, seed):
    rng, history, added, now = random.Random(seed), History(state, HistoryConfig()), [], 1e6
    for _ in range(12):
        now += rng.choice([0, 0, -300, 500])
        added += [add(history, now := now + 1) for _ in range(rng.choice([1, 7, 60, 130]))]
        if rng.random() < 0.3:
            asyncio.run(history.close())
            history = History(state, HistoryConfig())
        elif rng.random() < 0.7:
            asyncio.run(history.save())
        since, limit = rng.randrange(len(added) + 2), rng.choice([7, 60, 61, 1000])
        records = read_history(history, since=since, limit=limit)
        assert [record["seq"] for record in records] == [seq for seq, _ in added if seq > since]
        start = rng.choice(added)[1] + rng.choice([0, -50, 1e4])
        timed = read_history(history, from_unix_s=start, until_unix_s=start + 150, limit=limit)
        assert [record["seq"] for record in timed] == [seq for seq, at in added if start <= at < start + 150]
        assert not gaps(records + timed)


def test_the_last_seconds_reach_into_earlier_runs(state):
    history = History(state, HistoryConfig())
    for age_s in (9000, 5000, 1000, 900):
        add(history, time.time() - age_s)
    asyncio.run(history.close())
    history = History(state, HistoryConfig())
    add(history, time.time())
    assert [record["seq"] for record in read_history(history, last_s=3600)] == [3, 4, 5]


def test_the_oldest_records_make_room_and_leave_a_gap(state):
    records = read_history(filled(state, 3000, max_mb=0.1))
    assert 300 < len(records) < 1500
    assert gaps(records) == [(records[0]["seq"], "expired")]
    assert records[-1]["seq"] == 3000


def test_a_damaged_chunk_is_a_gap_and_a_problem(state, problems):
    history = filled(state, 600)
    with closing(sqlite3.connect(state.path / HISTORY_FILE)) as database, database:
        database.execute("UPDATE chunks SET data = x'00' WHERE first_seq BETWEEN 61 AND 301")
    records = read_history(history, limit=10)
    assert (len(records), gaps(records)) == (300, [(361, "lost")])
    assert "damaged" in problems.messages()[0]


@pytest.mark.parametrize("seed", range(3))
def test_any_damage_to_the_file_leaves_a_history_that_works(state, seed):
    asyncio.run(filled(state, 400).close())
    rng, whole = random.Random(seed), (state.path / HISTORY_FILE).read_bytes()
    for _ in range(15):
        damaged = bytearray(whole)
        for page in rng.sample(range(0, len(whole), 4096), 3):  # Headers and cells lie at the ends of pages.
            damaged[page + rng.choice([rng.randrange(120), rng.randrange(3900, 4096)])] = rng.randrange(256)
        (state.path / HISTORY_FILE).write_bytes(damaged[: rng.choice([None, None, None, 0, 9000])])
        history = filled(state, 1)
        assert read_history(history, from_unix_s=0)[-1]["seq"] == read_history(history)[-1]["seq"] == history.last_seq


def test_records_that_cannot_be_saved_are_held_only_up_to_a_limit(state):
    history = filled(state, 60)
    for _ in range(MAX_UNSAVED_RECORDS + 1):
        add(history)
    assert history.unsaved_records <= MAX_UNSAVED_RECORDS
    assert gaps(read_history(history)) == [(121, "lost")]


def test_a_follower_is_told_when_the_numbers_begin_again(state):
    history = filled(state, 5)
    assert gaps(records := read_history(history, since=500, run_id="an earlier run")) == [(1, "reset")]
    assert len(records) == 5
    assert read_history(history, since=500) == []


def test_a_follower_is_told_of_a_reset_rather_than_of_what_has_expired_since(state):
    records = read_history(filled(state, 3000, max_mb=0.1), since=500, run_id="an earlier run")
    assert gaps(records) == [(records[0]["seq"], "reset")]


def test_numbers_are_not_reused_after_a_crash_even_if_their_file_is_lost(state):
    served, _ = add(filled(state, 5))
    (state.path / "sequence.json").write_text("{")
    assert History(state, HistoryConfig()).sequence.take() > served


def test_fields_of_other_releases_pass_through(state):
    line = b'{"seq":1,"run_id":"a","unix_s":5,"time_s":3,"count":0,"votes":[],"health":"ok","novel":[1]}'
    Archive(state, HISTORY_FILE, 1e6).save([chunk_of([Line(1, 5, line)])])
    (record,) = read_history(History(state, HistoryConfig()), from_unix_s=0)
    assert record["novel"] == [1]
    assert msgspec.convert(record, DaemonRecord).seq == 1


def test_a_history_in_a_later_format_is_left_alone(state, problems):
    with closing(sqlite3.connect(state.path / HISTORY_FILE)) as database:
        database.execute("PRAGMA user_version = 2")
    before = (state.path / HISTORY_FILE).read_bytes()
    assert len(read_history(filled(state, 5))) == 5
    assert (state.path / HISTORY_FILE).read_bytes() == before
    assert "later release" in problems.messages()[0]


def test_evidence_comes_from_the_card_and_from_memory(state):
    history = History(state, HistoryConfig())
    for number in range(1, 71):
        add(history, evidence=b"\n" * number)
        if number == 60:
            asyncio.run(history.save())
    found = asyncio.run(history.evidence(since=55, until_seq=65))
    assert [(record.seq, len(evidence)) for record, evidence in found] == [(seq, seq) for seq in range(56, 66)]
