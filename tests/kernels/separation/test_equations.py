"""The room separator's compiled kernels against their equations in double precision, and against plain JAX."""

import numpy as np
import pytest

from edge_bss.api import load_kernels
from edge_bss.dimensions import BINS, FRAME_SAMPLES, SEPARATOR_FRAMES
from edge_bss.kernels.separation import talkers, wiener
from edge_bss.runtime.machine.kernel import Kernel, KernelKey
from edge_bss.runtime.separation.room import RoomSeparator
from edge_bss.runtime.stream.stages import Setup
from tools.kernels import CheckedKernel, last_calls
from tools.scenes import compose, throughout

MICS = 4
LIVE = np.ones(MICS)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def compiled(name, **sizes):
    key = KernelKey.of(f"separation.{name}", mics=MICS, **sizes)
    return Kernel(load_kernels([key])[key])


def gaussian(rng, *shape):
    return rng.standard_normal((*shape, 2)) @ [1, 1j] / np.sqrt(2)


def outer(vectors):
    return vectors[..., :, None] * vectors[..., None, :].conj()


def trace(matrices):
    return np.einsum("...mm->...", matrices).real


def covariances(rng, *batch):
    """`[*batch, bins, mics, mics]`, each mostly of one direction, with determinant 1."""
    matrices = outer(gaussian(rng, *batch, BINS, MICS)) + 0.05 * np.eye(MICS)
    return matrices / np.linalg.det(matrices).real[..., None, None] ** (1 / MICS)


def packed(matrices):
    return np.moveaxis(matrices.real + matrices.imag, -3, -1)


def planes(vectors, axis=0):
    """From `[..., bins, mics]`."""
    return np.stack([vectors.real, vectors.imag], axis).swapaxes(-1, -2)


def assert_close(ours, expected, share=1e-3):
    np.testing.assert_allclose(ours, expected, rtol=share, atol=share * np.abs(expected).mean())


def test_the_filter_is_the_multichannel_wiener_filter_of_the_variances_that_it_finds(rng):
    models, noise = covariances(rng, 3), 0.01 * covariances(rng)
    kernel, residual = compiled("wiener.separate", talkers=2), rng.uniform(0, 0.01, BINS)
    kernel.write(
        covariances=packed(models), inverses=packed(np.linalg.inv(models)), first_rows=planes(models[..., 0, :])
    )
    kernel.write(noise=packed(noise), whitener=packed(np.linalg.inv(noise)) / MICS, live=LIVE, odds=[1, 1, 0.03])
    speaker = (np.arange(BINS) >= 160).astype(int)  # The first talker has the bass, and the second the rest.
    roots = np.linalg.cholesky(models)[speaker, np.arange(BINS)]
    for _ in range(10):
        x = np.einsum("fmn,fn->fm", roots, gaussian(rng, BINS, MICS))
        separated = kernel(spectra=planes(x), residual=residual).separated

    levels = kernel.snapshot()
    assert np.mean(levels["variances"].argmax(0) == speaker) > 0.95
    powers = levels["variances"] / levels["variances"].sum(0) * levels["speech_power"]
    unit = models / trace(models)[..., None, None]
    sources = powers[..., None, None] * unit
    total = sources.sum(0) + noise + wiener.RESIDUAL_EXCESS * MICS * residual[:, None, None] * unit[-1]
    images = (sources @ np.linalg.solve(total, x[..., None]))[..., 0, 0]
    expected = [images.sum(0), *(images[:2] + levels["activity"][:2, None] * images[2])]
    assert_close(separated[0] + 1j * separated[1], np.array(expected))


def test_the_m_step_blends_what_was_heard_with_the_seats_prior(rng):
    sums, delays, reverberation = 3 * covariances(rng, 4), rng.uniform(-2, 2, (4, MICS)), covariances(rng)
    reverberation /= trace(reverberation)[:, None, None]
    kernel = compiled("talkers.models", talkers=4)
    made = kernel(sums=packed(sums), delays=delays, reverberation=packed(reverberation), live=LIVE)

    steering = np.exp(-2j * np.pi * np.arange(BINS)[:, None] / FRAME_SAMPLES * delays[:, None])
    prior = talkers.DIRECT_SHARE * outer(steering) / MICS + (1 - talkers.DIRECT_SHARE) * reverberation
    expected = np.concatenate([sums + talkers.PRIOR_POINTS * prior, reverberation[None]])
    expected = MICS * expected / trace(expected)[..., None, None] + talkers.LOADING * np.eye(MICS)
    expected /= np.linalg.det(expected).real[..., None, None] ** (1 / MICS)
    assert_close(made.covariances, packed(expected))
    assert_close(made.inverses, packed(np.linalg.inv(expected)))
    assert_close(made.first_rows, planes(expected[..., 0, :]))


def test_the_e_step_gives_a_lone_talker_tylers_sum(rng):
    inverses, x = np.linalg.inv(covariances(rng, 5)), gaussian(rng, SEPARATOR_FRAMES, BINS, MICS)
    speech = rng.uniform(size=(SEPARATOR_FRAMES, BINS))
    kernel = compiled("talkers.refine", talkers=4)
    sums = kernel(
        inverses=packed(inverses), spectra=planes(x, 1), speech=speech, live=LIVE, frame_shares=0.5, heard=[0, 1, 0, 0]
    ).sums

    power = trace(outer(x))
    directions, posteriors = outer(x) / power[..., None, None], speech * (power / power.mean(0)) ** 0.25
    weights = posteriors / trace(inverses[1] @ directions)
    weights *= posteriors.sum(0) / weights.sum(0)
    assert_close(sums[1], packed((weights[..., None, None] * directions).sum(0)))
    assert not sums[[0, 2, 3]].any()


def test_steady_noise_is_whitened_to_a_power_of_one_and_is_hardly_speech(rng):
    truth, kernel = covariances(rng), compiled("background.observe")
    truth /= trace(truth)[:, None, None]
    for _ in range(8):
        x = np.einsum("fmn,tfn->tfm", np.linalg.cholesky(truth), gaussian(rng, SEPARATOR_FRAMES, BINS, MICS))
        observed = kernel(spectra=planes(x, 1), residual=0, live=LIVE)
    assert np.median((observed.whitener * packed(truth)).sum((0, 1))) == pytest.approx(1, abs=0.1)
    noise = observed.noise / np.einsum("mmf->f", observed.noise)
    assert np.abs(noise - packed(truth)).mean() < 0.03
    assert observed.speech.mean() < 0.1


def test_every_compiled_kernel_agrees_with_plain_jax_on_what_a_room_gave_it():
    setup = Setup(mics=MICS)
    calls = last_calls(RoomSeparator, setup, compose(throughout(3, 17)).audio)
    assert {key for key, _, _ in calls} == set(RoomSeparator.kernel_keys(setup))
    for key, state, inputs in calls:
        kernel = CheckedKernel(key, rtol=0.01, atol=0, peak_share=0.002)
        kernel.kernel.restore(state)
        kernel(**inputs)
