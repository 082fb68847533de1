"""What every stage can do through the one interface: read the earlier ones, be timed, and hand over."""

import pickle
from copy import deepcopy
from dataclasses import asdict

import numpy as np
import pytest
import soxr

from edge_bss import EdgeBssError, Processor
from edge_bss.api import load_kernels
from edge_bss.dimensions import HOP_SAMPLES
from edge_bss.runtime.stream.processor import StreamProcessor, kernel_keys, stages_for
from edge_bss.runtime.stream.recording import cleaning_keys, seconds_of
from edge_bss.runtime.stream.stages import Setup, Stage
from edge_bss.runtime.stream.timing import Cost, time_stages
from tools.papers.instantaneous_voices import instantaneous_scene
from tools.scenes import RATE, compose, sdr_db, sdr_gain_db, throughout
from tools.streams import joined


class Witness(Stage):
    name = "witness"

    def __init__(self):
        self.seconds, self.counts = [], []

    def analyse(self, second, findings):
        self.seconds.append(deepcopy(second))
        self.counts.append(findings.record.count)


def witnessed(audio, setup):
    """By a stage before all the others, and by one after them."""
    kernels, first, last = load_kernels(kernel_keys(setup)), Witness(), Witness()
    stages = [first, *(stage(setup, kernels) for stage in stages_for(setup)), last]
    run(StreamProcessor(setup, {}, stages=stages), audio)
    return first, last


def run(processor, audio):
    return joined([processor.process(audio), processor.flush()])


def cold_and_warm(scene, separator):
    """The outputs of a first pass, and of a second that starts from what the first has learnt."""
    first, second = (Processor(scene.mics.shape[1], 1, separator=separator) for _ in range(2))
    cold = run(first, scene.audio)
    second.take_back(pickle.loads(pickle.dumps(first.hand_over())))
    return cold, run(second, scene.audio)


def test_a_stage_reads_what_earlier_ones_found_in_the_same_second():
    first, last = witnessed(compose(throughout(2, 4)).audio, Setup(mics=4))
    assert (first.counts[2:], last.counts[2:]) == ([None, None], [2, 2])


@pytest.mark.parametrize("rate", [RATE, 48_000])
def test_a_recordings_seconds_are_the_very_ones_of_the_slow_path(rate):
    setup = Setup(mics=4, references=1, rate=rate)
    audio = soxr.resample(compose(throughout(1, 4), echo_db=6).audio, RATE, rate)
    seconds = list(seconds_of(audio, setup, load_kernels(cleaning_keys(setup))))
    assert len(seconds) == 4
    assert seconds[-1].residual.any()
    np.testing.assert_equal([*map(asdict, seconds)], [*map(asdict, witnessed(audio, setup)[1].seconds)])


def test_a_second_pass_cancels_and_separates_from_its_first_samples():
    scene, start_s = compose(throughout(2, 12), echo_db=6, delay_s=0.05), (0, 0.75)
    cold, warm = cold_and_warm(scene, "room")
    talkers = (scene.mics - scene.echo)[:, 0]
    assert sdr_db(cold.echo_free[:, 0], talkers, start_s) < 3
    assert sdr_db(warm.echo_free[:, 0], talkers, start_s) > 20
    assert sdr_gain_db(cold.sources, scene, start_s) < 3
    assert sdr_gain_db(warm.sources, scene, start_s) > 13
    for before, after in zip(cold.sources.T[:2], warm.sources.T, strict=False):
        assert sdr_db(after, before, (8, 12)) > 10  # Each talker keeps their channel.


@pytest.mark.parametrize("separator", ["a4", "a5"])
def test_the_papers_separators_go_on_from_their_filters(separator):
    scene = instantaneous_scene(seconds=20)
    cold, warm = (sdr_gain_db(output.sources, scene, (0, 0.5)) for output in cold_and_warm(scene, separator))
    assert cold < 5 < 12 < warm


def test_what_was_learnt_is_a_copy_and_can_be_taken_back_again():
    audio, first = compose(throughout(2, 4), echo_db=6).audio, Processor(4, 1)
    first.process(audio)
    learnt = first.hand_over()
    kept = pickle.dumps(learnt)
    second = Processor(4, 1)
    second.take_back(learnt)
    for processor in (first, second):
        processor.process(audio)
    assert pickle.dumps(learnt) == kept


def test_only_a_new_processor_of_the_same_kind_takes_anything_back():
    processor = Processor(4, 1)
    with pytest.raises(EdgeBssError, match="learnt with references=0, but this Processor has references=1"):
        processor.take_back(Processor(4).hand_over())
    processor.process(np.zeros((HOP_SAMPLES, 5)))
    with pytest.raises(EdgeBssError, match="has begun"):
        processor.take_back(processor.hand_over())


def test_each_stages_time_goes_to_its_own_name_and_path():
    now_s = [0.0]

    class Steady(Stage):
        name = "steady"

        def __init__(self):
            pass

        def on_samples(self, hop):
            now_s[0] += 0.001

        def on_spectra(self, hop):
            now_s[0] += 0.003

    class Slow(Witness):
        def analyse(self, second, findings):
            now_s[0] += 0.1 * findings.record.time_s

    audio = np.zeros((2 * RATE, 1), np.float32)
    timings = time_stages(Setup(mics=1), {}, audio, [Steady(), Slow()], clock=lambda: now_s[0])
    fast, slow = Cost(pytest.approx(0.25), pytest.approx(0.004)), Cost(pytest.approx(0.15), pytest.approx(0.2))
    assert timings.fast_path == {"steady": fast, "transforms": Cost(0, 0), "all": fast}
    assert timings.slow_path == {"witness": slow, "all": slow}
