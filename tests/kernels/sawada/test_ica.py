"""Per-bin ICA and its scaling, on mixtures whose answer is known."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from edge_bss.kernels.linalg.complex import Complex
from edge_bss.kernels.sawada import rule as sawada
from edge_bss.kernels.sawada.ica import independent_components

MICS, FRAMES, BINS = 3, 400, 16
ALL_FRAMES, ALL_MICS = np.ones(FRAMES, np.float32), np.ones(MICS, np.float32)


def gaussian(rng, *shape):
    return rng.normal(size=shape) + 1j * rng.normal(size=shape)


def images(sources, seed=0):
    """`[sources, mics, frames, bins]`: sparse sources, each as the mics hear it."""
    rng = np.random.default_rng(seed)
    signals = gaussian(rng, sources, 1, FRAMES, BINS) * rng.lognormal(0, 1, (sources, 1, FRAMES, BINS))
    return signals * gaussian(rng, sources, MICS, 1, BINS)


@jax.jit
def _analyse(real, imaginary, frame_mask, live):
    components = independent_components(Complex(real, imaginary), frame_mask, live, 8)
    following = sawada.envelope_correlations(components, frame_mask, (1, 2))
    classes = sawada.classify(sawada.component_quantities(components, following), 0.01, 0.2, 0.5)
    return jnp.sort(components.power().sum(1), axis=0), sawada.count_votes(classes == sawada.SIGNAL)


def analyse(mixture, frame_mask=ALL_FRAMES, live=ALL_MICS):
    """Each bin's powers, weakest first, and the votes."""
    return map(np.asarray, _analyse(mixture.real, mixture.imag, frame_mask, live))


def test_each_component_has_its_sources_power_at_the_mics():
    heard = images(3)
    powers, _ = analyse(heard.sum(0))
    errors_db = 10 * np.log10(powers / np.sort((np.abs(heard) ** 2).sum((1, 2)), axis=0))
    assert np.quantile(np.abs(errors_db), 0.9) < 1


@pytest.mark.parametrize("sources", [1, 2, 3])
def test_noise_free_mixtures_are_counted(sources):
    _, votes = analyse(images(sources).sum(0))
    assert votes[sources] >= BINS - 2


def test_masked_frames_and_mics_take_no_part():
    mixture = images(2).sum(0)
    spoilt = mixture.copy()
    spoilt[1], spoilt[:, 300:] = 1e3, -1e3
    masked, _ = analyse(spoilt, (np.arange(FRAMES) < 300).astype(np.float32), np.float32([1, 0, 1]))
    left_out, _ = analyse(mixture[::2, :300], ALL_FRAMES[:300], ALL_MICS[:2])
    np.testing.assert_allclose(masked[1:], left_out, rtol=0.01)
    assert not masked[0].any()


def test_silence_votes_for_nobody():
    powers, votes = analyse(np.zeros((MICS, FRAMES, BINS), complex))
    assert not powers.any()
    assert votes[0] == BINS
