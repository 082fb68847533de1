"""Damage costs only the records that it touched, and a read that fails says so."""

import asyncio
import random
import sqlite3
import stat
import time
from contextlib import closing
from itertools import pairwise

import pytest

from edge_bss.daemon.config.model import HistoryConfig
from edge_bss.daemon.store.history import EVIDENCE_FILE, HISTORY_FILE, History
from edge_bss.wire.counts import DaemonRecord
from edge_bss.wire.refusals import Refusal
from tools.rig.history import gaps, locked, overwrite, read_history, write_history

PAGE = 4096
MINUTES = 320  # Enough for the index to have an interior page.
RECORDS = 60 * MINUTES
START_UNIX_S = round(time.time()) - RECORDS - 0.5
MOST_LOST = 3 * 60  # A leaf holds parts of a few minutes.


def record(seq, rng, run_id="a"):
    votes = [rng.getrandbits(60) for _ in range(7 + seq // 60 % 4)]  # Some minutes overflow their page, and some fit.
    return DaemonRecord(
        time_s=seq, count=1, votes=votes, health="ok", seq=seq, run_id=run_id, unix_s=START_UNIX_S + seq
    )


def records(first, last, run_id="a"):
    rng = random.Random(0)
    return (record(seq, rng, run_id) for seq in range(first, last + 1))


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """A history with free pages, and the offsets of its pages by kind."""
    path = tmp_path_factory.mktemp("whole") / HISTORY_FILE
    write_history(path.parent, records(1, RECORDS + 1200))
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("PRAGMA secure_delete = ON")
        database.execute("DELETE FROM chunks WHERE first_seq > ?", [RECORDS])
    content = path.read_bytes()
    kinds = {2: "index interior", 5: "table interior", 10: "index leaf", 13: "table leaf", 0: "overflow"}
    pages = {
        kind: [at for at in range(PAGE, len(content), PAGE) if content[at] == code] for code, kind in kinds.items()
    }
    return content, pages | {"header and schema": [0], "freelist": [(int.from_bytes(content[32:36]) - 1) * PAGE]}


@pytest.fixture
def path(state, whole):
    (state.path / HISTORY_FILE).write_bytes(whole[0])
    return state.path / HISTORY_FILE


def start(state):
    return History(state, HistoryConfig())


def add(history, count, evidence=b""):
    rng = random.Random(1)
    added = [history.sequence.take() for _ in range(count)]
    for seq in added:
        history.add(record(seq, rng, history.run_id), evidence and evidence + str(seq).encode())
    asyncio.run(history.save())
    return added


def seqs(history, **query):
    """Each hole must be marked, and nothing else."""
    found = read_history(history, limit=5000, **query)
    numbers = [it["seq"] for it in found]
    assert numbers == sorted(set(numbers))
    assert [seq for seq, _ in gaps(found[1:])] == [after for before, after in pairwise(numbers) if after > before + 1]
    return numbers


def restore(history, problems):
    while any("Leave" in message for message in problems.messages()):
        asyncio.run(history.restore_some())


def assert_little_is_lost_and_writing_goes_on(state, problems, history, most_lost=MOST_LOST):
    first = seqs(history, from_unix_s=0)
    assert len(first) >= RECORDS - most_lost
    added = add(history, 300)
    assert not history.unsaved_records
    assert seqs(history) == first + added
    restore(history, problems)
    asyncio.run(history.close())
    for kept in state.damaged_copies(HISTORY_FILE):
        kept.unlink()
    assert seqs(start(state), last_s=1e6) == first + added


@pytest.mark.parametrize(
    "kind",
    ["header and schema", "table interior", "table leaf", "overflow", "index interior", "index leaf", "freelist"],
)
def test_a_zeroed_page_costs_only_its_own_minutes(state, problems, path, whole, kind):
    history, offsets = start(state), whole[1][kind]
    overwrite(path, offsets[len(offsets) // 3], bytes(PAGE))
    most_lost = MOST_LOST if kind in ("table leaf", "overflow") else 0
    assert_little_is_lost_and_writing_goes_on(state, problems, history, most_lost)


@pytest.mark.parametrize(
    ("kind", "offset", "content"),
    [
        ("table interior", 3, b"\0\5"),  # Fewer children, which SQLite does not notice.
        ("index interior", 8, b"\0\0\0\0"),
        ("index leaf", 3, b"\0\1"),
        ("header and schema", 18, b"\xff"),  # The write version.
        ("header and schema", 60, b"\x80"),  # The format's version.
    ],
)
def test_damage_to_what_only_leads_to_the_records_costs_none(state, problems, path, whole, kind, offset, content):
    overwrite(path, whole[1][kind][0] + offset, content)
    assert_little_is_lost_and_writing_goes_on(state, problems, start(state), most_lost=0)


def test_a_file_cut_short_keeps_what_is_left(state, problems, path, whole):
    path.write_bytes(whole[0][: len(whole[0]) // 2 + 100])
    assert_little_is_lost_and_writing_goes_on(state, problems, start(state), most_lost=RECORDS // 2)


def test_any_few_wrong_bytes_cost_little(state, whole):
    rng, (content, pages) = random.Random(0), whole
    for _ in range(12):
        for file in state.path.iterdir():
            file.unlink()
        (path := state.path / HISTORY_FILE).write_bytes(content)
        for offsets in rng.sample(list(pages.values()), 2):  # Headers and cells lie at the ends of pages.
            at = rng.choice(offsets) + rng.choice([rng.randrange(24), rng.randrange(120), rng.randrange(3900, 4092)])
            overwrite(path, at, rng.randbytes(rng.choice([1, 4])))
        history, first = start(state), rng.randrange(1, RECORDS - 3000)
        chosen = seqs(history, from_unix_s=START_UNIX_S + first, until_unix_s=START_UNIX_S + first + 3000)
        assert len(chosen) >= 3000 - MOST_LOST
        added, found = add(history, 1), seqs(history)
        assert (len(found) > RECORDS - MOST_LOST, found[-1:], history.unsaved_records) == (True, added, 0)


@pytest.mark.parametrize("suffix", ["-journal", "-wal", "-shm"])
def test_rubbish_beside_the_file_costs_nothing(state, problems, path, suffix):
    path.with_name(HISTORY_FILE + suffix).write_bytes(random.Random(0).randbytes(20_000))
    assert_little_is_lost_and_writing_goes_on(state, problems, start(state), most_lost=0)


def test_a_loss_at_the_start_of_what_is_asked_for_is_a_gap_too(state, path):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE chunks SET data = x'00' WHERE first_seq IN (1, 601, 661)")
    history = start(state)
    assert gaps(read_history(history, until_unix_s=START_UNIX_S + 800, from_unix_s=START_UNIX_S + 630)) == [
        (721, "lost")
    ]
    assert gaps(read_history(history, last_s=time.time() - START_UNIX_S - 630)) == [(721, "lost")]
    assert gaps(read_history(history)) == [(61, "lost"), (721, "lost")]


def test_files_that_0_1_0_set_aside_come_back_once(state, problems):
    for number, first in enumerate((1, 1201), 1):
        write_history(state.path, records(first, first + 1199))
        overwrite(
            (state.path / HISTORY_FILE).rename(state.path / f"{HISTORY_FILE}.damaged-{number}"), PAGE, bytes(PAGE)
        )
    write_history(state.path, records(2341, 3000))  # It saved its open minute again.
    history, everything = start(state), list(range(1, 3001))
    assert seqs(history) == everything
    restore(history, problems)
    assert seqs(history) == everything
    assert seqs(start(state)) == everything
    assert ["has been copied back. Delete" in message for message in problems.messages()] == [True, True]


def test_a_file_set_aside_never_hides_newer_records_with_its_numbers(state, problems):
    write_history(state.path, records(1, 120, "old"))
    (state.path / HISTORY_FILE).rename(state.path / f"{HISTORY_FILE}.damaged-1")
    write_history(state.path, records(70, 200, "new"))
    history = start(state)
    for _ in range(2):
        assert [it["run_id"] for it in read_history(history, limit=7)] == ["old"] * 60 + ["new"] * 131
        restore(history, problems)


def test_damaged_evidence_costs_only_its_own_seconds(state):
    history, noise = start(state), random.Random(0).randbytes(9000)
    add(history, 100, noise)
    for page in (0, 1, 100):
        overwrite(state.path / EVIDENCE_FILE, page * PAGE, bytes(PAGE))
    add(history, 60, noise)
    found = asyncio.run(start(state).evidence(0, 160))
    assert 155 <= len(found) < 160
    assert all(evidence == noise + str(it.seq).encode() for it, evidence in found)


def test_a_locked_file_is_a_refusal_and_loses_nothing(state, path):
    history = start(state)
    add(history, 60, b"evidence")
    with locked(path), locked(state.path / EVIDENCE_FILE):
        for query in ({}, {"from_unix_s": 0}, {"last_s": 1e6}):
            with pytest.raises(Refusal, match="locked"):
                read_history(history, **query)
        with pytest.raises(Refusal, match="locked"):
            asyncio.run(history.evidence(0, 10**6))
        add(history, 60, b"evidence")
    asyncio.run(history.close())
    history = start(state)
    assert (len(seqs(history)), len(asyncio.run(history.evidence(0, 10**6)))) == (RECORDS + 120, 120)
    assert not state.damaged_copies(HISTORY_FILE)


def test_a_start_under_a_lock_gives_out_no_number_twice(state, path):
    with locked(path):
        history = start(state)
    assert history.last_seq == RECORDS < history.sequence.take()


def test_only_the_owner_can_read_new_files_and_those_of_0_1_0(state, path):
    for old in (path, path.with_name(f"{HISTORY_FILE}-journal"), path.with_name(f"{HISTORY_FILE}.damaged-1")):
        old.touch()
        old.chmod(0o644)
    add(start(state), 60, b"evidence")
    modes = {file.name: stat.S_IMODE(file.stat().st_mode) for file in state.path.iterdir()}
    assert modes[EVIDENCE_FILE] == modes[f"{EVIDENCE_FILE}-journal"] == 0o600
    assert set(modes.values()) == {0o600}
