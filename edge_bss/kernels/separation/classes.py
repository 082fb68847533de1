"""The classes of sound that the separator tells apart, and what the slow path tells the fast one of each.

They are the talkers, in the order of their channels; the stranger, who is any talker not yet known; and the rest,
which is noise, echo and all else that is not speech.
"""

from typing import NamedTuple

from jaxtyping import Array, Float

from edge_bss.dimensions import BINS, OTHER_CLASSES, TRAITS

STRANGER, REST = -2, -1
BAND_BINS = 16
BANDS = BINS // BAND_BINS


class Models(NamedTuple):
    """A mic that is not live has zeros in its rows and columns."""

    covariances: Float[Array, "classes mics mics bins"]  # With trace 1. The stranger's is the room's reverberation.
    inverses: Float[Array, "classes mics mics bins"]  # With determinant 1.
    first_rows: Float[Array, "2 classes mics bins"]  # The covariances' rows for the first live mic.
    band_covariances: Float[Array, "classes mics mics bands"]
    habits: Float[Array, "classes bins"]  # How much more often each leads a bin than the others do, in nepers.
    noise_power: Float[Array, "bins"]


def axes(mics: int, talkers: int) -> dict[str, int]:
    return {"mics": mics, "talkers": talkers, "classes": talkers + OTHER_CLASSES, "bands": BANDS, "traits": TRAITS}
