"""`get`, `set`, `history` and `rollback`."""

import io
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from edge_bss.errors import EdgeBssError
from edge_bss.wire.thresholds import LIMITS
from firmware_host import Conflict
from firmware_host.thresholds_file import read_thresholds
from tools.rig.boards import pairing_of


def test_a_push_changes_the_votes_that_the_host_reads_back(host, client, kitchen):
    def votes_under(*pairs):
        revision = json.loads(host("set", *pairs, "--json").stdout)["revision"]
        seq = kitchen.next_record(lambda record: record["votes"] and record["revision"] == revision)["seq"]
        record = json.loads(host("counts", "--since", seq - 1, "--json").stdout.splitlines()[0])
        return np.average(range(len(record["votes"])), weights=record["votes"])

    assert votes_under("noise_power=0", "reverb_power=0") > votes_under("noise_power=0.45") + 1


def test_get_explains_every_threshold(host, client):
    rows = {line.split()[0]: line for line in host("get").stdout.splitlines()}
    for name, limits in LIMITS.items():
        assert f"{limits.low:g} to {limits.high:g}" in rows[name] and limits.meaning[:40] in rows[name]
    assert json.loads(host("get", "--json").stdout)["thresholds"]["noise_power"] == 0.01


@pytest.mark.parametrize(
    ("pair", "remedy"),
    [
        ("noise_pwr=0.1", "noise_power"),
        ("noise_power=2", "0 to 1"),
        ("noise_power=nan", "0 to 1, not 'nan'"),
        ("noise_power=0,02", "0 to 1"),
        ("rule=best", "pooled or vote"),
    ],
)
def test_one_bad_value_stops_the_whole_push(host, client, pair, remedy):
    before = client.get()
    message = host("set", "reverb_power=0.3", pair, fails=True).stderr
    assert "rejected" in message and remedy in message
    assert client.get() == before


def test_dry_run_history_and_rollback(host, client):
    before = client.get()
    assert "would change noise_power 0.01 -> 0.02" in host("set", "noise_power=0.02", "--dry-run").stdout
    assert client.get() == before
    assert "does not move the count" in host("set", "noise_power=0.02", "mu=0.02").stderr
    host("set", "confidence=0.7")
    assert "confidence 0.5 -> 0.7" in host("history").stdout.splitlines()[-1]
    assert "confidence 0.7 -> 0.5" in host("rollback").stdout
    host("rollback", "--to", before.revision)
    assert client.get().thresholds == before.thresholds


def test_a_file_can_be_edited_and_pushed_again_and_to_another_board(host, client, attic):
    host("add", "attic", pairing_of(attic).line)
    for _ in range(client.get().revision + 1):  # Its revisions are later than the file's, and unrelated to it.
        attic.push(noise_power=0.5 + attic.status()["revision"] / 1000)
    written = host("get", "kitchen", "--toml").stdout
    for value in (0.04, 0.05):
        Path("room.toml").write_text(written.replace("noise_power = 0.01", f"noise_power = {value}"))
        host("set", "--all", "room.toml")
        assert client.get().thresholds["noise_power"] == value
    assert attic.get("/v1/thresholds")["thresholds"] == client.get().thresholds


def test_a_stale_file_does_not_undo_a_colleagues_push(host, client, kitchen):
    Path("room.toml").write_text(host("get", "--toml").stdout.replace("confidence = 0.5", "confidence = 0.6"))
    kitchen.request("PATCH", "/v1/thresholds", {"thresholds": {"reverb_power": 0.3}, "author": "colleague"})
    assert "would undo reverb_power = 0.3, set by colleague" in host("set", "room.toml", fails=True).stderr
    assert client.get().thresholds["confidence"] == 0.5
    assert "replaces reverb_power = 0.3, set by colleague" in host("set", "room.toml", "--force").stderr


def test_of_pushes_at_once_those_to_different_thresholds_all_land_and_rivals_are_refused(client):
    def push(change):
        try:
            return client.set(change, based_on=revision)
        except Conflict:
            return None

    revision = client.get().revision
    changes = [{"mu": np.float32(0.25)}, {"eta": 0.25}, {"noise_power": 0.1}, {"noise_power": 0.2}]
    with ThreadPoolExecutor(4) as pool:
        landed = [change for change, result in zip(changes, pool.map(push, changes), strict=True) if result]
    assert len(landed) == 3
    assert all(change.items() <= client.get().thresholds.items() for change in landed)


@pytest.mark.parametrize(
    "data",
    [
        b'noise_power = 0.02\nrule = "vote"',
        b"[thresholds]\r\n\tnoise_power=2e-2 # K\xfcche\r\nrule='vote'\r\n",
        'noise_power =\xa00.02\nrule = "vote"'.encode(),
        b'noise_power = "0.02"\rrule = "vote"\r',
        *('[thresholds]\nnoise_power = 0.02\nrule = "vote"\n'.encode(code) for code in ("utf-8-sig", "utf-16")),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(data):
    assert read_thresholds(io.BytesIO(data), "room.toml").changes == {"noise_power": 0.02, "rule": "vote"}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "holds no thresholds"),
        (b"mu = 0.1\nnoise_power = 0,02", "line 2.*0,02"),
        (b"mu = 0.1\n[thresholds]\nmu = 0.2", "twice"),
        (b"[treshold]\nmu = 0.1", r"\[treshold\]"),
        (b"version = 2\nmu = 0.1", "Upgrade"),
        (b"#" * 100_000, "over 64 kB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_file_gets_its_cause(data, cause):
    with pytest.raises(EdgeBssError, match=cause):
        read_thresholds(io.BytesIO(data), "room.toml")
