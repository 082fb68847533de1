"""The echo stage with its compiled kernels, on scenes whose truth is known."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from edge_bss import Processor
from edge_bss.api import load_kernels
from edge_bss.dimensions import HOP_SAMPLES
from edge_bss.runtime.echo.canceller import EchoCanceller
from edge_bss.runtime.stream.processor import StreamProcessor
from edge_bss.runtime.stream.stages import Setup, Stage
from edge_bss.wire.records import Echo
from tools.scenes import RATE, compose, during, erle_db, music, room, sdr_gain_db, throughout
from tools.streams import joined


class Result(NamedTuple):
    audio: np.ndarray  # [samples, mics], aligned with the input.
    power: np.ndarray  # [hops, bins], of the first mic's echo-free spectra.
    residual: np.ndarray  # [hops, bins], as estimated.
    reports: list[Echo]

    @property
    def first(self):
        return self.audio[:, 0]


class Watcher(Stage):
    name = "watcher"

    def __init__(self):
        self.power, self.residual = [], []

    def on_spectra(self, hop):
        self.power.append(np.square(hop.echo_free[:, 0]).sum(0))
        self.residual.append(hop.residual.copy())


def cancel(mics, references):
    setup = Setup(
        mics=mics.shape[1], references=references.shape[1], separator=None, outputs=("echo_free",), window_s=1
    )
    watcher = Watcher()
    stages = [EchoCanceller(setup, load_kernels(EchoCanceller.kernel_keys(setup))), watcher]
    processor = StreamProcessor(setup, {}, stages=stages)
    output = joined([processor.process(np.hstack([mics, references])), processor.flush()])
    reports = [record.echo for record in output.records]
    return Result(output.echo_free, np.array(watcher.power), np.array(watcher.residual), reports)


@cache
def playing(seconds=8, room_seed=0, **options):
    return compose(throughout(0, seconds), room(room_seed), echo_db=6, snr_db=44, **options)


def double_talk(seconds, **options):
    return compose(throughout(1, seconds), echo_db=10, snr_db=35, **options)


def most_growth_db(output, mic):
    """Over every stretch of a second."""

    def energies(sound):
        return sliding_window_view(np.square(sound).reshape(-1, RATE // 20).sum(1), 20).sum(1)

    return 10 * np.log10((energies(output) / energies(mic)).max())


def frames(start_s, end_s):
    return slice(round(start_s * RATE / HOP_SAMPLES), round(end_s * RATE / HOP_SAMPLES))


def estimate_over_truth_db(result, span_s):
    """Where nobody talks, all that comes out is residual echo."""
    return 10 * np.log10(result.residual[frames(*span_s)].sum() / result.power[frames(*span_s)].sum())


def test_removes_echo_from_every_mic_soon_after_a_cold_start():
    scene = playing()
    result = cancel(scene.mics, scene.references)
    for output, mic in zip(result.audio.T, scene.mics.T, strict=True):
        assert erle_db(output, mic, (1, 3)) > 28
        assert erle_db(output, mic, (4, 8)) > 36


@pytest.mark.parametrize("playback", [None, music(12)], ids=["speech", "music"])
def test_learns_under_a_talker_who_never_stops(playback):
    scene = double_talk(12, playback=playback)
    result = cancel(scene.mics, scene.references)
    assert sdr_gain_db(result.first, scene, (7, 12)) > 29
    assert 18 < result.reports[-1].reduction_db < 40


@pytest.mark.parametrize(("delay_s", "drift_ppm"), [(0.0, 200), (0.025, -80), (0.4, -200)])
def test_finds_the_delay_and_follows_the_drift_in_double_talk(delay_s, drift_ppm):
    scene = double_talk(12, delay_s=delay_s, drift_ppm=drift_ppm)
    result = cancel(scene.mics, scene.references)
    direct_s = np.abs(scene.room.loudspeakers[0][:, 0]).argmax() / RATE
    assert result.reports[-1].delay_ms == pytest.approx(1000 * (delay_s + direct_s + 12e-6 * drift_ppm), abs=1.5)
    assert result.reports[-1].drift_ppm == pytest.approx(drift_ppm, abs=3)
    assert sdr_gain_db(result.first, scene, (8, 12)) > 25


CHANGES = {
    "louder": lambda: 4 * playing(10, delay_s=0.1).mics,
    "quieter": lambda: 0.2 * playing(10, delay_s=0.1).mics,
    "a little louder": lambda: 1.2 * playing(10, delay_s=0.1).mics,
    "much later": lambda: playing(10, delay_s=0.33).mics,
    "much sooner": lambda: playing(10).mics,
    "a millisecond later": lambda: playing(10, delay_s=0.101).mics,
    "another room": lambda: playing(10, room_seed=1, delay_s=0.1).mics,
}


@pytest.mark.parametrize("change", CHANGES)
def test_is_back_within_three_seconds_of_a_change(change):
    scene = playing(10, delay_s=0.1)
    mics = np.vstack([scene.mics[: 6 * RATE], CHANGES[change]()[6 * RATE :]])
    assert erle_db(cancel(mics, scene.references).first, mics[:, 0], (8.5, 9.5)) > 23


def test_wakes_when_a_loudspeaker_that_was_off_comes_on():
    scene = playing(16, delay_s=0.2)
    mics = scene.mics.copy()
    mics[: 12 * RATE] -= scene.echo[: 12 * RATE]
    result = cancel(mics, scene.references)
    assert "no echo" in result.reports[10].problem
    assert result.reports[-1].problem is None
    assert erle_db(result.first, mics[:, 0], (14.5, 15.5)) > 23


def test_leaves_the_talker_alone_once_the_loudspeaker_is_muted():
    scene = double_talk(10)
    mics = scene.mics.copy()
    mics[5 * RATE :] -= scene.echo[5 * RATE :]
    output = cancel(mics, scene.references).first
    assert most_growth_db(output, mics[:, 0]) < 0.5
    assert erle_db(output - mics[:, 0], mics[:, 0], (7, 10)) > 30


@pytest.mark.parametrize("identical", [False, True])
def test_cancels_stereo_music_from_two_loudspeakers(identical):
    centre, left, right = (music(8, seed) for seed in range(3))
    playback = np.stack([centre, centre] if identical else [centre + left, centre + right], axis=1)
    scene = compose(throughout(0, 8), echo_db=6, snr_db=44, playback=playback, delay_s=0.05)
    assert erle_db(cancel(scene.mics, scene.references).first, scene.mics[:, 0], (4, 8)) > 30


@pytest.mark.parametrize("kind", ["silence", "hiss", "music", "speech"])
def test_a_reference_without_an_echo_changes_nothing(kind):
    mics = compose(throughout(1, 8), seed=1, fan_db=-10).mics
    reference = {
        "silence": np.zeros(len(mics)),
        "hiss": 1e-4 * np.random.default_rng(0).standard_normal(len(mics)),
        "music": 0.1 * music(8),
        "speech": playing().references[::-1, 0],
    }[kind]
    result = cancel(mics, reference[:, None])
    np.testing.assert_allclose(result.audio, mics, atol=1e-4)
    assert not result.residual.any()
    assert all(report.delay_ms is None for report in result.reports)


@pytest.mark.parametrize("late_ms", [20, 300])
def test_reports_a_reference_that_comes_after_its_echo(late_ms):
    scene = double_talk(5)
    references = np.pad(scene.references, ((late_ms * RATE // 1000, 0), (0, 0)))[: len(scene.mics)]
    result = cancel(scene.mics, references)
    assert "after its echo" in result.reports[-1].problem
    assert result.reports[-1].delay_ms == pytest.approx(-late_ms, abs=6)
    assert most_growth_db(result.first, scene.mics[:, 0]) < 0.5


@pytest.mark.parametrize(("mic_gain", "reference_gain"), [(1e-4, 10), (3e4, 1e-4), (1e-4, 1e-4), (3e4, 3e4)])
def test_works_at_any_gain(mic_gain, reference_gain):
    scene = playing()
    output = cancel(mic_gain * scene.mics, reference_gain * scene.references).first
    assert erle_db(output / mic_gain, scene.mics[:, 0], (4, 8)) > 36


@pytest.mark.parametrize("fault_rms", [0, 1], ids=["dead", "roaring"])
def test_a_faulty_first_mic_does_not_spoil_the_others(fault_rms):
    scene = playing(delay_s=0.1)
    mics = scene.mics.copy()
    mics[:, 0] = fault_rms * np.random.default_rng(0).standard_normal(len(mics))
    assert erle_db(cancel(mics, scene.references).audio[:, 1], mics[:, 1], (4, 8)) > 28


@pytest.mark.parametrize("hiss_rms", [0, 3e-4], ids=["digital silence", "an idle line's hiss"])
def test_remembers_the_echo_through_a_long_pause(hiss_rms):
    scene = playing(delay_s=0.1)
    pause = hiss_rms * np.random.default_rng(0).standard_normal((45 * RATE, 5))
    audio = np.vstack([scene.audio, pause, scene.audio[: 2 * RATE]])
    output = cancel(audio[:, :4], audio[:, 4:]).first
    assert erle_db(output, audio[:, 0], (53, 55)) > 28


@pytest.mark.parametrize("seed", range(4))
def test_stays_finite_through_absurd_input_and_then_works(seed):
    rng = np.random.default_rng(seed)
    levels = rng.choice([0, 1e-30, 1e-9, 1e-3, 1, 2e5], (8, 2)).repeat([4, 1], axis=1).repeat(RATE // 2, axis=0)
    scene = playing(10)
    audio = np.vstack([levels * rng.standard_normal(levels.shape), scene.audio])
    result = cancel(audio[:, :4], audio[:, 4:])
    assert np.isfinite(result.audio).all()
    assert np.isfinite(result.residual).all()
    assert erle_db(result.first, audio[:, 0], (10, 14)) > 25


def test_a_noiseless_tone_does_not_wear_the_filter_out():
    tone = 0.1 * np.sin(2 * np.pi * 440 / RATE * np.arange(20 * RATE))
    scene = compose(throughout(0, 26), echo_db=6, snr_db=200, playback=np.append(tone, 0.07 * music(6)))
    output = cancel(scene.mics, scene.references).first
    assert erle_db(output, scene.mics[:, 0], (15, 19)) > 40
    assert erle_db(output, scene.mics[:, 0], (23, 26)) > 25


def test_estimates_the_residual_echo_while_learning_when_settled_and_after_a_change():
    mics = np.vstack([playing(10).mics[: 8 * RATE], playing(10, room_seed=1).mics[8 * RATE :]])
    result = cancel(mics, playing(10).references)
    for span_s in [(1, 3), (4, 7.9), (8.5, 10)]:
        assert abs(estimate_over_truth_db(result, span_s)) < 7, span_s
    assert -12 < estimate_over_truth_db(result, (8, 8.5)) < 7  # Until a review notices the change, it is too low.


def test_does_not_take_a_talker_for_residual_echo():
    scene = compose(during(9, (5, 9)), echo_db=10, snr_db=35)
    assert estimate_over_truth_db(cancel(scene.mics, scene.references), (5, 9)) < -20


def test_the_processor_cancels_and_puts_the_report_in_its_records():
    scene = playing(delay_s=0.1)
    output = Processor(mics=4, references=1, separator=None, outputs=("echo_free",)).process(scene.audio)
    assert erle_db(output.echo_free[:, 0], scene.mics[:, 0], (4, 7)) > 33
    report = output.records[-1].echo
    assert report.delay_ms == pytest.approx(103, abs=2)
    assert report.drift_ppm == pytest.approx(0, abs=2)
    assert report.reduction_db > 25
    assert report.problem is None
