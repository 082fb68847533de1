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


TETRAHEDRON = [(20, 20, 20), (20, -20, -20), (-20, 20, -20), (-20, -20, 20)]
ON_A_WALL = [(-30, 0, 0), (0, 0, -30), (30, 0, 0), (0, 0, 30)]
TILTED = [(-30, 0, 0), (0, -26, -15), (30, 0, 0), (0, 26, 15)]


@pytest.mark.parametrize(
    ("geometry_mm", "bearings_deg"), [(TETRAHEDRON, [10, 130, 250]), (ON_A_WALL, [20, 90, 150]), (TILTED, [200, 300])]
)
def test_a_geometry_in_three_dimensions_gives_the_bearing_of_someone_above_it(geometry_mm, bearings_deg):
    places_mm = np.array(geometry_mm, float)
    for truth_deg in bearings_deg:
        towards = np.array([np.cos(np.radians(truth_deg)), np.sin(np.radians(truth_deg)), 0.5]) / np.hypot(1, 0.5)
        delays = -places_mm @ towards / SOUND_MM_PER_SAMPLE
        assert bearing_deg(delays, places_mm) == pytest.approx(truth_deg, abs=0.1)


@pytest.mark.parametrize("geometry_mm", [[(0, 0), (0, 0)], [(0, 0, 0), (0, 0, 50)]])
def test_mics_over_one_spot_give_no_bearing(geometry_mm):
    assert bearing_deg(np.array([0.3, -0.3]), np.array(geometry_mm, float)) is None
