"""The structures A0 to A5 of Joho and Mathis on real, instantaneous mixtures, many blocks a call.

A1, A3, A4 and A5 are all the general A0 with some of its parts absent. Independent runs lie along the lanes.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp

from edge_bss.kernels.joho import updates
from edge_bss.kernels.linalg.small_matrices import identity, power, product, solve
from edge_bss.kernels.program import Program

_LOADING = 1e-4  # Keeps equation 11 invertible when references are alike, or a block is shorter than their number.
_TINY = 1e-18


class State(NamedTuple):
    demixing: jax.Array  # W
    canceller: jax.Array | None  # H
    reference_correlation: jax.Array | None
    blocks_heard: jax.Array | None  # Behind `reference_correlation`.


def general(sensors: int, cancelled: int, equalised: int, equation: int, block: int, blocks: int, runs: int) -> Program:
    """A0. The signals are the sensors, the references to cancel, then those to equalise.

    Outputs u, and W and H after each block. `equation` is the update of W: 3, 6, or 10, which covers 8 and 9.
    """
    blind = sensors - equalised

    def adapt(state: State, signals: jax.Array, settings: jax.Array) -> tuple[State, list[jax.Array]]:
        mu, eta, use_sign = settings
        demixing, canceller, reference_correlation, blocks_heard = state
        mixtures, to_cancel, known = jnp.split(signals, [sensors, sensors + cancelled], axis=1)
        heard = _heard(mixtures)
        mu *= heard
        if canceller is not None:
            mixtures = updates.cancel(mixtures, canceller, to_cancel)
            canceller = updates.lms_step(canceller, mixtures, to_cancel, eta * heard)
        outputs = product(demixing, mixtures)
        scores = _score(outputs[:, :blind], use_sign)
        error = updates.correlation_error(outputs, scores, known)
        if equation == 3:
            demixing = updates.natural_gradient_step(demixing, error, mu)
        elif equation == 6:
            demixing = updates.lms_step(demixing, known - outputs, mixtures, mu / block)
        elif reference_correlation is None or blocks_heard is None:
            demixing = updates.inversion_lemma_step(demixing, error, mu)
        else:
            # A memory no longer than the filter's own keeps a reference's sudden onset from overshooting.
            blocks_heard += heard
            weight = jnp.maximum(mu, heard / jnp.maximum(blocks_heard, 1))
            reference_correlation += weight * (updates.correlation(known, known) - reference_correlation)
            loaded = reference_correlation + identity(1, equalised) * (_LOADING * reference_correlation + _TINY)
            demixing = updates.inversion_lemma_step(demixing, error, mu, updates.source_correlation(blind, loaded))
        history = [outputs, demixing] if canceller is None else [outputs, demixing, canceller]
        return State(demixing, canceller, reference_correlation, blocks_heard), history

    estimates = equalised and equation == 10
    state = State(
        demixing=jnp.tile(identity(1, sensors), runs),
        canceller=jnp.zeros((1, sensors, cancelled, runs)) if cancelled else None,
        reference_correlation=jnp.zeros((1, equalised, equalised, runs)) if estimates else None,
        blocks_heard=jnp.zeros(runs) if estimates else None,
    )
    return _block_by_block(adapt, state, (blocks, 1, sensors + cancelled + equalised, block, runs))


def identifier(sensors: int, block: int, blocks: int, runs: int) -> Program:
    """A2, which learns H by equation 4 and takes its inverse for W. Signals and outputs are as in `general`."""
    start = jnp.tile(identity(1, sensors), runs)

    def adapt(state: State, signals: jax.Array, settings: jax.Array) -> tuple[State, list[jax.Array]]:
        assert state.canceller is not None
        mixtures, references = jnp.split(signals, 2, axis=1)
        errors = updates.cancel(mixtures, state.canceller, references)
        canceller = updates.lms_step(state.canceller, errors, references, settings[1] * _heard(mixtures))
        demixing = solve(canceller, start, pivoting=True)
        return State(demixing, canceller, None, None), [product(state.demixing, mixtures), demixing, canceller]

    return _block_by_block(adapt, State(start, start, None, None), (blocks, 1, 2 * sensors, block, runs))


def _score(outputs: jax.Array, use_sign: jax.Array) -> jax.Array:
    """g(u): 1.5 sign(u) or 2 tanh(u)."""
    sign = (outputs > 0).astype(jnp.float32) - (outputs < 0)
    return use_sign * 1.5 * sign + (1 - use_sign) * 2 * jnp.tanh(outputs)


def _heard(mixtures: jax.Array) -> jax.Array:
    """0 for a block of digital silence, on which the blind update would only make W grow; otherwise 1."""
    return (power(mixtures).sum((0, 1)) > 0).astype(jnp.float32)


def _block_by_block(
    adapt: Callable[[State, jax.Array, jax.Array], tuple[State, list[jax.Array]]], start: State, shape: tuple[int, ...]
) -> Program:
    """The inputs are the blocks of signals, and the settings: mu, eta, and 1 for the sign score or 0 for tanh."""

    def step(state: State, signals: jax.Array, settings: jax.Array) -> tuple[State, list[jax.Array]]:
        return jax.lax.scan(lambda carried, block: adapt(carried, block, settings), state, signals)

    return Program(step, start, [shape, (3,)], data_tiling=False)
