"""The streaming processor, as a Python program meets it."""

import weakref
from concurrent.futures import Executor, Future
from functools import cache

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

import edge_bss
from tools.scenes import RATE, compose, sdr_db, throughout
from tools.streams import joined, process


@cache
def clip(rate=RATE):
    audio = compose(throughout(2, 4.3), echo_db=3).audio
    return soxr.resample(audio, RATE, rate) if rate != RATE else audio


@cache
def whole(rate=RATE):
    return process(clip(rate), 1, rate=rate)


def assert_same(first, second):
    assert first.records == second.records
    for name in ("sources", "voice", "echo_free"):
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name))


@settings(max_examples=8, deadline=None, derandomize=True)
@given(
    st.sampled_from([RATE, 44_100]),
    st.lists(st.integers(0, 3000), min_size=1, max_size=12).filter(lambda n: sum(n) > 600),
)
def test_the_output_does_not_depend_on_how_the_input_is_cut(rate, lengths):
    cuts = np.cumsum(np.resize(lengths, len(lengths) * len(clip(rate)) // sum(lengths)))
    assert whole(rate).sources.any()
    assert_same(process(clip(rate), 1, cuts, rate=rate), whole(rate))


def test_no_output_depends_on_input_more_than_64_ms_later():
    changed, at = clip().copy(), 3 * RATE + 100
    changed[at:] *= -3
    output, safe = process(changed, 1), at - 64 * RATE // 1000
    for name in ("sources", "voice", "echo_free"):
        np.testing.assert_array_equal(getattr(output, name)[:safe], getattr(whole(), name)[:safe])
    assert len(edge_bss.Processor(4, 1).process(clip()[:at]).voice) > safe


@pytest.mark.parametrize(
    ("samples", "times_s"),
    [(0, []), (100, []), (15_999, []), (16_000, [1]), (30_000, [1.875]), (48_000, [3]), (68_001, [3, 4])],
)
def test_audio_is_as_long_as_the_input_and_records_start_with_the_first_window(samples, times_s):
    output = process(clip()[:samples, :4])
    assert (output.sources.shape, output.voice.shape, output.echo_free.shape) == (
        (samples, 4),
        (samples,),
        (samples, 4),
    )
    assert [record.time_s for record in output.records] == times_s


def test_without_a_reference_echo_free_is_the_mics():
    output = process(clip()[:, :4], separator=None, outputs=["echo_free"])
    assert sdr_db(output.echo_free[:, 2], clip()[:, 2]) > 45
    assert (output.sources.shape[1], output.voice.size) == (0, 0)


@pytest.mark.parametrize("dtype", [np.int16, np.int32, ">i2", np.float64])
def test_integer_pcm_is_the_same_as_float(dtype):
    pcm = np.round(clip()[: 2 * RATE] * 2**15)
    scale = {np.int32: 2**16, np.float64: 2**-15}.get(dtype, 1)
    assert_same(process((pcm * scale).astype(dtype), 1), process((pcm / 2**15).astype(np.float32), 1))


@pytest.mark.parametrize(
    ("block", "message"),
    [
        (np.zeros((5, 256)), r"\[samples, 5\], got \[5, 256\].*transposed"),
        (np.zeros((256, 4)), r"\[samples, 5\], got \[256, 4\].*then the references"),
        (np.zeros(256), r"\[samples, 5\]"),
        (np.zeros((256, 5), np.int64), "int64"),
        (np.zeros((256, 5), complex), "complex"),
    ],
)
def test_a_wrong_block_is_explained_and_costs_nothing(block, message):
    processor = edge_bss.Processor(4, 1)
    first = processor.process(clip()[:1000])
    with pytest.raises(edge_bss.EdgeBssError, match=message):
        processor.process(block)
    assert_same(joined([first, processor.process(clip()[1000:]), processor.flush()]), whole())


@pytest.mark.parametrize(
    "options",
    [
        {"mics": 0},
        {"mics": 9},
        {"references": 3},
        {"rate": 4000},
        {"window_s": 2.5},
        {"separator": "best"},
        {"rule": "guess"},
        {"outputs": ["music"]},
        {"geometry_mm": [(0, 0)]},
    ],
)
def test_a_wrong_option_is_named(options):
    with pytest.raises(edge_bss.EdgeBssError, match=next(iter(options))):
        edge_bss.Processor(**{"mics": 4} | options)


def test_a_flushed_stream_takes_no_more():
    processor = edge_bss.Processor(4)
    processor.flush()
    assert processor.flush().voice.size == 0
    with pytest.raises(edge_bss.EdgeBssError, match="new Processor"):
        processor.process(np.zeros((10, 4)))


def test_a_processor_is_freed_at_once():
    """Training makes thousands, whose large buffers the garbage collector is in no hurry over."""
    processor = weakref.ref(edge_bss.Processor(4, 1))
    assert processor() is None


def test_new_thresholds_and_their_revision_show_in_the_next_record():
    processor = edge_bss.Processor(4, 1)
    before = processor.process(clip()[:56_000]).records
    processor.set_thresholds(processor.thresholds.changed({"noise_power": 0.45}), revision=7)
    after = processor.process(clip()[56_000:]).records
    assert (before[0], after[0].revision) == (whole().records[0], 7)
    assert after[0].votes[1] > whole().records[1].votes[1]


class Late(Executor):
    """Does its work at once, unless it is held."""

    def __init__(self):
        self.holding, self.held = False, []

    def submit(self, work, *arguments):
        self.held.append((Future(), work, arguments))
        future = self.held[-1][0]
        if not self.holding:
            self.catch_up()
        return future

    def catch_up(self):
        while self.held:
            future, work, arguments = self.held.pop()
            future.set_result(work(*arguments))


def test_a_slow_path_that_keeps_up_changes_nothing():
    assert_same(process(clip(), 1, executor=Late()), whole())


def test_a_slow_path_that_falls_behind_is_shed_and_recovers():
    executor, outputs = Late(), []
    processor = edge_bss.Processor(4, 1, executor=executor)
    for second, block in enumerate(np.split(compose(throughout(1, 9), echo_db=0).audio, 9)):
        executor.holding = second in (3, 4, 5)
        if not executor.holding:
            executor.catch_up()
        outputs.append(processor.process(block))
        assert len(outputs[-1].voice) > 0.9 * RATE
    records = joined([*outputs, processor.flush()]).records
    assert [record.time_s for record in records] == [3, 4, 5, 6, 7, 8, 9]
    assert [record.health for record in records] == ["ok", "ok", "overloaded", "overloaded", "ok", "ok", "ok"]
    assert [record.count for record in records[1:]] == [1, None, None, 1, 1, 1]
