"""Both counts of Sawada et al. on a whole clip, a few bins a call."""

import jax
import jax.numpy as jnp

from edge_bss.kernels.linalg.complex import Complex
from edge_bss.kernels.linalg.whitening import TINY
from edge_bss.kernels.program import Program
from edge_bss.kernels.sawada.eigenvalue import principal_powers
from edge_bss.kernels.sawada.ica import independent_components
from edge_bss.kernels.sawada.rule import Quantities, classify, letter_quantities

ITERATIONS = 10
DELAYS = (2, 4)  # The stream's 32 and 64 ms, in frames of 16 ms.


def clip(method: str, mics: int, frames: int, bins: int) -> Program:
    """Takes spectra, a mask of the frames in use (the others are zero), and the letter's three thresholds.

    Returns the components' normalised powers, correlations and classes, and each bin's power in all.
    """

    def step(
        state: tuple[()], spectra: jax.Array, frame_mask: jax.Array, thresholds: jax.Array
    ) -> tuple[tuple[()], list[jax.Array]]:
        if method == "ica":
            components = independent_components(Complex.from_planes(spectra), frame_mask, jnp.ones(mics), ITERATIONS)
            total = components.power().sum((0, 1))
            quantities = letter_quantities(components, frame_mask, DELAYS)
        else:
            powers = principal_powers(spectra)
            total = powers.sum(0)
            quantities = Quantities(powers / (total + TINY), jnp.zeros_like(powers))
        return state, [*quantities, classify(quantities, *thresholds), total / frame_mask.sum()]

    return Program(step, (), [(2, mics, frames, bins), (frames,), (3,)], data_tiling=False)
