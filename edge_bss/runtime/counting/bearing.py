"""From the delays at the mics to a direction."""

import numpy as np

from edge_bss.dimensions import RATE_HZ
from edge_bss.runtime.machine.kernel import Floats

SOUND_MM_PER_SAMPLE = 343_000 / RATE_HZ
LEAST_WIDTH_MM = 2  # Across the floor. Coincident mics, or one above another, hear no bearing in their delays.
_PREFERRED_SIDE = (1e-3, 1, 3)


def bearing_deg(delays: Floats, places_mm: Floats) -> float | None:
    """Anticlockwise from the x axis, for places in two dimensions or three.

    A line or a plane cannot tell its sides apart, and answers for the one above it, or else that of greater y.
    """
    if len(delays) < 2 or np.ptp(places_mm[:, :2], axis=0).max() < LEAST_WIDTH_MM:
        return None
    places_mm = np.pad(places_mm - places_mm.mean(0), ((0, 0), (0, 3 - places_mm.shape[1])))
    towards, _, rank, _ = np.linalg.lstsq(places_mm, -SOUND_MM_PER_SAMPLE * delays, rcond=0.02)
    if rank < 3:
        axes = np.linalg.svd(places_mm)[2]
        across = axes[2] if rank == 2 else np.array([-axes[0, 1], axes[0, 0], 0]) / np.hypot(*axes[0, :2])
        towards = towards + across * np.sign(across @ _PREFERRED_SIDE) * np.sqrt(max(0, 1 - towards @ towards))
    return round(float(np.degrees(np.arctan2(towards[1], towards[0]))), 1) % 360
