"""What arrays do in the field, done to real PyAudio by a virtual one."""

from itertools import pairwise

import numpy as np
import pytest
import soxr

from tools.rig.daemon import hold_fault
from tools.rig.tampering import Tampering
from tools.scenes import compose, throughout

LONGER_THAN_A_CARDS_BUFFER_S = 0.7


def assert_one_record_a_second(records):
    for before, after in pairwise(records):
        assert (after["seq"], after["time_s"]) == (before["seq"] + 1, before["time_s"] + 1)


def test_an_unplugged_array_is_reported_and_found_again_under_another_number(daemon, card, sound, talk):
    before = daemon.next_record(lambda record: record["people"] == len(record.get("talkers", [])) == 2)
    assert daemon.healthy()
    first_engine = daemon.engine
    card.unplug()
    status = daemon.await_state("absent")
    assert not daemon.healthy()
    assert (status["health"], status["count"]) == ("absent", None)
    assert "Plug it in" in status["problems"][0]
    absent = daemon.next_record(lambda record: record["health"] == "absent")
    assert (absent["count"], absent["people"]) == (None, 2)

    sound.add("another", talk[:, :2])  # Listed first, so it takes the array's index.
    card.plug()
    daemon.next_record()
    status = daemon.status()
    assert (status["capture"]["device"]["name"], status["capture"]["device"]["channels"]) == ("vmic", 4)
    assert daemon.healthy()
    assert daemon.engine != first_engine, "filters learnt before a reopening must not outlive it"
    assert_one_record_a_second(daemon.records())

    for _ in range(3):
        after = daemon.next_record(lambda record: len(record.get("talkers", [])) == 2)
    assert after["people"] == 2, "the meeting goes on with the same people"
    assert {talker["id"] for talker in after["talkers"]} == {talker["id"] for talker in before["talkers"]}
    for record in daemon.records():
        spans_s = [span for talker in record.get("talkers", []) for span in talker.get("spans_s", [])]
        assert all(record["time_s"] - 3 <= start < end <= record["time_s"] for start, end in spans_s)


def test_a_frozen_array_is_reopened_without_filling_the_log(daemon, card):
    daemon.next_record()
    card.mark("freeze")
    opens = daemon.await_state("stalled")["capture"]["opens"]
    daemon.until(lambda: daemon.status()["capture"]["opens"] >= opens + 2)
    assert not daemon.healthy()
    assert daemon.status()["record"]["health"] == "stalled"
    card.mark("freeze", present=False)
    daemon.next_record()
    assert daemon.log.count("stopped delivering audio") == 1
    assert "ALSA" not in daemon.log


def test_absent_wrong_firmware_forbidden_and_busy_are_told_apart(daemon_on, sound, respeaker):
    with daemon_on("--array", "respeaker-usb") as daemon:
        assert "ArrayUAC10" in daemon.await_state("absent")["capture"]["message"]
        card = sound.add("ArrayUAC10", respeaker[:, :1])
        assert "6-channel firmware" in daemon.await_state("wrong_firmware")["capture"]["message"]
        card.mark("denied")
        assert "audio group" in daemon.await_state("no_permission")["capture"]["message"]
        card = sound.add("ArrayUAC10", respeaker)
        with card.held():
            card.mark("denied", present=False)
            assert "Another program" in daemon.await_state("busy")["capture"]["message"]
        daemon.next_record()
        channels = daemon.until(lambda: daemon.status()["channels"])
        assert [(it["channel"], it["role"]) for it in channels] == [
            *((n, "mic") for n in range(1, 5)),
            (5, "reference"),
        ]
        assert channels[-1]["health"] == "silent"


def test_a_card_with_only_32_bits_at_48_khz_keeps_sound_too_faint_for_16(daemon_on, sound, talk):
    faint = soxr.resample(talk, 16000, 48000) * 10 ** (-75 / 20)
    assert np.abs(faint).std() < 2**-16
    sound.add("vmic", faint, rate=48000, bits=32)
    with daemon_on("--device", "vmic") as daemon:
        record = daemon.next_record(lambda record: record["count"])
        assert record["health"] == "ok"
        assert record["levels_dbfs"][0] == pytest.approx(20 * np.log10(faint[:, 0].std()), abs=8)
        assert daemon.status()["capture"]["device"]["rate_hz"] == 48000


