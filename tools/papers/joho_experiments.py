"""The simulations of Joho and Mathis, section 4.2."""

from typing import NamedTuple

import numpy as np

from edge_bss import separate_instantaneous, separation_error_db

BLOCK = 16
RUNS_AT_ONCE = 32
TABLE_1 = {0.27: -10, 0.12: -15, 0.045: -20}  # Step size: final J in dB.
FIGURE_8 = {
    "A1, 5 sources": {"unknown": 5, "structure": "a1", "mu": 0.065},
    "A4": {"unknown": 5, "known": 5, "structure": "a4", "mu": 0.055, "eta": 0.001},
    "A5": {"unknown": 5, "known": 5, "structure": "a5", "mu": 0.035},
    "A1, 10 sources": {"unknown": 10, "structure": "a1", "mu": 0.03},
}
# The paper compares these in words only. A2 steps as far as equation 8; equation 6 gets a far larger step.
NON_BLIND = {
    "A2": {"structure": "a2", "eta": 0.05 / BLOCK},
    "A3, equation 8": {"structure": "a3", "mu": 0.05},
    "A3, equation 6": {"structure": "a3", "mu": 1.0, "equation": 6},
}


class Learning(NamedTuple):
    error_db: np.ndarray  # [blocks]: J in dB, averaged over the runs.
    one_run: np.ndarray  # [blocks, outputs, sources]: P_b.

    @property
    def samples(self):
        return BLOCK * np.arange(1, len(self.error_db) + 1)

    @property
    def final_db(self):
        return float(self.error_db[-len(self.error_db) // 5 :].mean())

    def samples_to(self, error_db):
        reached = self.samples[self.error_db <= error_db]
        return int(reached[0]) if len(reached) else np.inf


def laplace_sources(rng, *shape):
    """Of unit power."""
    return (rng.standard_exponential(shape, np.float32) - rng.standard_exponential(shape, np.float32)) * 0.5**0.5


def mixing_matrix(rng, sensors, sources, condition=100):
    """Random directions, and singular values spaced logarithmically from 1 down."""
    left, _, right = np.linalg.svd(rng.standard_normal((sensors, sources)), full_matrices=False)
    return (left * np.geomspace(1, 1 / condition, len(right))) @ right


def learn(*, runs, samples, structure, unknown=0, known=0, seed=0, **settings):
    """Average over `runs`, a multiple of 32, each with sources and a mixing matrix of its own."""
    rng = np.random.default_rng(seed)
    sensors = unknown if structure == "a4" else unknown + known
    errors = []
    for _ in range(runs // RUNS_AT_ONCE):
        mixing = np.array([mixing_matrix(rng, sensors, unknown + known) for _ in range(RUNS_AT_ONCE)], np.float32)
        sources = laplace_sources(rng, RUNS_AT_ONCE, samples, unknown + known)
        references = sources[..., unknown:] if known else None
        result = separate_instantaneous(sources @ mixing.swapaxes(1, 2), references, structure=structure, **settings)
        transfer = result.transfer(mixing)
        errors.extend(separation_error_db(transfer))
    return Learning(np.mean(errors, axis=0), transfer[0].copy())


def table_1(runs):
    return {mu: learn(runs=runs, samples=24_000, structure="a1", unknown=10, mu=mu) for mu in TABLE_1}


def figure_8(runs, samples):
    return {name: learn(runs=runs, samples=samples, score="sign", **setup) for name, setup in FIGURE_8.items()}


def non_blind(runs):
    return {name: learn(runs=runs, samples=24_000, known=5, **setup) for name, setup in NON_BLIND.items()}
