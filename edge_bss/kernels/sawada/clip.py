"""Both counts of Sawada et al. on a whole clip, a few bins a call."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from edge_bss.dimensions import TINY
from edge_bss.kernels.linalg.complex import Complex
from edge_bss.kernels.program import Program
from edge_bss.kernels.sawada.eigenvalue import principal_powers
from edge_bss.kernels.sawada.ica import independent_components
from edge_bss.kernels.sawada.rule import Quantities, classify, component_quantities, envelope_correlations

ITERATIONS = 10
DELAYS = (2, 4)  # The stream's 32 and 64 ms, in frames of 16 ms.


class Classified(NamedTuple):
    powers: Float[Array, "mics bins"]  # Normalised.
    correlations: Float[Array, "mics bins"]
    classes: Float[Array, "mics bins"]
    bin_powers: Float[Array, "bins"]


def clip(method: str, mics: int, frames: int, bins: int) -> Program:
    def step(
        *,
        spectra: Float[Complex, "mics frames bins"],
        frame_mask: Float[Array, "frames"],  # The frames in use. The others are zeros.
        noise_power: Float[Array, ""],
        reverb_power: Float[Array, ""],
        reverb_correlation: Float[Array, ""],
    ) -> Classified:
        if method == "ica":
            components = independent_components(spectra, frame_mask, jnp.ones(mics), ITERATIONS)
            total = components.power().sum((0, 1))
            quantities = component_quantities(components, envelope_correlations(components, frame_mask, DELAYS))
        else:
            powers = principal_powers(spectra)
            total = powers.sum(0)
            quantities = Quantities(powers / (total + TINY), jnp.zeros_like(powers))
        classes = classify(quantities, noise_power, reverb_power, reverb_correlation)
        return Classified(*quantities, classes, total / frame_mask.sum())

    return Program(step, mics=mics, frames=frames, bins=bins)
