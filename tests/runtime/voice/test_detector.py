"""Speech or not, as the later stages are told it."""

import jax.numpy as jnp
import numpy as np
import pytest

from edge_bss.kernels.layers import load_weights
from edge_bss.kernels.voice import network
from edge_bss.runtime.stream.stages import Setup
from edge_bss.runtime.voice.detector import SpeechDetector
from tools.kernels import CheckedKernel, last_calls
from tools.scenes import RATE, clatter, compose, during, music, throughout, voices
from tools.scenes.speech import continuous_speech, whispered
from tools.training.tracker import speech_of


def by_frame(audio, mics, *names):
    seconds = [[speech.by_frame[name].copy() for name in names] for speech in speech_of(audio, mics)]
    return map(np.stack, zip(*seconds, strict=True))


@pytest.mark.parametrize("sound", [music, clatter])
def test_speech_is_told_from_other_sounds_as_loud(sound):
    scene = compose(during(12, (6, 12)), fan_db=0, noise=sound(12))
    (talking,) = by_frame(scene.audio, 4, "talking")
    assert np.mean(talking[1:6] > 0) < 0.05
    assert np.mean(talking[7:] > 0) > 0.9


def test_a_whisper_is_speech():
    whisper = whispered(np.random.default_rng(0), continuous_speech(voices()[1])[: 8 * RATE])
    (talking,) = by_frame(compose(throughout(0, 8), fan_db=-5, noise=whisper).audio, 4, "talking")
    assert np.mean(talking[1:] > 0) > 0.8


def test_a_second_at_a_time_is_what_training_computes_in_one_piece():
    cues = by_frame(compose(throughout(2, 5)).audio, 4, "band_cues", "frame_cues", "shares")
    band_cues, frame_cues, shares = (jnp.concatenate(part) for part in cues)
    _, whole = network.hear_speech(load_weights(network.WEIGHTS_PATH), network.no_past(), band_cues, frame_cues)
    np.testing.assert_allclose(shares, whole.shares, atol=0.01)


def test_the_compiled_kernels_agree_with_plain_jax():
    setup = Setup(mics=4, references=1)
    calls = last_calls(SpeechDetector, setup, compose(throughout(1, 4), echo_db=6).audio)
    assert len(calls) == len(SpeechDetector.kernel_keys(setup))
    for key, state, inputs in calls:
        kernel = CheckedKernel(key, atol=0.005)
        kernel.kernel.restore(state)
        kernel(**inputs)
