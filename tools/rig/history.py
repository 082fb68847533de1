"""A past for a daemon, and harm to the files that hold it."""

import asyncio
import json
import sqlite3
from contextlib import closing, contextmanager

import msgspec

from edge_bss.daemon.store.chunks import Line, chunk_of, pack
from edge_bss.daemon.store.database import ChunkDatabase
from edge_bss.daemon.store.history import CHUNK_RECORDS, HISTORY_FILE
from edge_bss.daemon.store.pages import CountsQuery, Selection
from edge_bss.wire.counts import DaemonRecord

# Two hours and ten minutes whose shares are round numbers.
PAST_START_UNIX_S = 1_700_002_800  # 2023-11-14 23:00 UTC.
PAST_COUNTS = [0] * 1800 + [1] * 900 + [2] * 540 + [None] * 360 + [1] * 3600 + [3] * 600


def past_records():
    for n, count in enumerate(PAST_COUNTS):
        yield DaemonRecord(
            time_s=n, count=count, votes=[], health="ok", seq=n + 1, run_id="a", unix_s=PAST_START_UNIX_S + n
        )


def write_history(state_dir, records):
    """Give a daemon that has yet to start a past, from an iterator of `DaemonRecord`s."""
    state_dir.mkdir(parents=True, exist_ok=True)
    lines = (Line(record.seq, record.unix_s, msgspec.json.encode(record)) for record in records)
    batches = iter(lambda: [line for _, line in zip(range(CHUNK_RECORDS), lines, strict=False)], [])
    ChunkDatabase(state_dir / HISTORY_FILE, 1e12).save(pack(chunk_of(batch)) for batch in batches)


def read_history(history, summaries=False, **query):
    """All the records, or their summaries, that match in a `History`, through every page."""

    async def pages():
        records = []
        while True:
            page = await (history.summary_page(Selection(**query)) if summaries else history.page(CountsQuery(**query)))
            records += json.loads(msgspec.json.encode(page.records))
            if not page.more:
                return records
            query.update(since=page.next_since, run_id=page.run_id, last_s=None)

    return asyncio.run(pages())


def gaps(records):
    return [(record["seq"], record["gap"]["cause"]) for record in records if "gap" in record]


def overwrite(path, offset, content):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(content)


@contextmanager
def locked(path):
    """As by somebody's open transaction in the `sqlite3` shell."""
    with closing(sqlite3.connect(path, timeout=60, check_same_thread=False)) as database:
        database.execute("BEGIN EXCLUSIVE")
        yield database
