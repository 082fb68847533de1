"""Independent component analysis in every frequency bin, with the power-recovery scaling of Sawada et al. (2005).

The paper leaves the ICA algorithm open. This one whitens, and then takes Newton steps for all pairs of components at
once, which need no step size and settle in a handful of iterations. Arrays are `[mics or components, frames, bins]`.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from edge_bss.dimensions import TINY
from edge_bss.kernels.linalg.complex import Complex
from edge_bss.kernels.linalg.hermitian import outer_sum, whitening
from edge_bss.kernels.linalg.matrices import product

LOADING = 1e-6
SPARSITY_FLOOR = 0.1  # Components follow a Student's t law, whose weight for a frame is 1 / (power + this).
CURVATURE_FLOOR = 0.02  # With no noise, a spare component is a faint copy of a source, and must not be steered by.
DAMPING = 0.8  # Under 1, so that two components that are both noise, which nothing can unmix, take no wild step.


def _newton_step(demixing: Complex, spectra: Complex, frames: jax.Array) -> Complex:
    """Take from each component what it has of each other one, allowing for what that one gives back."""
    components = product(demixing, spectra)
    power = components.power()
    weights = 1 / (power + SPARSITY_FLOOR)
    weighted, weights, power = jax.lax.optimization_barrier((components * weights, weights, power))  # type: ignore[no-untyped-call]
    shared = weighted[:, None].times_conjugate(components).sum(2)
    curvature = (weights[:, None] * power).sum(2) + CURVATURE_FLOOR * frames
    identity = jnp.eye(len(power))[:, :, None]
    own = (curvature * identity).sum(1, keepdims=True)
    opposite = curvature.swapaxes(0, 1)
    both = curvature * opposite
    coupling = DAMPING * jnp.minimum(1, both / (own * own.swapaxes(0, 1)))
    determinant = both - coupling**2 * own * own.swapaxes(0, 1)
    leak = (shared * opposite - shared.swapaxes(0, 1).conjugate() * (coupling * own)) * ((1 - identity) / determinant)
    step = (Complex.of(identity) - leak) * jax.lax.rsqrt(1 + leak.power().sum(1, keepdims=True))
    return product(step, demixing)


def independent_components(
    spectra: Float[Complex, "mics frames bins"],
    frame_mask: Float[Array, "frames"],
    live: Float[Array, "mics"],
    iterations: int,
) -> Float[Complex, "mics frames bins"]:
    """Equations 4 and 5: components that each have their source's power, summed over the mics.

    Masked frames and mics take no part, and each masked mic gives one silent component.
    """
    spectra = spectra * (live[:, None, None] * frame_mask[:, None])
    frames = jnp.maximum(frame_mask.sum(), 1)
    covariances = outer_sum(spectra, 1.0, 1) / frames
    power = jnp.trace(covariances) + TINY
    whitener, _ = whitening(covariances / power, LOADING)
    scaled = spectra * jax.lax.rsqrt(power)
    demixing = jax.lax.fori_loop(0, iterations, lambda _, matrices: _newton_step(matrices, scaled, frames), whitener)
    inverse_factor, _ = whitening(outer_sum(demixing, 1.0, 1), LOADING)
    recovery = jnp.sqrt(inverse_factor.power().sum(0))  # Equation 5: the root of the diagonal of (W W^H)^-1.
    return product(demixing * recovery[:, None], spectra)
