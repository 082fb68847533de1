"""The room separator's compiled kernels against their equations in double precision, and against plain JAX."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from edge_bss.api import load_kernels
from edge_bss.dimensions import BINS, FRAME_SAMPLES, SEPARATOR_FRAMES
from edge_bss.kernels.linalg import hermitian
from edge_bss.kernels.linalg.complex import Complex
from edge_bss.kernels.program import zeros_of
from edge_bss.kernels.separation import talkers, wiener
from edge_bss.kernels.separation.classes import BAND_BINS, BANDS, STRANGER, Models, axes
from edge_bss.kernels.separation.mixture import FIRST_BIN, LOADING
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


def single(values):
    return jnp.asarray(values, jnp.float32)


def assert_close(ours, expected, share=1e-3):
    np.testing.assert_allclose(ours, expected, rtol=share, atol=share * np.abs(expected).mean())


def unit(matrices):
    return matrices / trace(matrices)[..., None, None]


def estimated(rng, **given):
    inputs = {
        "sums": 3 * covariances(rng, 4),
        "delays": rng.uniform(-2, 2, (4, MICS)),
        "reverberation": unit(covariances(rng) + 20),
        "noise": 0.01 * covariances(rng),
    } | given
    packed_inputs = {name: part if name == "delays" else packed(part) for name, part in inputs.items()}
    return inputs, compiled("talkers.estimate", talkers=4)(**packed_inputs, live=LIVE).models


def test_the_images_are_those_of_the_multichannel_wiener_filter_and_add_up_to_the_mic(rng):
    settled, latest = unit(covariances(rng, 4)), unit(covariances(rng, 4))[:, :BANDS]
    x, variances = gaussian(rng, BINS, MICS), rng.dirichlet(np.ones(12), BINS).T.reshape(3, 4, BINS)
    models = zeros_of(Models, **axes(MICS, 2))._replace(
        covariances=single(packed(settled)), first_rows=single(planes(settled[..., 0, :]))
    )
    vector = Complex.from_planes(single(planes(x)))
    images = jax.jit(wiener.images)(vector, single(variances), models, single(packed(latest)), single(LIVE))

    parts = np.broadcast_arrays(settled, latest.repeat(BAND_BINS, axis=1), settled[STRANGER])
    classes = (variances[..., None, None] * parts).sum(0)
    expected = (classes @ np.linalg.solve(classes.sum(0), x[..., None]))[..., 0, 0]
    assert_close(images[0] + 1j * images[1], expected)
    assert_close(images.sum(1), planes(x)[:, 0])


def test_the_solvers_gradient_is_that_of_the_plain_inverse(rng):
    matrix, x = single(packed(covariances(rng))), Complex.from_planes(single(planes(gaussian(rng, BINS, MICS))))

    def plain(matrix, x):
        full = hermitian.unpack(matrix)
        solved = jnp.linalg.solve((full.re + 1j * full.im).transpose(2, 0, 1), (x.re + 1j * x.im).T[..., None])[..., 0]
        return Complex(solved.real.T, solved.imag.T)

    ours, expected = (
        jax.jit(jax.grad(lambda *given, solve=solve: solve(*given).power()[0].sum(), (0, 1)))(matrix, x)
        for solve in (hermitian.solve, plain)
    )
    for part, truth in zip(jax.tree.leaves(ours), jax.tree.leaves(expected), strict=True):
        assert_close(part, truth, 0.01)


def test_the_m_step_blends_what_was_heard_with_the_direct_sound(rng):
    given, made = estimated(rng)
    room = given["reverberation"]
    steering = np.exp(-2j * np.pi * np.arange(BINS)[:, None] / FRAME_SAMPLES * given["delays"][:, None])
    direct = outer(steering * np.einsum("fmm->fm", room).real ** 0.5)
    people = given["sums"] + talkers.PRIOR_POINTS * (talkers.DIRECT_SHARE * direct + (1 - talkers.DIRECT_SHARE) * room)
    rest = unit(given["noise"]) + talkers.NOISE_REVERBERATION * room
    expected = unit(np.concatenate([people, [room, rest]]) * (1 + LOADING * np.eye(MICS)))
    assert_close(made.covariances, packed(expected))
    assert_close(made.first_rows, planes(expected[..., 0, :]))
    scales = np.linalg.det(expected).real[..., None, None] ** (1 / MICS)
    assert_close(made.inverses, packed(np.linalg.inv(expected) * scales))


def test_a_new_talkers_model_takes_each_mics_gain_and_polarity_from_the_room(rng):
    given, matched = estimated(rng, sums=0 * covariances(rng, 4))
    gains = outer(np.array([1, 0.1, -1, 2]))
    _, unmatched = estimated(rng, **given | {"reverberation": unit(gains * given["reverberation"])})
    expected = matched.covariances[:4] * gains[..., None]
    assert_close(unmatched.covariances[:4], expected / np.einsum("kmmf->kf", expected)[:, None, None])


def test_the_e_step_gives_a_lone_talker_tylers_sum(rng):
    inverses, x = np.linalg.inv(covariances(rng, 4)), gaussian(rng, SEPARATOR_FRAMES, BINS, MICS)
    speech = rng.uniform(size=(SEPARATOR_FRAMES, BINS))
    kernel = compiled("talkers.refine", talkers=4)
    sums = kernel(
        inverses=packed(inverses), spectra=planes(x, 1), speech=speech, live=LIVE, frame_shares=0.5, seated=[0, 1, 0, 0]
    ).sums

    power = trace(outer(x))
    onsets = np.maximum(1 - np.vstack([power[:1], power[:-1]]) / power, 0)
    directions, posteriors = (
        outer(x) / power[..., None, None],
        speech * (power / power.mean(0)) ** 0.25 * (0.5 + onsets),
    )
    weights = posteriors / trace(inverses[1] @ directions)
    weights *= posteriors.sum(0) / weights.sum(0)
    assert_close(sums[1, ..., FIRST_BIN:], packed((weights[..., None, None] * directions).sum(0))[..., FIRST_BIN:])
    assert not sums[[0, 2, 3]].any()


def test_steady_noise_is_whitened_to_a_power_of_one_and_is_hardly_speech(rng):
    truth, kernel = covariances(rng), compiled("background.observe")
    truth /= trace(truth)[:, None, None]
    for _ in range(8):
        x = np.einsum("fmn,tfn->tfm", np.linalg.cholesky(truth), gaussian(rng, SEPARATOR_FRAMES, BINS, MICS))
        observed = kernel(spectra=planes(x, 1), residual=0, live=LIVE)
    assert np.median((observed.whitener * packed(truth)).sum((0, 1))) == pytest.approx(1, abs=0.1)
    noise = observed.noise[..., FIRST_BIN:]
    assert np.abs(noise / np.einsum("mmf->f", noise) - packed(truth)[..., FIRST_BIN:]).mean() < 0.03
    assert observed.speech.mean() < 0.1


def test_every_compiled_kernel_agrees_with_plain_jax_on_what_a_room_gave_it():
    setup = Setup(mics=MICS)
    calls = last_calls(RoomSeparator, setup, compose(throughout(3, 17)).audio)
    assert {key for key, _, _ in calls} == set(RoomSeparator.kernel_keys(setup))
    for key, state, inputs in calls:
        kernel = CheckedKernel(key, rtol=0.01, atol=0, peak_share=0.002)
        kernel.kernel.restore(state)
        kernel(**inputs)