def test_rotated_channels_are_reported_and_reopened(daemon_on, sound, talk, tmp_path):
    profile = tmp_path / "hat.toml"
    profile.write_text("channels = 5\nmics = [0, 1, 2, 3]\nreferences = [4]\nrotates = true\n")
    audio = np.pad(talk, ((0, 0), (0, 1)))
    card = sound.add("vmic", np.roll(audio, 2, axis=1), bits=32)
    with daemon_on("--device", "vmic", "--array", profile) as daemon:
        assert "the quiet ones are 1" in daemon.await_state("rotated")["capture"]["message"]
        card.play(audio)
        daemon.next_record(lambda record: record["health"] == "ok" and record["count"])


def test_a_dead_mic_is_named_and_all_zeros_is_no_empty_room(daemon, card, talk):
    card.play(talk * [1, 1, 0, 1])
    record = daemon.next_record(lambda record: "mic 2" in record["health"])
    assert record["count"] is not None
    daemon.until(lambda: any("channel 2" in problem for problem in daemon.status()["problems"]))
    card.play(0 * talk)
    assert daemon.next_record(lambda record: "no signal" in record["health"])["count"] is None


def test_a_slow_cpu_sheds_then_drops_and_counts_then_recovers(daemon_on, card, tmp_path):
    tampering = Tampering(tmp_path / "tampering")
    with daemon_on("--device", "vmic", environment=tampering.environment) as daemon:
        daemon.next_record()
        tampering.set(real_time_factor=2)
        daemon.until(lambda: daemon.status()["capture"]["dropped_blocks"] > 16)
        status = daemon.status()
        assert status["load"]["shedding"]
        assert (status["health"], status["count"]) == ("overloaded", None)
        tampering.set(real_time_factor=0)
        daemon.next_record()
        records = daemon.records()
        assert sum(record.get("gap", {}).get("seconds", 0) for record in records) >= 2
        assert_one_record_a_second(records)
        assert daemon.status()["capture"]["opens"] == 1


def test_an_overrun_is_counted_and_shows_as_a_gap(daemon):
    daemon.next_record()
    since, engine = daemon.status()["last_seq"], daemon.engine
    engine.suspend()
    hold_fault(LONGER_THAN_A_CARDS_BUFFER_S)
    engine.resume()
    daemon.until(lambda: daemon.status()["capture"]["overruns"])
    gaps = daemon.until(lambda: [record["gap"] for record in daemon.records(since=since) if "gap" in record])
    assert gaps[0]["cause"] == "dropped"
    daemon.until(lambda: sum(it.get("gap", {}).get("seconds", 0) for it in daemon.records(since=since)) > 0.4)


def test_a_reference_from_a_second_card_with_its_own_rate_and_clock_cancels_the_echo(daemon_on, sound):
    scene = compose(throughout(0, 20), echo_db=6, delay_s=0.05)
    sound.add("vmic", scene.mics)
    loopback = sound.add("loopback", soxr.resample(scene.references, 16000, 48000 * 1.0001), rate=48000, ppm=100)
    with daemon_on("--device", "vmic", "--reference-device", "loopback") as daemon:
        record = daemon.next_record(lambda record: record.get("echo", {}).get("reduction_db", 0) > 15)
        assert 50 < record["echo"]["delay_ms"] < 160
        assert daemon.status()["capture"]["reference_device"]["rate_hz"] == 48000
        delays_ms = [daemon.next_record()["echo"]["delay_ms"] for _ in range(8)]
        slips = (np.abs(np.diff([record["echo"]["delay_ms"], *delays_ms])) > 5).sum()
        capture = daemon.status()["capture"]
        assert slips <= 2 * (capture["overruns"] + capture["dropped_blocks"])

        loopback.mark("freeze")  # It loses audio and the array does not, so the reference has to slip.
        hold_fault(LONGER_THAN_A_CARDS_BUFFER_S)
        loopback.mark("freeze", present=False)
        assert daemon.next_record(lambda record: record["health"] in ("realigning", "stalled"))["count"] is None
        daemon.next_record(lambda record: record.get("echo", {}).get("reduction_db", 0) > 15)
        loopback.unplug()
        assert "'loopback'" in daemon.await_state("absent")["capture"]["message"]


def test_a_muted_mixer_control_is_named(daemon_on, sound, talk):
    sound.add("vmic", talk * [1, 1, 0, 1]).set_mixer([1, 1, 0, 1], [60] * 4)
    with daemon_on("--device", "vmic") as daemon:
        daemon.until(lambda: "'Headset Capture Switch' is off on channel 2" in str(daemon.status()["problems"]))
