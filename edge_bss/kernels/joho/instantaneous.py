"""The structures A0 to A5 of Joho and Mathis on real, instantaneous mixtures, many blocks a call.

A1, A3, A4 and A5 are all the general A0 with some of its parts absent. Independent runs lie along the lanes.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from edge_bss.dimensions import SILENT_POWER
from edge_bss.kernels.joho import updates
from edge_bss.kernels.linalg.matrices import identity, product, solve
from edge_bss.kernels.program import Program

_LOADING = 1e-4  # Keeps equation 11 invertible when references are alike, or a block is shorter than their number.


class State(NamedTuple):
    demixing: Float[Array, "sensors sensors runs"]  # W
    canceller: Float[Array, "sensors cancelled runs"] | None  # H
    reference_correlation: Float[Array, "estimated estimated runs"] | None
    blocks_heard: Float[Array, "runs"]  # Behind `reference_correlation`.


class Settings(NamedTuple):
    mu: Float[Array, ""]
    eta: Float[Array, ""]
    use_sign: Float[Array, ""]  # 1 for the sign score, 0 for tanh.


class Course(NamedTuple):
    """The outputs u, and W and H after each block."""

    outputs: Float[Array, "blocks sensors block runs"]
    demixing: Float[Array, "blocks sensors sensors runs"]
    canceller: Float[Array, "blocks sensors cancelled runs"] | None


def general(sensors: int, cancelled: int, equalised: int, equation: int, block: int, blocks: int, runs: int) -> Program:
    """A0. The signals are the sensors, the references to cancel, then those to equalise.

    `equation` is the update of W: 3, 6, or 10, which covers 8 and 9.
    """
    blind = sensors - equalised

    def adapt(state: State, signals: Array, settings: Settings) -> tuple[State, Course]:
        mu, eta, use_sign = settings
        demixing, canceller, reference_correlation, blocks_heard = state
        mixtures, to_cancel, known = jnp.split(signals, [sensors, sensors + cancelled])
        heard = _heard(mixtures)
        mu *= heard
        if canceller is not None:
            mixtures = updates.cancel(mixtures, canceller, to_cancel)
            canceller = updates.lms_step(canceller, mixtures, to_cancel, eta * heard)
        outputs = product(demixing, mixtures)
        scores = _score(outputs[:blind], use_sign)
        error = updates.correlation_error(outputs, scores, known)
        if equation == 3:
            demixing = updates.natural_gradient_step(demixing, error, mu)
        elif equation == 6:
            demixing = updates.lms_step(demixing, known - outputs, mixtures, mu / block)
        elif reference_correlation is None:
            demixing = updates.inversion_lemma_step(demixing, error, mu)
        else:
            # A memory no longer than the filter's own keeps a reference's sudden onset from overshooting.
            blocks_heard += heard
            weight = jnp.maximum(mu, heard / jnp.maximum(blocks_heard, 1))
            reference_correlation += weight * (updates.correlation(known, known) - reference_correlation)
            loaded = reference_correlation + identity(equalised) * (_LOADING * reference_correlation + SILENT_POWER)
            demixing = updates.inversion_lemma_step(demixing, error, mu, updates.source_correlation(blind, loaded))
        return State(demixing, canceller, reference_correlation, blocks_heard), Course(outputs, demixing, canceller)

    sizes = {"sensors": sensors, "cancelled": cancelled, "estimated": equalised if equation == 10 else 0}
    sizes |= {"channels": sensors + cancelled + equalised, "block": block, "blocks": blocks, "runs": runs}
    return Program(partial(_block_by_block, adapt), {"demixing": identity(sensors)}, **sizes)


def identifier(sensors: int, block: int, blocks: int, runs: int) -> Program:
    """A2, which learns H by equation 4 and takes its inverse for W. The signals are as in `general`."""
    start = identity(sensors)

    def adapt(state: State, signals: Array, settings: Settings) -> tuple[State, Course]:
        assert state.canceller is not None
        mixtures, references = jnp.split(signals, 2)
        errors = updates.cancel(mixtures, state.canceller, references)
        canceller = updates.lms_step(state.canceller, errors, references, settings.eta * _heard(mixtures))
        demixing = solve(canceller, jnp.tile(start, runs), pivoting=True)
        course = Course(product(state.demixing, mixtures), demixing, canceller)
        return state._replace(demixing=demixing, canceller=canceller), course

    sizes = {"sensors": sensors, "cancelled": sensors, "estimated": 0}
    sizes |= {"channels": 2 * sensors, "block": block, "blocks": blocks, "runs": runs}
    return Program(partial(_block_by_block, adapt), {"demixing": start, "canceller": start}, **sizes)


def _score(outputs: jax.Array, use_sign: jax.Array) -> jax.Array:
    """g(u): 1.5 sign(u) or 2 tanh(u)."""
    sign = (outputs > 0).astype(jnp.float32) - (outputs < 0)
    return use_sign * 1.5 * sign + (1 - use_sign) * 2 * jnp.tanh(outputs)


def _heard(mixtures: jax.Array) -> jax.Array:
    """0 for a block of digital silence, on which the blind update would only make W grow; otherwise 1."""
    return ((mixtures * mixtures).sum((0, 1)) > 0).astype(jnp.float32)


def _block_by_block(
    adapt: Callable[[State, Array, Settings], tuple[State, Course]],
    state: State,
    *,
    signals: Float[Array, "blocks channels block runs"],
    mu: Float[Array, ""],
    eta: Float[Array, ""],
    use_sign: Float[Array, ""],
) -> tuple[State, Course]:
    settings = Settings(mu, eta, use_sign)
    return jax.lax.scan(lambda carried, block: adapt(carried, block, settings), state, signals)
