"""From the delays at the mics to a direction."""

import numpy as np

from edge_bss.dimensions import RATE_HZ
from edge_bss.runtime.machine.kernel import Floats

SOUND_MM_PER_SAMPLE = 343_000 / RATE_HZ


def bearing_deg(delays: Floats, places_mm: Floats) -> float | None:
    """Anticlockwise from the x axis. A line cannot tell its sides apart, and answers for the side of greater y."""
    if len(delays) < 2:
        return None
    places_mm = places_mm - places_mm.mean(0)
    towards, _, rank, _ = np.linalg.lstsq(places_mm, -SOUND_MM_PER_SAMPLE * delays, rcond=0.02)
    if rank == 1:
        across = np.linalg.svd(places_mm)[2][1]
        towards = towards + across * np.sign(across @ (1e-3, 1)) * np.sqrt(max(0, 1 - towards @ towards))
    return round(float(np.degrees(np.arctan2(towards[1], towards[0]))), 1) % 360
