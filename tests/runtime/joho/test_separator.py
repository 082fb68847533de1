from functools import cache

import numpy as np
import pytest
import soundfile

from edge_bss import EdgeBssError
from edge_bss.api import load_kernels
from edge_bss.dimensions import BINS, talker_channels
from edge_bss.runtime.echo.canceller import EchoCanceller
from edge_bss.runtime.joho.separator import JohoSeparator
from edge_bss.runtime.stream.processor import StreamProcessor, bundle_keys
from edge_bss.runtime.stream.stages import Setup, Stage
from tools.kernels import CheckedKernel, last_calls
from tools.papers import equations
from tools.papers.instantaneous_voices import SETTLED_S, instantaneous_scene
from tools.scenes import RATE, circle, compose, erle_db, music, room, sdr_db, sdr_gain_db, throughout
from tools.streams import joined, process

both = pytest.mark.parametrize("separator", ["a4", "a5"])
SCENE = compose(throughout(2, 12), echo_db=6)
TALK = SCENE.mics - SCENE.echo
LATE_S = (8, 11.8)


def separate(audio, separator, **thresholds):
    output = process(audio, 1, separator=separator, thresholds=thresholds)
    assert all(np.isfinite(audio).all() for audio in (output.sources, output.voice, output.echo_free))
    return output


@cache
def usual(separator):
    return separate(SCENE.audio, separator)


class Unsure(Stage):
    """In place of the tracker and the counter, whose kernels take long to compile: it never knows anyone."""

    name = "unsure"

    def analyse(self, second, findings):
        findings.holders = [None] * talker_channels(len(findings.live))


def without_a_tracker(scene, separator):
    setup = Setup(mics=scene.mics.shape[1], references=scene.references.shape[1], separator=separator)
    stages = [stage(setup, load_kernels(stage.kernel_keys(setup))) for stage in (EchoCanceller, Unsure, JohoSeparator)]
    processor = StreamProcessor(setup, {}, stages=stages)
    return joined([processor.process(scene.audio), processor.flush()])


def by_bin(real, imaginary):
    return np.moveaxis(real + 1j * imaginary, -1, 0).astype(complex)


def test_compiled_kernels_agree_with_plain_jax():
    calls = last_calls(JohoSeparator, Setup(mics=4, references=1, separator="a5"), SCENE.audio[: 4 * RATE])
    ours = [call for call in calls if call[0].name.startswith("joho")]
    assert len(ours) == 5
    for key, state, inputs in ours:
        checked = CheckedKernel(key, atol=0, peak_share=0.03)
        checked.kernel.restore(state)
        checked(**inputs)


@both
def test_a_step_of_w_is_the_papers_equation(separator):
    key = JohoSeparator.kernel_keys(Setup(mics=4, references=1, separator=separator))[1]
    kernel, rng, size = CheckedKernel(key).kernel, np.random.default_rng(0), 4 + (separator == "a5")
    block, (real, imaginary) = rng.laplace(size=(2, size, 4, BINS)), 0.1 * rng.standard_normal((2, size, size, BINS))
    identity = np.eye(size)[..., None]
    kernel.restore({"demixing.re": identity + real, "demixing.im": imaginary})
    kernel.write(**{"beams.filters.re": identity, "beams.used": 1, "beams.coherence.re": 0.3})
    kernel(block=block, counted=1, live=1, mu=0.03)

    z = by_bin(*block)
    s_r = z[:, 4:] / np.sqrt(np.mean(abs(z[:, 4:]) ** 2, axis=2, keepdims=True))
    expected = equations.step_in_bins(by_bin(identity + real, imaginary), z, s_r, np.full((BINS, 4, 4), 0.3), 0.03)
    state = kernel.snapshot()
    np.testing.assert_allclose(by_bin(state["demixing.re"], state["demixing.im"]), expected, atol=1e-4)


@both
def test_two_talkers_under_a_loudspeaker_are_separated_in_a_room(separator):
    output = usual(separator)
    assert sdr_gain_db(output.sources, SCENE, LATE_S) > 8
    assert sdr_db(output.voice, TALK[:, 0], LATE_S) > 12
    assert sdr_db(output.echo_free, TALK, LATE_S) > 12
    assert (output.sources[10 * RATE :].any(0)).sum() == 2


@both
def test_the_records_are_the_trackers(separator):
    records = usual(separator).records
    assert records == usual("room").records
    assert len(records[-1].talkers) == 2
    for talker in records[-1].talkers:
        ours, rooms = (
            np.argmax([sdr_db(usual(name).sources[:, talker.channel], image, LATE_S) for image in SCENE.images.T])
            for name in (separator, "room")
        )
        assert ours == rooms


def test_without_eta_the_echo_stays_and_only_a5_steers_round_it():
    a4, a5 = (separate(SCENE.audio, separator, eta=0) for separator in ("a4", "a5"))
    assert sdr_db(a4.echo_free, SCENE.mics) > 40
    assert sdr_gain_db(a5.sources, SCENE, LATE_S) > sdr_gain_db(a4.sources, SCENE, LATE_S) + 1


