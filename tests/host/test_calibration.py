"""Calibration, from the prompts to the push."""

import json
from datetime import datetime

import pytest

from edge_bss import Thresholds
from edge_bss.daemon.calibration.fit import Job, Stretch, calibrate, split
from edge_bss.wire.calibration import accuracy
from firmware_host import Client, Rejected, Span
from tools.rig import Daemon, VirtualSound
from tools.rig.boards import pairing_of
from tools.scenes import compose, throughout

DEAF = {"rule": "pooled", "min_snr_db": 60}  # Nobody in the scene is that loud.


class Occupant:
    """Standard input for the prompts: does as each one asks, and then declines the push."""

    def __init__(self, card, scenes):
        self._card, self._scenes = card, list(scenes)

    def readline(self):
        if not self._scenes:
            return "n\n"
        self._card.play(self._scenes.pop(0))
        return "\n"


def test_a_guided_calibration_and_then_one_of_labelled_spans(host, tmp_path):
    scenes = [compose(throughout(talkers, 10)).audio for talkers in (0, 1)]
    sound = VirtualSound(tmp_path / "sound")
    card = sound.add("vmic", scenes[0])
    with Daemon(tmp_path, "--device", "vmic", environment=sound.environment) as daemon:
        host("add", "study", pairing_of(daemon).line)
        deaf = daemon.push(**DEAF)["revision"]
        first = daemon.next_record()["seq"]

        done = host("calibrate", "--seconds", 16, "--talkers", 1, stdin=Occupant(card, scenes))
        assert "Before: 50% right" in done.stdout and "Better with min_snr_db 60 ->" in done.stdout
        assert daemon.status()["revision"] == deaf

        records = daemon.records(since=first - 1)
        start, end = (datetime.fromtimestamp(records[place]["unix_s"]).isoformat() for place in (-17, -1))
        spans = ["--span", f"0={first}..{first + 16}", "--span", f"1={start}..{end}"]
        fitted, pushed = map(json.loads, host("calibrate", *spans, "--yes", "--json").stdout.splitlines())
        assert accuracy(fitted["after"]) >= 0.85
        assert daemon.next_record(lambda record: record["count"] == 1, 60)["revision"] == pushed["revision"]

        assert "No clear gain" in host("calibrate", *spans, "--yes").stdout
        assert daemon.status()["revision"] == pushed["revision"]
        with pytest.raises(Rejected, match="overlaps"):
            Client.saved().calibrate([Span(0, first, first + 16), Span(1, first + 8, first + 26)])


@pytest.mark.parametrize(
    ("spans", "cause"),
    [
        (["1=1..100"], "two different counts"),
        (["0=1..3", "1=4..6"], "usable windows"),
        (["0=2020-01-01T10:00..2020-01-01T10:01", "1=4..6"], "only 0 usable windows"),
        (["0=1..1000", "1=2000..999999999"], "30 minutes"),
        (["0=20..10"], "later end"),
        (["7=1..20"], "from 0 to 4"),
        (["two people"], "2=14:30..14:32"),
    ],
)
def test_unusable_labels_are_refused(host, client, spans, cause):
    assert cause in host("calibrate", *(f"--span={span}" for span in spans), fails=True).stderr


def test_a_board_that_is_not_counting_says_so_before_anyone_has_to_talk(host, attic):
    host("add", "attic", pairing_of(attic).line)
    message = host("calibrate", fails=True).stderr
    assert "not counting" in message and "Step 1" not in message


@pytest.mark.parametrize("window_s", [1, 3, 10])
def test_no_window_of_the_test_shares_a_second_with_one_of_the_fit(window_s):
    fitted, tested = split([Stretch(1, [bytes([end_s]) for end_s in range(40)])], window_s)
    assert min(tested[1])[0] - max(fitted[1])[0] == window_s


def test_the_vote_of_a_large_array_may_answer_more_than_four():
    stretches = [Stretch(count, [b""] * 12) for count in (0, 1)]
    result = calibrate(Job(mics=8, window_s=3, thresholds=Thresholds(rule="vote"), stretches=stretches), lambda *_: 8)
    assert result.before[1][8] == 4 and not result.changes


def test_a_count_that_works_is_not_given_up_for_two_others():
    def deaf_or_hasty(evidence, thresholds):
        return min(evidence[0], 1) if thresholds.confidence > 0.5 else 2

    stretches = [Stretch(count, [bytes([count])] * 20) for count in (0, 1, 2)]
    job = Job(mics=2, window_s=1, thresholds=Thresholds(confidence=0.5), stretches=stretches)
    assert not calibrate(job, deaf_or_hasty).changes


def test_the_papers_thresholds_are_fitted_under_the_pooled_rule_too():
    """An unwanted voice that stands as far over the background as the talker, but is weaker than they are."""

    def decide(_, thresholds):
        return 1 if 0.12 < thresholds.noise_power < 0.35 else 2

    stretches = [Stretch(1, [b""] * 20)]
    result = calibrate(Job(mics=4, window_s=3, thresholds=Thresholds(), stretches=stretches), decide)
    assert result.better
    assert 0.12 < result.changes["noise_power"] < 0.35


def test_a_fit_that_does_not_carry_over_to_the_other_windows_is_not_better():
    def level_gate(evidence, thresholds):
        return int(evidence[0] > thresholds.min_snr_db)

    def outcome(later_talker_db):
        stretches = [Stretch(0, [bytes([10])] * 20), Stretch(1, [bytes([30])] * 12 + [bytes([later_talker_db])] * 8)]
        return calibrate(Job(mics=1, window_s=1, thresholds=Thresholds(min_snr_db=0), stretches=stretches), level_gate)

    steady, fading = outcome(30), outcome(11)
    assert steady.better and list(steady.changes) == ["min_snr_db"] and 15 <= steady.changes["min_snr_db"] <= 25
    assert fading.changes == steady.changes and not fading.better
