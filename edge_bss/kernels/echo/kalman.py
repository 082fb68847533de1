"""Learns the echo path: in each bin, a Kalman filter over the reference's last frames.

With x the reference's history, e a mic's error and v the power of all that is not echo:

    k = P x* / (x^T P x* + v)        w += k e        P -= k x^T P

The state-space view of an echo path is Enzner and Vary's (2006). All mics hear the same reference, so they share one
covariance P. It undoes the correlation of overlapping frames, of held notes and of stereo channels, which matters most
in the bass; higher up, only small blocks on its diagonal are kept. P is packed as in `linalg.hermitian`.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from edge_bss.dimensions import BINS, TINY
from edge_bss.kernels.echo.shared import (
    Envelope,
    EnvelopeShare,
    Heard,
    HighCovariance,
    History,
    LowCovariance,
    Predicted,
    Reviewed,
    Weights,
)
from edge_bss.kernels.linalg import hermitian
from edge_bss.kernels.linalg.complex import Complex, concatenate
from edge_bss.kernels.program import Program

_BANDS = (slice(0, 64), slice(64, BINS))  # Below and above 1 kHz.
_HIGH_BLOCK_TAPS = 2
_PRIOR_DECAY = 0.72  # Of the echo's power, per tap.
_NEIGHBOURS = 16


class Running(NamedTuple):
    variance: Float[Array, "bins"]  # Of the error.
    unlearnt: Float[
        Array, "bins"
    ]  # The echo that the filter is still unsure of, as a share of the reference's envelope.


class Adapted(NamedTuple):
    weights: Weights
    low_covariance: LowCovariance
    high_covariance: HighCovariance
    unlearnt: EnvelopeShare


class Inflated(NamedTuple):
    low_covariance: LowCovariance
    high_covariance: HighCovariance


def blurred(power: jax.Array) -> jax.Array:
    """Each bin averaged with its two neighbours."""
    padded = jnp.concatenate([power[..., :1], power, power[..., -1:]], -1)
    return 0.6 * power + 0.2 * (padded[..., :-2] + padded[..., 2:])


def _sizes(references: int, taps: int) -> dict[str, int]:
    low, high = _BANDS
    return {
        "lags": taps * references,
        "blocks": taps // _HIGH_BLOCK_TAPS,
        "block_lags": _HIGH_BLOCK_TAPS * references,
        "low_bins": low.stop - low.start,
        "high_bins": high.stop - high.start,
    }


def adapt_step(
    state: Running,
    *,
    weights: Weights,
    history: History,
    heard: Heard,
    predicted: Predicted,
    reference_envelope: Envelope,
    low_covariance: LowCovariance,
    high_covariance: HighCovariance,
    least_variance: Float[Array, "1"],  # As a share of the envelope.
    mic_weights: Float[Array, "mics"],  # In the error's power.
) -> tuple[Running, Adapted]:
    """Learn from the frame that was just cancelled.

    There is no double-talk detector. The error's own power stands for the talkers' in each bin, so the filter learns
    from whichever bins they leave free.
    """
    covariances = low_covariance, high_covariance
    error = Complex.from_planes(heard) - predicted
    variance = 0.25 * state.variance + 0.75 * blurred((error.power() * mic_weights[:, None]).sum(0))

    gains = [_gain(covariance, history[:, band]) for covariance, band in zip(covariances, _BANDS, strict=True)]
    gain = concatenate([band.reshape(-1, band.shape[-1]) for band in gains], 1)
    product = gain * history
    uncertainty = 0.5 * jnp.abs((product.re - product.im).sum(0))  # x^T P x*
    # The least variance keeps the covariance within float32's precision when nothing but echo is heard.
    scale = 0.5 / (uncertainty + variance + least_variance * reference_envelope + TINY)
    step = jax.lax.optimization_barrier(Complex(error.re - error.im, error.re + error.im) * scale)  # type: ignore[no-untyped-call]
    weights += gain * step[:, None]
    low, high = (c - scale[band] * hermitian.outer(g) for c, g, band in zip(covariances, gains, _BANDS, strict=True))

    # The uncertainty is that of a fresh frame; those that overlap it are about a third as uncertain.
    unlearnt = 0.6 * state.unlearnt + 0.4 * 0.3 * uncertainty / (reference_envelope + TINY)
    return Running(variance, unlearnt), Adapted(weights, low, high, unlearnt)


def adapt(mics: int, references: int, taps: int) -> Program:
    return Program(adapt_step, mics=mics, **_sizes(references, taps))


def _gain(
    packed: Float[Array, "blocks rows rows bins"], history: Float[Complex, "lags bins"]
) -> Float[Complex, "blocks rows bins"]:
    """(1 - i) P x*, which is (M - i M^T) x* for the packed M."""
    blocks = history.reshape(len(packed), 1, *packed.shape[2:])
    return Complex(packed, -packed.swapaxes(1, 2)).times_conjugate(blocks).sum(2)


def inflate(references: int, taps: int) -> Program:
    """Forget some of what was learnt: move the covariance towards that of an echo that dies away exponentially.

    Shares of the last review's error and prediction are taken for unknown echo. The prior's scale comes from these
    alone, so no level is assumed of the mics or the reference.
    """
    sizes = _sizes(references, taps)
    decay = np.repeat([2, *(0.8 * _PRIOR_DECAY ** np.arange(taps - 1))], references).astype(np.float32)
    priors = [
        np.stack([np.diag(part) for part in np.split(decay, blocks)])[..., None] for blocks in (1, sizes["blocks"])
    ]

    def step(
        *,
        low_covariance: LowCovariance,
        high_covariance: HighCovariance,
        reviewed: Reviewed,
        error_share: Float[Array, ""],
        echo_share: Float[Array, ""],
    ) -> Inflated:
        # A bin that the reference hardly fills takes after its neighbours, and they after the whole spectrum.
        around = reviewed.reshape(len(reviewed), -1, _NEIGHBOURS).mean(2)
        around = jnp.repeat(around + 0.1 * around.mean(1, keepdims=True), _NEIGHBOURS, 1)
        heard, error, echo, reference = reviewed + around + TINY
        unknown = error_share * jnp.minimum(error, heard)
        kept, added = jnp.maximum(0, 1 - unknown / heard - echo_share), (unknown + echo_share * echo) / reference
        kept, added = jax.lax.optimization_barrier((kept, added))  # type: ignore[no-untyped-call]
        bands = zip((low_covariance, high_covariance), priors, _BANDS, strict=True)
        return Inflated(*(kept[band] * covariance + added[band] * prior for covariance, prior, band in bands))

    return Program(step, **sizes)
