"""Where W starts from: a beam for each source, which takes the mics down to as many sensors as there are sources.

A talker's beam is the multichannel Wiener filter p_k R_k (sum of p_j R_j + noise)^-1, for spatial covariances R that
are learnt from the tracker's findings. The powers p are fitted to the mics' covariance by maximum likelihood. All beams
are given unit power, as the paper assumes of its sources.

An instantaneous mixture has none of the delays by which the tracker knows people. There the beams are the mics.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from edge_bss.dimensions import SILENT_POWER, TINY, talker_channels
from edge_bss.kernels.linalg import hermitian
from edge_bss.kernels.linalg.complex import Complex, concatenate
from edge_bss.kernels.linalg.matrices import adjoint, diagonal, identity, product, times_adjoint
from edge_bss.kernels.program import Program
from edge_bss.kernels.separation.mixture import first_live, in_use

FITTING_STEPS = 4
LOADING = 1e-5  # Of each mic's own power.


class Beams(NamedTuple):
    """The signals are the mics less their echo and then, for A5, the equalised tap of each reference."""

    filters: Float[Complex, "size signals bins"]  # The talkers' channels, then A5's references.
    levels: Float[Array, "size bins"]  # How much of each beam makes up the talk at the first mic.
    used: Float[Array, "size"]
    coherence: Float[Complex, "size size bins"]  # Of the beams.


class Started(NamedTuple):
    beams: Beams
    in_phase: Float[
        Array, ""
    ]  # The squared real part of the coherence, over the bins, in the pair of mics with most...
    out_of_phase: Float[Array, ""]  # ...and the squared imaginary part.


def beams(mics: int, equalised: int) -> Program:
    def step(
        *,
        talkers: Float[Array, "talkers mics mics bins"],
        habits: Float[Array, "talkers bins"],
        weights: Float[Array, "talkers"],
        noise: Float[Array, "mics mics bins"],
        noise_power: Float[Array, "bins"],
        covariance: Float[Array, "signals signals bins"],
        paths: Float[Complex, "mics equalised bins"] | None,
        equalising: Float[Array, ""],
        instantaneous: Float[Array, ""],
        live: Float[Array, "mics"],
    ) -> Started:
        """`weights` is 0 for a channel that nobody has. `paths` are the columns of H that A5 leaves to W."""
        heard = covariance[:mics, :mics] * (live[:, None] * live)[..., None]
        power = hermitian.trace(heard) + SILENT_POWER
        noise *= jnp.minimum(noise_power / power, 1)
        powers = _fitted(talkers, jnp.exp(habits) * weights[:, None], noise, heard / power, live)
        model = _model(talkers, powers, noise)
        wanted = hermitian.row(talkers, first_live(live)) * powers[:, None]
        signals = hermitian.unpack(covariance + SILENT_POWER * identity(len(covariance)))
        if paths is not None:
            known_powers = diagonal(covariance)[mics:] + SILENT_POWER
            paths *= live[:, None, None] * equalising
            learnt = paths + signals[:mics, mics:] * (live[:, None, None] * equalising / known_powers)
            echoes = learnt * jnp.sqrt(known_powers / power)
            model += hermitian.outer_sum(echoes, 1.0, 1)
            wanted = concatenate([wanted, adjoint(echoes)], 0)
        filters = in_use(product(wanted, hermitian.unpack(_inverse(model, live))), live)
        if paths is not None:  # The sensors of A5 still hold this part of the echo.
            filters = concatenate([filters, product(filters, paths)], 1)
        among = times_adjoint(product(filters, signals), filters)
        levels = jnp.sqrt(jnp.maximum(diagonal(among.re), 0))
        scales = jnp.where(levels > 0, 1 / (levels + TINY), 0)
        used = jnp.concatenate([jnp.sign(weights), jnp.full(equalised, equalising)])
        aimed = Beams(filters * scales[:, None], levels * is_talker[:, None], used, among * scales[:, None] * scales)

        level = jnp.sqrt(power / mics)
        picks = identity(*filters.shape[:2]) * is_talker[:, None, None]
        at_first_mic = (picks[:, :mics] * first_live(live)[:, None]).sum(1) * level
        sensors = in_use(Complex.of(picks / level), jnp.ones(mics + equalised))
        plain = Beams(sensors, at_first_mic, is_talker, among.map(jnp.zeros_like))
        chosen = jax.tree.map(lambda *both: jnp.where(instantaneous > 0, *both), plain, aimed)
        return Started(chosen, *_phases(signals[:mics, :mics]))

    sizes = axes(mics, equalised)
    is_talker = jnp.asarray(np.arange(sizes["size"]) < talker_channels(mics), jnp.float32)
    return Program(step, mics=mics, talkers=talker_channels(mics), equalised=equalised, **sizes)


def axes(mics: int, equalised: int) -> dict[str, int]:
    return {"size": talker_channels(mics) + equalised, "signals": mics + equalised}


def _phases(covariance: Complex) -> tuple[Array, Array]:
    scales = jax.lax.rsqrt(diagonal(covariance.re))
    coherence = covariance * scales * scales[:, None] * (1 - identity(len(scales)))
    return (coherence.re**2).mean(-1).max(), (coherence.im**2).mean(-1).max()


def _model(talkers: Array, powers: Array, noise: Array) -> Array:
    return hermitian.weighted_sum(powers[:, None, None], talkers, 0) + noise


def _inverse(model: Array, live: Array) -> Array:
    ones = identity(len(live))
    return hermitian.invert(model * (1 + LOADING * ones) + ones * jnp.where(live, 1e-9, 1)[:, None])[0]


def _fitted(talkers: Array, first_guess: Array, noise: Array, heard: Array, live: Array) -> Array:
    """Multiplicative steps, p_k tr(R_k S^-1 C S^-1) / tr(R_k S^-1), for the model S and the heard covariance C."""

    def improved(_: Array, powers: Array) -> Array:
        inverse = _inverse(_model(talkers, powers, noise), live)
        full = hermitian.unpack(inverse)
        between = product(product(full, hermitian.unpack(heard)), full)
        ratios = hermitian.inner(talkers, between.re + between.im) / (hermitian.inner(talkers, inverse) + TINY)
        return powers * ratios.clip(0.3, 3)

    fitted: Array = jax.lax.fori_loop(0, FITTING_STEPS, improved, first_guess / (first_guess.sum(0) + TINY))
    return fitted
