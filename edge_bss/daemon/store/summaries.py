"""The summaries of each hour's worth of records: made once from the chunks, and then kept beside them."""

import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress

import msgspec

from edge_bss.daemon.store.archive import Archive
from edge_bss.daemon.store.chunks import lines_of
from edge_bss.wire.summaries import Brief, Summary, summarise

BLOCK_RECORDS = 3600  # A block begins at a multiple of this `seq`.
STEP_S = 0.5  # Other requests and new records wait for each step.
_STEP_BLOCKS = 48
_CHUNKS_AT_ONCE = 62

_read_brief = msgspec.json.Decoder(Brief).decode
_read_block = msgspec.json.Decoder(list[Summary]).decode


def summaries_of(lines: Iterable[tuple[int, bytes]]) -> list[Summary]:
    return list(summarise(_read_brief(json) for _, json in lines))


class Summaries:
    """What is not kept, or is damaged, is made again. For the archive's thread."""

    def __init__(self, records: Archive) -> None:
        self._records = records
        self._caught_up_seq = 0

    def step(self, since: int, until_seq: int, saved_seq: int) -> tuple[list[Summary], int]:
        """Some blocks, from the one that holds the record after `since`, and the `seq` up to which they tell all."""
        deadline = time.monotonic() + STEP_S
        start = _block_start(since + 1)
        kept = dict(_unpack(self._records.read_summaries(start, _STEP_BLOCKS)))
        found: list[Summary] = []
        made: list[tuple[int, bytes]] = []
        for _ in range(_STEP_BLOCKS):
            end = start + BLOCK_RECORDS
            if start in kept:
                found += kept[start]
            elif block := summaries_of(self._lines(start, end)):
                found += block
                if end - 1 <= saved_seq:
                    made.append((block[0].seq, zlib.compress(msgspec.json.encode(block))))
            else:  # Expired or lost, and perhaps for months.
                following = self._records.read(end - 1, 1)
                end = max(end, _block_start(following[0].first_seq) if following else until_seq + 1)
            start = end
            if start > until_seq or time.monotonic() > deadline:
                break
        if made:
            self._records.save_summaries(made)
        return found, min(start - 1, until_seq)

    def catch_up(self, saved_seq: int) -> None:
        """Take a step through the blocks that are whole, so that no request has to."""
        whole_until = _block_start(saved_seq + 1) - 1
        if self._caught_up_seq < whole_until:
            _, self._caught_up_seq = self.step(self._caught_up_seq, whole_until, saved_seq)

    def _lines(self, start: int, end: int) -> Iterator[tuple[int, bytes]]:
        since = max(start - 1, 0)
        while since < end - 1 and (chunks := self._records.read(since, _CHUNKS_AT_ONCE)):
            yield from (line for line in lines_of(chunks) if since < line[0] < end)
            since = chunks[-1].last_seq


def _block_start(seq: int) -> int:
    return seq - seq % BLOCK_RECORDS


def _unpack(blobs: Iterable[bytes]) -> Iterator[tuple[int, list[Summary]]]:
    """zlib's checksum covers a block, and the block says where it belongs."""
    for blob in blobs:
        with suppress(zlib.error, ValueError, TypeError, IndexError):
            block = _read_block(zlib.decompress(blob))
            yield _block_start(block[0].seq), block
