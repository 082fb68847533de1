import numpy as np
import pytest

from edge_bss.runtime.counting.bearing import SOUND_MM_PER_SAMPLE, bearing_deg
from tools.scenes import PS_EYE, RESPEAKER


@pytest.mark.parametrize(("geometry_mm", "bearings_deg"), [(RESPEAKER, [0, 77, 181, 300]), (PS_EYE, [20, 90, 150])])
def test_bearings_follow_from_delays(geometry_mm, bearings_deg):
    places_mm = np.array(geometry_mm, float)
    for truth_deg in bearings_deg:
        delays = -places_mm @ [np.cos(np.radians(truth_deg)), np.sin(np.radians(truth_deg))] / SOUND_MM_PER_SAMPLE
        assert bearing_deg(delays + 3, places_mm) == pytest.approx(truth_deg, abs=0.1)
