import numpy as np
import pytest
import soundfile

from edge_bss import EdgeBssError, Record, Thresholds
from edge_bss.dimensions import BINS
from edge_bss.runtime.joho.separator import BLOCK_FRAMES, JohoSeparator
from edge_bss.runtime.stream.processor import bundle_keys
from edge_bss.runtime.stream.stages import Findings, Setup
from tools.kernels import CheckedKernel
from tools.papers import equations
from tools.papers.instantaneous_voices import SETTLED_S, Stream, instantaneous_scene
from tools.scenes import RATE, erle_db, sdr_db, sdr_gain_db

pytestmark = pytest.mark.parametrize("structure", ["a4", "a5"])


@pytest.fixture(scope="module")
def scene():
    return instantaneous_scene(seconds=31)


def end_second(stream, live, count):
    """Who the separator says has spoken."""
    findings = Findings(Record(time_s=1, count=count, votes=[], health="ok"), Thresholds(), np.float32(live))
    stream.separator.adopt(findings)
    return findings.record.talkers


def test_compiled_kernel_agrees_with_plain_jax_and_with_the_equations(structure):
    rng = np.random.default_rng(0)
    sources = rng.laplace(size=(6, 3, BLOCK_FRAMES, BINS, 2)) @ [1, 1j]
    mixing = rng.standard_normal((3, 3, BINS, 2)) @ [1, 1j]
    mics, references = np.einsum("msf,bstf->bmtf", mixing, sources), sources[:, 2:]
    key = JohoSeparator.kernel_keys(Setup(mics=3, references=1, separator=structure))[0]
    kernel = CheckedKernel(key, atol=5e-3)
    for block in np.concatenate([mics, references], axis=1):
        learnt = kernel(block=[block.real, block.imag], mu=0.05, eta=0.02)
    expected = equations.run_bins(structure, mics, references, mu=0.05, eta=0.02)
    for ours, in_numpy in zip((learnt.echo_filters, learnt.talker_filters), expected, strict=True):
        filters = np.moveaxis(ours.re + 1j * ours.im, -1, 0)[:, : in_numpy.shape[1]]
        np.testing.assert_allclose(filters, in_numpy, atol=5e-3)


def test_the_command_gains_15_db_on_two_voices_and_a_known_third(structure, scene, edge_bss_command, tmp_path):
    scene.save(tmp_path / "in.wav")
    edge_bss_command("separate", "in.wav", "--reference", 3, "--separator", structure, "--out", "out")
    sources, voice, echo_free = (
        soundfile.read(tmp_path / f"out/{name}.wav")[0] for name in ("sources", "voice", "echo_free")
    )
    assert sdr_gain_db(sources, scene, SETTLED_S) > 15
    assert sdr_db(voice, scene.images.sum(1), SETTLED_S) > 12
    assert sdr_db(echo_free, scene.mics - scene.echo, SETTLED_S) > 12


@pytest.mark.parametrize("gains", [(1e-4, 1), (3e4, 1e-3)])
def test_the_gains_of_mics_and_reference_do_not_matter(structure, scene, gains):
    audio = scene.audio[: 5 * RATE]
    scaled, _ = Stream(structure).play(audio * np.float32(np.repeat(gains, [3, 1])))
    assert sdr_db(scaled / gains[0], Stream(structure).play(audio)[0]) > 35


def test_long_silence_loses_nothing(structure, scene):
    stream = Stream(structure)
    stream.play(np.pad(scene.audio, ((RATE, 60 * RATE), (0, 0))))
    assert sdr_gain_db(stream.play(scene.audio[: 4 * RATE])[0], scene, (0, 3)) > 15


def test_a_reference_that_wakes_from_a_faint_hiss_causes_no_blast(structure, scene):
    before = np.c_[scene.mics - scene.echo, 1e-6 * np.random.default_rng(0).standard_normal(len(scene.mics))]
    stream = Stream(structure)
    _, voice = stream.play(before[: 10 * RATE])
    assert sdr_db(voice, scene.images.sum(1), (5, 9)) > 12
    _, voice = stream.play(scene.audio[10 * RATE : 12 * RATE])
    assert erle_db(voice, scene.mics[10 * RATE :, 0], (0, 1)) > -3


@pytest.mark.parametrize("step_size", [0.02, 1])
def test_identical_mics_stay_bounded_at_any_step_size(structure, scene, step_size):
    sources, _ = Stream(structure, mu=step_size, eta=step_size).play(scene.audio[:, [0, 0, 0, 3]])
    assert sources.std() < 3 * scene.mics[:, 0].std()


def test_a_dead_first_mic_gives_way_to_the_next(structure):
    scene = instantaneous_scene(seconds=15, talkers=1)  # As many sources as mics remain.
    stream = Stream(structure)
    end_second(stream, [0, 1, 1], None)
    _, voice = stream.play(scene.audio * np.float32([0, 1, 1, 1]))
    assert sdr_db(voice, (scene.mics - scene.echo)[:, 1], (10, 14)) > 10


def test_the_talkers_are_the_channels_that_hold_the_voices(structure, scene):
    stream = Stream(structure)
    stream.play(scene.audio[: 20 * RATE])
    end_second(stream, [1, 1, 1], 2)
    sources, _ = stream.play(scene.audio[20 * RATE : 22 * RATE])
    talkers = end_second(stream, [1, 1, 1], 2)
    assert [talker.channel for talker in talkers] == sorted(np.argsort(sources.std(0))[1:])


def test_only_a5_needs_more_mics_than_references(structure):
    setup = Setup(mics=1, references=1, separator=structure)
    assert bundle_keys(setup)
    assert bool(JohoSeparator.kernel_keys(setup)) == (structure == "a4")
    if structure == "a5":
        with pytest.raises(EdgeBssError, match="as many sensors as all sources"):
            JohoSeparator(setup, {})
