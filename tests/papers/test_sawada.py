import json

import jax
import numpy as np
import pytest
import soxr

from edge_bss import EdgeBssError, count_sources
from edge_bss.kernels.linalg.complex import Complex
from edge_bss.kernels.sawada.clip import DELAYS, ITERATIONS
from edge_bss.kernels.sawada.ica import independent_components
from edge_bss.papers import sawada
from edge_bss.runtime.machine.kernel import KernelKey
from tools.kernels import CheckedKernel
from tools.papers import equations
from tools.papers.instantaneous_voices import instantaneous_scene
from tools.papers.sawada_experiments import best_single_threshold, bin_powers, sawada_scene, streamed_vote, trials
from tools.scenes import RATE

FRAMES, USED_FRAMES, BINS = 512, 400, 32
THRESHOLDS = {"noise_power": 0.01, "reverb_power": 0.2, "reverb_correlation": 0.5}


@pytest.fixture(scope="module")
def two_talkers():
    return sawada_scene(2).mics


@pytest.fixture(scope="module")
def spectra():
    """A source, something with its envelope two frames later, and another source, each at many levels."""
    rng = np.random.default_rng(0)
    envelopes = rng.exponential(size=(3, USED_FRAMES, BINS)) ** 2
    envelopes[1] = np.roll(envelopes[0], 2, axis=0)
    sources = envelopes * np.exp(2j * np.pi * rng.random(envelopes.shape)) * 10 ** rng.uniform(-1.3, 0, (3, 1, BINS))
    return np.einsum("msf,stf->mtf", rng.standard_normal((3, 3, BINS, 2)) @ [1, 1j], sources)


def kernel_inputs(spectra):
    padded = np.pad(spectra, ((0, 0), (0, FRAMES - USED_FRAMES), (0, 0)))
    return np.float32([padded.real, padded.imag]), np.float32(np.arange(FRAMES) < USED_FRAMES)


def compiled_and_checked_against_jax(method, spectra):
    key = KernelKey.of("sawada.clip.clip", method=method, mics=3, frames=FRAMES, bins=BINS)
    (re, im), frame_mask = kernel_inputs(spectra)
    found = CheckedKernel(key, 2e-3, 2e-3)(**{"spectra.re": re, "spectra.im": im}, frame_mask=frame_mask, **THRESHOLDS)
    return [part.copy() for part in (found.powers, found.correlations, found.classes, found.bin_powers)]


def test_compiled_counter_agrees_with_plain_jax_and_with_the_equations(spectra):
    powers, correlations, classes, _ = compiled_and_checked_against_jax("ica", spectra)
    # The letter leaves ICA itself open, so the equations start from the product's W, stripped of its scale.
    planes, mask = kernel_inputs(spectra)
    components = jax.jit(independent_components, static_argnums=3)(Complex(*planes), mask, np.ones(3), ITERATIONS)
    components = np.asarray(components.re + 1j * components.im)[:, :USED_FRAMES]
    for index in range(BINS):
        demixing = components[..., index] @ np.linalg.pinv(spectra[..., index])
        demixing /= np.linalg.norm(demixing, axis=1, keepdims=True)
        expected = equations.sawada_steps(spectra[..., index], demixing, DELAYS)
        np.testing.assert_allclose(powers[:, index], expected[0], atol=3e-3)
        np.testing.assert_allclose(correlations[:, index], expected[1], atol=3e-3)
        assert sawada.CLASSES[classes[:, index].astype(int)].tolist() == expected[2]
    assert set(classes.ravel()) == {0, 1, 2}


def test_compiled_eigenvalues_agree_with_plain_jax_and_with_numpy(spectra):
    powers, _, _, total = compiled_and_checked_against_jax("eigenvalue", spectra)
    expected = np.linalg.eigvalsh(np.einsum("itf,jtf->fij", spectra, spectra.conj()) / USED_FRAMES)[:, ::-1]
    np.testing.assert_allclose(powers.T, expected / total[:, None], atol=1e-5)


def test_in_a_dry_room_the_vote_is_right_nine_times_in_ten_and_beats_the_eigenvalues():
    truths, scenes = zip(*trials(rooms=10), strict=True)
    eigenvalue_counts = [count_sources(scene.mics, RATE, method="eigenvalue") for scene in scenes]
    _, eigenvalues_right = best_single_threshold(eigenvalue_counts, truths)
    for counts in [streamed_vote(scene) for scene in scenes], [count_sources(s.mics, RATE).count for s in scenes]:
        right = np.equal(counts, truths).sum()
        assert right >= 0.9 * len(scenes)
        assert right > eigenvalues_right


