"""What `edge-bss bench` reports. How fast anything is, is no concern of a test."""

import json
import subprocess
import sys

import numpy as np
import pytest

from edge_bss.cli.commands.bench import busy_room, verdict_on
from edge_bss.runtime.stream.timing import Cost, Timings


def bench(*arguments):
    done = subprocess.run([sys.executable, "-m", "edge_bss", "bench", *arguments], capture_output=True, text=True)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def test_each_stage_is_timed_and_the_exit_status_follows_the_verdict():
    done = bench("--array", "respeaker-usb", "--json")
    report = json.loads(done.stdout)
    assert (report["mics"], report["references"], done.returncode) == (4, 1, not report["keeps_up"])
    assert report["fast_path"].keys() == {"echo", "tracking", "meetings", "separation", "transforms", "all"}
    assert report["slow_path"].keys() == {"health", "speech", "tracking", "counting", "meetings", "separation", "all"}
    for path in ("fast_path", "slow_path"):
        whole = report[path].pop("all")
        assert sum(stage["load"] for stage in report[path].values()) < whole["load"]
        assert all(0 < stage["worst_s"] <= whole["worst_s"] for stage in report[path].values())


def test_it_times_the_array_of_a_configuration(tmp_path):
    (tmp_path / "config.toml").write_text('[capture]\narray = "ps-eye"')
    printed = bench("--config", tmp_path / "config.toml").stdout
    assert printed.startswith("4 mic(s), 0 reference(s)")
    assert "echo" not in printed
    assert "This machine" in printed


def test_a_reference_alone_does_not_say_what_to_time(edge_bss_command):
    assert "--mics" in edge_bss_command("bench", "--reference", "4", fails=True).stderr


@pytest.mark.parametrize(
    ("fast_load", "slowest_second_s", "verdict"),
    [
        (0.2, 0.1, "machine keeps up"),
        (0.6, 0.1, "only just"),
        (0.1, 0.3, "only just"),
        (0.9, 0.1, "NOT"),
        (0.1, 1.2, "NOT"),
    ],
)
def test_the_verdict(fast_load, slowest_second_s, verdict):
    assert verdict in verdict_on(Timings({"all": Cost(fast_load, 0.01)}, {"all": Cost(0.1, slowest_second_s)}))


def test_the_largest_array_gets_ten_different_channels():
    likeness = np.corrcoef(busy_room(8, 2).T)
    assert likeness.shape == (10, 10)
    assert likeness[np.triu_indices(10, 1)].max() < 0.999
