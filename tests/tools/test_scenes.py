"""Other tests trust these scenes and scores, so they are checked against cases with known answers."""

import numpy as np
import pytest
from scipy.signal import correlate

from tools.scenes import RATE, compose, counts_right, during, erle_db, sdr_db, sdr_gain_db, throughout, usual_count


def test_a_scene_has_the_levels_and_timing_asked_for():
    scene = compose(during(6, (0, 6), (3, 6)), levels_db=[0, -6], snr_db=20, echo_db=6)
    background = scene.mics[:, 0] - scene.images.sum(1) - scene.echo[:, 0]
    levels_db = 20 * np.log10(np.array([scene.images[:, 0].std(), background.std(), scene.echo.std()]) / 0.02)
    assert levels_db == pytest.approx([0, -20, 6], abs=1)
    assert np.abs(scene.images[: 2 * RATE, 1]).max() < 1e-6 < scene.images[4 * RATE :, 1].std()


def test_a_seed_fixes_the_scene_and_a_delay_moves_only_the_echo():
    prompt, late = (compose(throughout(1, 3), seed=5, echo_db=0, delay_s=delay_s) for delay_s in (0, 0.1))
    np.testing.assert_array_equal(prompt.images, late.images)
    assert correlate(late.echo[:, 0], prompt.echo[:, 0]).argmax() - (3 * RATE - 1) == 1600


def test_scores_of_known_outputs():
    scene = compose(throughout(2, 3))
    first, second = scene.images.T
    assert sdr_gain_db(scene.mics[:, [0, 0]], scene) == pytest.approx(0)
    assert sdr_gain_db(scene.images[:, ::-1], scene) > 45
    assert sdr_db(first / 2, first) == pytest.approx(6.02, abs=0.01)
    assert erle_db(second / 10, second) == pytest.approx(20)


def test_counts_are_scored_only_where_the_truth_is_clear():
    records = [{"time_s": time_s, "count": count} for time_s, count in enumerate([0, 0, 0, 0, 0, 3, 1, 2, 1])]
    assert counts_right(records, during(9, (4, 9))) == [True, True, False, True, False]
    assert usual_count(records) == 1