def test_the_command_votes_over_seven_seconds_and_plots(edge_bss_command, tmp_path):
    sawada_scene(3).save(tmp_path / "three.wav")
    done = edge_bss_command("count", "three.wav", "--rule", "vote", "--window", 7, "--json", "--plot", "plot.png")
    assert json.loads(done.stdout)["count"] == 3
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_power_recovery_returns_each_source_s_power_at_the_sensors():
    voices = soxr.resample(instantaneous_scene(seconds=8, talkers=3, references=0).images, RATE, 8000)
    mixing = np.array([[1, 0.5, 2], [0.8, 0.6, 1], [0.3, 0.5, -2]])
    truth = -np.sort(-bin_powers(voices) * (mixing**2).sum(0))

    def median_error_db(method):
        result = count_sources(voices @ mixing.T, 8000, method=method)
        return np.median(abs(10 * np.log10(result.powers * result.bin_powers[:, None] / truth)), axis=0)

    assert median_error_db("ica").max() < 0.5
    assert median_error_db("eigenvalue").max() > 3


def test_a_mixture_without_noise_gains_no_spare_source():
    voices = instantaneous_scene(seconds=7, talkers=2, references=0).images
    assert count_sources(voices @ np.random.default_rng(0).standard_normal((2, 3)), RATE).count == 2


def test_the_result_holds_what_lies_under_the_count(two_talkers):
    result = count_sources(two_talkers, RATE)
    assert result.count == np.argmax(result.votes) == 2
    assert result.powers.shape == result.correlations.shape == result.classes.shape == (257, 3)
    assert (result.frequencies_hz[[0, -1]] == [0, 4000]).all()
    np.testing.assert_allclose(result.powers.sum(1), 1, atol=1e-5)
    assert result.votes[2] == ((result.classes == "signal").sum(1) == 2).sum()


def test_thresholds_govern_the_votes(two_talkers):
    assert count_sources(two_talkers, RATE, noise_power=0.5).count == 1
    assert count_sources(two_talkers, RATE, noise_power=0, reverb_correlation=1).count == 3
    assert count_sources(two_talkers, RATE, noise_power=0, reverb_power=0).count == 3


@pytest.mark.parametrize(
    "saved",
    [
        lambda clip: (clip * 1e-6, RATE),
        lambda clip: ((clip * 2**15).astype(np.int16), RATE),
        lambda clip: (soxr.resample(clip, RATE, 44_100).astype(np.float64), 44_100),
    ],
)
def test_gain_format_and_rate_do_not_matter(two_talkers, saved):
    np.testing.assert_allclose(count_sources(*saved(two_talkers)).votes, count_sources(two_talkers, RATE).votes, atol=8)


def test_a_long_clip_is_sampled_to_its_end(two_talkers, monkeypatch):
    monkeypatch.setattr(sawada, "COMPILED_FRAMES", (FRAMES,))
    assert count_sources(np.vstack([np.zeros((9 * RATE, 3)), two_talkers]), RATE).count == 2


@pytest.mark.parametrize("method", ["ica", "eigenvalue"])
def test_silence_has_no_source_and_identical_mics_one(two_talkers, method):
    assert count_sources(0 * two_talkers, RATE, method=method).votes == [257, 0, 0, 0]
    assert count_sources(two_talkers[:, [0, 0, 0]], RATE, method=method).count == 1


@pytest.mark.parametrize(
    ("shape", "rate", "settings", "message"),
    [
        ((3, RATE), RATE, {}, "transposed"),
        ((RATE, 9), RATE, {}, "1 to 8 mics"),
        ((100, 3), RATE, {}, "at least a second"),
        ((RATE, 3), 16, {}, "8000 to 192000"),
        ((RATE, 3), RATE, {"method": "svm"}, "ica or eigenvalue"),
        ((RATE, 3), RATE, {"noise_power": -20}, "from 0 to 1"),
    ],
)
def test_bad_arguments_are_refused(shape, rate, settings, message):
    with pytest.raises(EdgeBssError, match=message):
        count_sources(np.zeros(shape), rate, **settings)
