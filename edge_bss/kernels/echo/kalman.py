"""Learns the echo path: in each bin, a Kalman filter over the reference's last frames.

All mics hear the same reference, so they share one covariance. It undoes the correlation of overlapping frames, of
held notes and of stereo channels, which matters most in the bass; higher up, only small blocks on its diagonal are
kept. A Hermitian block P is stored as the real matrix Re P + Im P, which halves the work and cannot lose its symmetry.

Weights and covariances are updated element by element after their last other use, so they may be written in place.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from edge_bss.dimensions import BINS
from edge_bss.kernels.echo.cancel import TINY, frame_shapes
from edge_bss.kernels.linalg.complex import Complex
from edge_bss.kernels.program import Program, Shape

_BANDS = (slice(0, 64), slice(64, BINS))  # Below and above 1 kHz.
_HIGH_BLOCK_TAPS = 2
_PRIOR_DECAY = 0.72  # Of the echo's power, per tap.
_NEIGHBOURS = 16


class Running(NamedTuple):
    variance: jax.Array  # [BINS]: of the error.
    unlearnt: jax.Array  # [BINS]: the echo that the filter is still unsure of, as a share of the reference's envelope.


def blurred(power: jax.Array) -> jax.Array:
    """Each bin averaged with its two neighbours."""
    padded = jnp.concatenate([power[..., :1], power, power[..., -1:]], -1)
    return 0.6 * power + 0.2 * (padded[..., :-2] + padded[..., 2:])


def _covariance_shapes(references: int, taps: int) -> list[Shape]:
    """For each band, `[blocks, rows, columns, bins]`."""
    return [
        (taps // size, size * references, size * references, band.stop - band.start)
        for band, size in zip(_BANDS, (taps, _HIGH_BLOCK_TAPS), strict=True)
    ]


def adapt(mics: int, references: int, taps: int) -> Program:
    """Learn from the frame that was just cancelled.

    There is no double-talk detector. The error's own power stands for the talkers' in each bin, so the filter learns
    from whichever bins they leave free. After `frame_shapes` come the prediction, the reference's envelope, the
    covariances, the least variance as a share of that envelope, and each mic's weight in the error's power.
    """

    def step(running: Running, *inputs: jax.Array) -> tuple[Running, list[jax.Array]]:
        weights, history, heard = Complex(*inputs[:2]), Complex(*inputs[2:4]), Complex.from_planes(inputs[4])
        envelope, *covariances, floor, mic_weights = inputs[7:]
        error = heard - Complex(*inputs[5:7])
        variance = 0.25 * running.variance + 0.75 * blurred((error.power() * mic_weights[:, None]).sum(0))

        gains = [_gain(covariance, history[:, band]) for covariance, band in zip(covariances, _BANDS, strict=True)]
        gain = jax.tree.map(lambda *bands: jnp.concatenate([b.reshape(-1, b.shape[-1]) for b in bands], 1), *gains)
        product = gain * history
        uncertainty = 0.5 * jnp.abs((product.re - product.im).sum(0))  # x^T P conj(x)
        # The floor keeps the covariance within float32's precision when nothing but echo is heard.
        scale = 0.5 / (uncertainty + variance + floor * envelope + TINY)
        step = jax.lax.optimization_barrier(Complex(error.re - error.im, error.re + error.im) * scale)  # type: ignore[no-untyped-call]
        weights += gain * step[:, None]
        narrowed = [c - scale[band] * _outer(g) for c, g, band in zip(covariances, gains, _BANDS, strict=True)]

        # The uncertainty is that of a fresh frame; those that overlap it are about a third as uncertain.
        unlearnt = 0.6 * running.unlearnt + 0.4 * 0.3 * uncertainty / (envelope + TINY)
        return Running(variance, unlearnt), [weights.re, weights.im, *narrowed, unlearnt]

    inputs = [*frame_shapes(mics, references, taps), (mics, BINS), (mics, BINS), (BINS,)]
    inputs += [*_covariance_shapes(references, taps), (1,), (mics,)]
    return Program(step, Running(jnp.zeros(BINS), jnp.zeros(BINS)), inputs, data_tiling=False)


def _gain(stored: jax.Array, history: Complex) -> Complex:
    """(1 - i) P conj(x), which is (M - i M^T) conj(x) for the stored M, as `[blocks, rows, bins]`."""
    blocks = history.reshape(len(stored), 1, *stored.shape[2:])
    return Complex(stored, -stored.swapaxes(1, 2)).times_conjugate(blocks).sum(2)


def _outer(gain: Complex) -> jax.Array:
    """g g^H in the stored form."""
    row, column = gain[:, :, None], gain[:, None]
    return row.re * (column.re - column.im) + row.im * (column.re + column.im)


def loosen(references: int, taps: int) -> Program:
    """Forget some of what was learnt: move the covariances towards those of an echo that dies away exponentially.

    After the covariances come the review's spectra, and the shares of the error and of the prediction that are taken
    for unknown echo. The prior's scale comes from these alone, so no level is assumed of the mics or the reference.
    """
    shapes = _covariance_shapes(references, taps)
    decay = np.repeat([2, *(0.8 * _PRIOR_DECAY ** np.arange(taps - 1))], references).astype(np.float32)
    priors = [np.stack([np.diag(block) for block in decay.reshape(shape[:2])])[..., None] for shape in shapes]

    def step(state: tuple[()], *inputs: jax.Array) -> tuple[tuple[()], list[jax.Array]]:
        *covariances, powers, (error_share, echo_share) = inputs
        # A bin that the reference hardly fills takes after its neighbours, and they after the whole spectrum.
        around = powers.reshape(len(powers), -1, _NEIGHBOURS).mean(2)
        around = jnp.repeat(around + 0.1 * around.mean(1, keepdims=True), _NEIGHBOURS, 1)
        heard, error, echo, reference = powers + around + TINY
        unknown = error_share * jnp.minimum(error, heard)
        kept, added = jnp.maximum(0, 1 - unknown / heard - echo_share), (unknown + echo_share * echo) / reference
        kept, added = jax.lax.optimization_barrier((kept, added))  # type: ignore[no-untyped-call]
        return state, [kept[b] * c + added[b] * prior for c, prior, b in zip(covariances, priors, _BANDS, strict=True)]

    return Program(step, (), [*shapes, (4, BINS), (2,)], data_tiling=False)
