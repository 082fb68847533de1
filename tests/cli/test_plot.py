import numpy as np
import pytest

from edge_bss import EdgeBssError, Output, Processor, Record, Thresholds
from edge_bss.cli.views.plot import CountPlot
from tools.papers.sawada_experiments import CLIP_S, sawada_scene
from tools.scenes import compose, throughout


def test_the_plot_shows_the_records_and_the_thresholds():
    thresholds = Thresholds(rule="vote", noise_power=0.02, reverb_correlation=0.6)
    processor = Processor(mics=3, separator=None, window_s=CLIP_S, thresholds=thresholds)
    output = processor.process(np.tile(sawada_scene(2).mics, (2, 1)))
    plot = CountPlot(thresholds)
    plot.add(output)
    counts, votes, powers, correlations = plot.figure().axes
    assert counts.patches[0].get_data().values.tolist() == [record.count for record in output.records]
    usual_votes = np.mean([record.votes for record in output.records if record.count == 2], axis=0)
    np.testing.assert_allclose([bar.get_height() for bar in votes.patches], usual_votes)
    *components, noise, reverberation = (line.get_ydata() for line in powers.lines)
    np.testing.assert_allclose(np.sum(10 ** (np.array(components) / 10), axis=0), 1, atol=1e-3)
    np.testing.assert_allclose([noise[0], reverberation[0]], 10 * np.log10([0.02, 0.2]))
    assert correlations.lines[-1].get_ydata()[0] == 0.6


@pytest.mark.filterwarnings("error")
def test_a_recording_without_a_count_and_with_an_odd_name_is_drawn(tmp_path):
    plot, nothing = CountPlot(Thresholds(), title="会議 $\\oops$ \udcff.wav"), np.zeros(0)
    plot.add(Output(nothing, nothing, nothing, [Record(time_s=3, count=None, votes=[], health="silent")], [None]))
    plot.save(tmp_path / "plot.svg")
    assert "No window could be counted" in (tmp_path / "plot.svg").read_text(encoding="utf-8")


def test_a_path_that_cannot_be_written_is_reported(tmp_path):
    with pytest.raises(EdgeBssError, match="no folder"):
        CountPlot(Thresholds()).save(tmp_path / "absent" / "plot.png")


def test_under_the_pooled_rule_it_shows_the_candidates_and_no_votes():
    thresholds = Thresholds(noise_power=0.02)
    plot = CountPlot(thresholds)
    plot.add(Processor(4, separator=None, thresholds=thresholds).process(compose(throughout(2, 6)).audio))
    _, presences, _, powers, _ = plot.figure().axes
    assert [bar.get_height() > 0.5 for bar in presences.patches] == [True, True, False, False]
    assert sum(bar.get_height() for bar in powers.patches[:2]) == pytest.approx(1, abs=0.05)
    assert [line.get_label() for line in powers.lines] == ["noise_power = 0.02", "reverb_power = 0.2"]
