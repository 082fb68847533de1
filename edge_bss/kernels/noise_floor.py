"""The floor of steady noise, by minimum statistics: the least smoothed power of the last few seconds, in each bin.

The idea is Martin's (2001). A minimum lies under the noise's mean, and each user corrects for that in its own way.
"""

import jax.numpy as jnp
from jaxtyping import Array, Float

FLOOR_SECONDS = 5  # Speech pauses in every bin within this time; what does not is steady noise.
UNSEEN = 1e20  # Louder than any sound. The minima start from it, and it stands for a moment that must not count.


def track_floor(
    minima: Float[Array, "seconds bins"], smoothed: Float[Array, "moments bins"]
) -> tuple[Float[Array, "seconds bins"], Float[Array, "bins"]]:
    """From a new second's smoothed power: each second's minimum, newest first, and the least of them."""
    minima = jnp.concatenate([smoothed.min(0)[None], minima[:-1]])
    return minima, minima.min(0)
