"""Summaries tell what the records do, whether they were kept or are made on the spot."""

import asyncio
import random
import sqlite3
from contextlib import closing

import msgspec
import pytest

from edge_bss.daemon.config.model import HistoryConfig
from edge_bss.daemon.store import summaries
from edge_bss.daemon.store.history import HISTORY_FILE, History
from edge_bss.wire.counts import DaemonRecord
from edge_bss.wire.summaries import Summary
from edge_bss.wire.turns import Floor
from tools.rig.history import overwrite, read_history, write_history
from tools.rig.meetings import conversation, records_of

START = 1e6


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(summaries, "BLOCK_RECORDS", 100)
    monkeypatch.setattr(summaries, "_STEP_BLOCKS", 3)


def talkative(seconds, start_unix_s=START, **options):
    return records_of(conversation(random.Random(0), [1, 2, 3], 5, seconds - 9), seconds, start_unix_s, **options)


def sql(state, statement):
    with closing(sqlite3.connect(state.path / HISTORY_FILE)) as database, database:
        return database.execute(statement).fetchall()


def catch_up(history):
    for _ in range(10):
        asyncio.run(history.summarise_some())


def assert_the_same(history, **query):
    records = msgspec.convert(read_history(history, **query), list[DaemonRecord])
    found = msgspec.convert(read_history(history, summaries=True, **query), list[Summary])
    assert [
        (it.seq + n, it.run_id, it.unix_s + n, it.time_s + n, count, it.people, None if n else it.gap)
        for it in found
        for n, count in enumerate(it.counts)
    ] == [
        (it.seq, it.run_id, it.unix_s, it.time_s, "?" if it.count is None else str(it.count), it.people, it.gap)
        for it in records
    ]
    for run_id in {record.run_id for record in records}:
        told, true = (Floor(t for it in items if it.run_id == run_id for t in it.talkers) for items in (found, records))
        assert told.spans() == true.spans()
    return records


@pytest.mark.parametrize("seed", range(4))
def test_any_selection_across_saves_crashes_and_clock_jumps(state, seed):
    rng, now = random.Random(seed), START
    for _ in range(4):
        history = History(state, HistoryConfig())
        for record in talkative(rng.choice([30, 250, 400]), run_id=history.run_id, deaf=range(20, 24)):
            now += 1 if rng.random() > 0.005 else rng.choice([-300, 500])
            record.seq, record.unix_s = history.sequence.take(), now
            history.add(record, b"")
            if rng.random() < 0.02:
                asyncio.run(history.save())
        assert_the_same(history, since=rng.randrange(history.last_seq))
        records = assert_the_same(history)
        for _ in range(3):
            start = rng.choice(records).unix_s + rng.choice([0, -50.5, 1e4])
            assert_the_same(history, from_unix_s=start, until_unix_s=start + rng.choice([1, 150, 900]))
        assert_the_same(history, last_s=rng.randrange(1, 30))
        if rng.random() < 0.5:
            asyncio.run(history.close())


def test_a_history_without_summaries_gets_them_unasked_and_they_spare_reading_the_records(state):
    write_history(state.path, talkative(1050))
    catch_up(history := History(state, HistoryConfig()))
    whole = read_history(history, summaries=True)
    sql(state, "UPDATE chunks SET data = x'00' WHERE first_seq < 900")
    assert read_history(history, summaries=True) == whole


def test_summaries_expire_with_their_records(state):
    write_history(state.path, talkative(9000))
    catch_up(History(state, HistoryConfig()))
    history = History(state, HistoryConfig(max_mb=0.1))
    history.add(next(talkative(20, first_seq=history.sequence.take())), b"")
    asyncio.run(history.save())
    [(oldest,)] = sql(state, "SELECT min(first_seq) FROM chunks")
    assert oldest > 100
    assert not sql(state, f"SELECT 1 FROM summaries WHERE first_seq < {oldest}")
    assert assert_the_same(history)[0].gap.cause == "expired"


@pytest.mark.parametrize("harm", ["row", "page", "chunk"])
def test_damage_costs_the_summaries_no_more_than_the_records(state, harm):
    write_history(state.path, talkative(1050))
    if harm == "chunk":
        sql(state, "UPDATE chunks SET data = x'00' WHERE first_seq BETWEEN 61 AND 600")
    catch_up(history := History(state, HistoryConfig()))
    if harm == "row":
        sql(state, "UPDATE summaries SET data = iif(first_seq = 200, x'00', 7) WHERE first_seq IN (200, 500)")
    elif harm == "page":
        [(root,)] = sql(state, "SELECT rootpage FROM sqlite_master WHERE name = 'summaries'")
        overwrite(state.path / HISTORY_FILE, (root - 1) * 4096, bytes(4096))
    for _ in range(2):
        assert len(assert_the_same(history)) == (510 if harm == "chunk" else 1050)
        asyncio.run(history.restore_some())


def test_records_that_come_back_from_a_damaged_file_appear_in_the_summaries(state):
    records = list(talkative(600))
    write_history(state.path, iter(records[:120]))
    away = (state.path / HISTORY_FILE).rename(state.path / "away")
    write_history(state.path, iter(records[120:]))
    catch_up(History(state, HistoryConfig()))
    away.rename(state.path / f"{HISTORY_FILE}.damaged-1")
    history = History(state, HistoryConfig())
    for _ in range(2):
        assert len(assert_the_same(history)) == 600
        asyncio.run(history.restore_some())
