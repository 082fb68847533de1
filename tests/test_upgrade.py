"""What users stored with 0.1.0 opens whole."""

import asyncio
import json
import shutil
import tomllib
from pathlib import Path

import pytest

from edge_bss import Processor
from edge_bss.audio.profiles import load_profile
from edge_bss.cli.calibration_worker import load_rule
from edge_bss.daemon.calibration.fit import Job, Stretch, calibrate
from edge_bss.daemon.config.file import channel_choice, check_source, load_config
from edge_bss.daemon.config.model import HistoryConfig
from edge_bss.daemon.problems import Problems
from edge_bss.daemon.store.history import History
from edge_bss.daemon.store.state import StateFolder
from edge_bss.wire.calibration import accuracy
from edge_bss.wire.thresholds import Thresholds
from firmware_host import Client
from firmware_host.boards import load_boards
from firmware_host.thresholds_file import read_thresholds
from tools.rig import Daemon, VirtualSound
from tools.rig.history import overwrite, read_history
from tools.scenes import compose, throughout

RELEASED = Path(__file__).parent / "fixtures" / "0.1.0"
RECORDS = [json.loads(line) for line in (RELEASED / "records.jsonl").read_text().splitlines()]
TOKEN, READ_TOKEN, BOARD_ID = (
    (RELEASED / "state" / name).read_text().strip() for name in ("token", "token-read-only", "board-id")
)


@pytest.fixture
def state_dir(tmp_path):
    return shutil.copytree(RELEASED / "state", tmp_path / "state")


def test_a_daemon_carries_on_from_its_state_folder(state_dir, tmp_path):
    saved = json.loads((state_dir / "thresholds.json").read_text())["revisions"]
    with Daemon(tmp_path, "--device", "unplugged", environment=VirtualSound(tmp_path / "sound").environment) as daemon:
        client = Client(daemon.url, TOKEN, timeout_s=60)
        status = Client(daemon.url, READ_TOKEN, timeout_s=60).status()
        assert (status.board_id, status.storage.ok) == (BOARD_ID, True)

        daemon.next_record(lambda record: True)
        *old, new = daemon.records()[: len(RECORDS) + 1]
        assert old == RECORDS
        assert (new["seq"], new["gap"]["cause"]) == (RECORDS[-1]["seq"] + 1, "restart")
        assert [record.count for record in client.counts()][: len(RECORDS)] == [it["count"] for it in RECORDS]

        assert daemon.get("/v1/thresholds/history")["revisions"][: len(saved)] == saved
        assert client.get().thresholds.items() >= saved[-1]["thresholds"].items()
        with (RELEASED / "thresholds.toml").open("rb") as file:
            edited = read_thresholds(file, "thresholds.toml")
        assert client.set(edited.changes, based_on=edited.revision_on(BOARD_ID)).previous == {}


@pytest.mark.parametrize("set_aside", [False, True])
def test_the_history_and_the_evidence_open_even_if_it_set_them_aside(state_dir, set_aside):
    for name in ("history.sqlite", "evidence.sqlite") if set_aside else ():
        overwrite((state_dir / name).rename(state_dir / f"{name}.damaged-1"), 0, bytes(4096))
    history = History(StateFolder(state_dir, Problems()), HistoryConfig())
    assert read_history(history) == RECORDS
    found = asyncio.run(history.evidence(0, 100))
    assert [(record.seq, record.votes) for record, _ in found] == [(it["seq"], it["votes"]) for it in RECORDS]
    assert all(evidence for _, evidence in found)


def test_its_evidence_is_decided_as_it_was_and_can_be_calibrated_beside_new_evidence(state_dir):
    found = asyncio.run(History(StateFolder(state_dir, Problems()), HistoryConfig()).evidence(0, 100))
    decide, old = load_rule(mics=4, window_s=3), [evidence for _, evidence in found]
    assert [decide(evidence, Thresholds()) for evidence in old] == [record["count"] for record in RECORDS]
    assert {decide(evidence, Thresholds(noise_power=0.6)) for evidence in old} == {2}  # It has no talker's power.

    output = Processor(4, separator=None).process(compose(throughout(1, 16)).audio)
    stretches = [Stretch(2, (old * 12)[:12]), Stretch(1, [evidence.tobytes() for evidence in output.evidence])]
    result = calibrate(Job(mics=4, window_s=3, thresholds=Thresholds(min_snr_db=60), stretches=stretches), decide)
    assert (accuracy(result.before), accuracy(result.after)) == (0, 1)


def test_a_packages_configuration_and_its_array_profile_open():
    config = load_config(RELEASED / "config.toml")
    check_source(config.capture)
    assert (config.listen, config.state_dir, config.processing.window_s) == ("127.0.0.1:8750", "/var/lib/edge-bss", 3)
    array = channel_choice(config.capture).array
    assert array == load_profile(str(RELEASED / "array.toml"))
    assert (array.name, array.channels, array.mics, array.references) == ("table", 6, (1, 2, 3, 4), (5,))
    assert (array.usb_id, array.card, array.rate, array.rotates) == ("2886:0018", "Table", 16000, True)
    assert array.geometry_mm == ((-32, 0), (0, -32), (32, 0), (0, 32))


def test_a_saved_board_opens(monkeypatch):
    monkeypatch.setenv("EDGE_BSS_HOST_DIR", str(RELEASED))
    assert load_boards() == {"Küche": ("127.0.0.1:34013", TOKEN, None)}


def test_a_thresholds_file_opens():
    with (RELEASED / "thresholds.toml").open("rb") as file:
        opened = read_thresholds(file, "thresholds.toml")
    assert (opened.board_id, opened.revision) == (BOARD_ID, 1)
    thresholds = Thresholds().changed(opened.changes)
    written = tomllib.loads((RELEASED / "thresholds.toml").read_text())["thresholds"]
    assert {name: getattr(thresholds, name) for name in written} == written