@both
def test_the_command_gains_20_db_on_an_instantaneous_mixture(separator, edge_bss_command, tmp_path):
    scene = instantaneous_scene(seconds=31)
    scene.save(tmp_path / "in.wav")
    edge_bss_command("separate", "in.wav", "--reference", 3, "--separator", separator, "--out", "out")
    sources, voice = (soundfile.read(tmp_path / f"out/{name}.wav")[0] for name in ("sources", "voice"))
    assert sdr_gain_db(sources, scene, SETTLED_S) > 20
    assert sdr_db(voice, scene.images.sum(1), SETTLED_S) > 15
    assert sdr_gain_db(separate(scene.audio, separator, mu=0).sources, scene, SETTLED_S) < 18


@pytest.mark.parametrize("separator", ["a4", "room"])
def test_mics_whose_signs_disagree_pair_by_pair_cause_no_blast(separator):
    scene = instantaneous_scene(seconds=31, seed=11)
    assert separate(scene.audio[: 10 * RATE], separator, mu=0).sources.std() < scene.mics.std()


@both
def test_the_gains_of_mics_and_reference_do_not_matter(separator):
    output = separate(SCENE.audio * np.float32([0.01] * 4 + [2]), separator)
    assert sdr_db(100 * output.sources, usual(separator).sources, LATE_S) > 20


@both
def test_a_late_and_drifting_loudspeaker_is_cancelled(separator):
    scene = compose(throughout(2, 12), echo_db=6, delay_s=0.15, drift_ppm=60)
    assert sdr_gain_db(separate(scene.audio, separator).sources, scene, LATE_S) > 8


def test_the_echo_is_learnt_again_when_the_loudspeaker_moves():
    moved = TALK + np.roll(SCENE.echo, 2, axis=1) * -0.7
    output = separate(np.r_[SCENE.audio, np.c_[moved, SCENE.references]], "a4")
    assert sdr_db(output.voice[12 * RATE :], TALK[:, 0], LATE_S) > 15


@both
@pytest.mark.parametrize("gain", [0, 0.003])
def test_a_dead_or_faint_first_mic_gives_way_to_the_next(separator, gain):
    output = separate(SCENE.audio * np.float32([gain, 1, 1, 1, 1]), separator)
    assert sdr_db(output.voice, TALK[:, 1], LATE_S) > 12
    assert sdr_db(output.sources.sum(1), TALK[:, 1], LATE_S) > 4


@both
def test_an_offset_reaches_neither_the_voice_nor_the_talkers(separator):
    output = separate(SCENE.audio + np.float32([0.2, -0.1, 0, 0.05, 0.01]), separator)
    assert sdr_db(output.voice, TALK[:, 0], LATE_S) > 12
    assert sdr_gain_db(output.sources, SCENE, LATE_S) > 8


@both
@pytest.mark.parametrize("gap", [0, np.nan])
def test_a_gap_loses_nothing(separator, gap):
    silence = np.full((10 * RATE, 5), gap, np.float32)
    output = separate(np.r_[silence[:RATE], SCENE.audio, silence, SCENE.audio[: 4 * RATE]], separator)
    assert not output.sources[14 * RATE : 22 * RATE].any()
    assert sdr_gain_db(output.sources[23 * RATE :], SCENE, (0, 4)) > 9


def test_a_reference_that_wakes_from_a_faint_hiss_causes_no_blast():
    before = np.c_[TALK, 1e-6 * np.random.default_rng(0).standard_normal(len(TALK))]
    voice = separate(np.r_[before[: 6 * RATE], SCENE.audio[6 * RATE :]], "a5").voice
    assert sdr_db(voice, TALK[:, 0], (1, 5.9)) > 15
    assert erle_db(voice, SCENE.mics[:, 0], (6, 7)) > -1
    assert sdr_db(voice, TALK[:, 0], (10, 12)) > 8


@both
@pytest.mark.parametrize("channels", [[0, 1, 2, 3, 4], [0, 0, 0, 0, 4]])
def test_the_largest_step_sizes_cause_no_blast_even_on_identical_mics(separator, channels):
    output = separate(SCENE.audio[:, channels], separator, mu=1, eta=1)
    assert TALK.std() / 10 < output.sources.std() < SCENE.mics.std()


@pytest.mark.parametrize(("separator", "mics", "references"), [("a4", 1, 1), ("a5", 8, 2)])
def test_while_the_count_is_unknown_all_talk_is_on_the_first_channel(separator, mics, references):
    playback = np.column_stack([music(8, seed) for seed in range(references)])
    scene = compose(throughout(1, 8), room(geometry_mm=circle(mics, 45)), echo_db=6, playback=playback)
    output = without_a_tracker(scene, separator)
    assert sdr_gain_db(output.sources[:, 0], scene, (5, 8)) > 10
    assert not output.sources[:, 1:].any()


@both
def test_only_a5_needs_more_mics_than_references(separator):
    setup = Setup(mics=1, references=1, separator=separator)
    assert bundle_keys(setup)
    assert bool(JohoSeparator.kernel_keys(setup)) == (separator == "a4")
    if separator == "a5":
        with pytest.raises(EdgeBssError, match="as many sensors as all sources"):
            JohoSeparator(setup, {})
