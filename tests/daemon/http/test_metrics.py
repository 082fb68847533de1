"""`/metrics` and the examples in deploy/, judged by the programs that read them."""

import shutil
import subprocess
from collections import Counter
from pathlib import Path

import msgspec
from msgspec.structs import replace
from prometheus_client.parser import text_string_to_metric_families

from edge_bss.daemon.config.file import check_source, load_config
from edge_bss.daemon.http.metrics_text import exposition
from edge_bss.wire.meetings import MeetingStatus
from edge_bss.wire.records import Echo
from edge_bss.wire.status import Status

EXAMPLES = Path(__file__).parents[3] / "deploy" / "examples"


def promtool(*arguments, **options):
    done = subprocess.run(["promtool", *arguments], capture_output=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def samples(text):
    promtool("check", "metrics", input=text)
    families = list(text_string_to_metric_families(text.decode()))
    assert all(family.name.startswith("edge_bss_") for family in families)
    return {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}


def scrape(daemon):
    code, text = daemon.request("GET", "/metrics", token=daemon.read_token)
    assert code == 200
    return samples(text)


def test_the_counters_hold_every_second_since_the_start(shared_daemon):
    assert shared_daemon.request("GET", "/metrics", token="")[0] == 401
    shared_daemon.push(noise_power=0.07)
    shared_daemon.until(lambda: shared_daemon.status()["channels"])
    earlier, metrics, later = shared_daemon.records(), scrape(shared_daemon), shared_daemon.records()
    for count in (0, 1, 2, 3, 4, None):
        low, high = (sum(record["count"] == count for record in records) for records in (earlier, later))
        assert low <= metrics["edge_bss_count_seconds_total", "unknown" if count is None else str(count)] <= high
    assert metrics["edge_bss_threshold", "noise_power"] == 0.07
    assert metrics["edge_bss_audio_flowing",] == metrics["edge_bss_mic_healthy", "3"] == 1


def test_a_board_without_its_array_exports_no_count(daemon_on):
    with daemon_on("--device", "unplugged") as daemon:
        metrics = scrape(daemon)
    assert metrics["edge_bss_audio_flowing",] == 0
    assert metrics.keys().isdisjoint((f"edge_bss_{name}",) for name in ("talkers", "people", "meeting_in_progress"))


def test_a_meeting_is_exported(shared_daemon):
    status = replace(msgspec.convert(shared_daemon.status(), Status), meeting=MeetingStatus(True, 5, 60, 900.5))
    metrics = samples(exposition(status, {}, Counter()))
    names = ("meeting_in_progress", "people", "talk_seconds_total")
    assert [metrics[f"edge_bss_{name}",] for name in names] == [1, 5, 900.5]


def test_a_name_stays_text_in_a_label(shared_daemon):
    name, status = 'a"} 1\nevil{x="\\ Küche', msgspec.convert(shared_daemon.status(), Status)
    status = replace(status, name=name, record=replace(status.record, echo=Echo(40.0, 3.0, 25.0)))
    metrics = samples(exposition(status, {}, Counter()))
    assert any(key[:2] == ("edge_bss_info", name) for key in metrics)
    assert metrics["edge_bss_echo_delay_seconds",] == 0.04


def test_the_examples_are_valid(tmp_path):
    folder = shutil.copytree(EXAMPLES / "prometheus", tmp_path / "prometheus")
    for name in ("meeting-room.token", "meeting-room.crt"):
        (folder / name).touch()
    promtool("check", "config", folder / "prometheus.yml")
    config = load_config(EXAMPLES / "voice-microphone" / "config.toml")
    check_source(config.capture)
    assert f"file={config.output.path} " in (EXAMPLES / "voice-microphone" / "microphone.conf").read_text()
