"""Saved boards, fleets, and the ways in which a board fails."""

import json
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from edge_bss.errors import EdgeBssError
from edge_bss.wire.pairing import Pairing
from firmware_host import Client, Fleet, Unreachable
from firmware_host.boards import boards_path, editing_boards, load_boards
from tools.rig.boards import TlsFront, pairing_of


def json_lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_a_board_is_saved_privately_listed_without_its_token_and_removed(host, kitchen):
    host("add", "kitchen", stdin=pairing_of(kitchen).line + "\n")
    assert boards_path().stat().st_mode & 0o077 == 0
    for listing in (host("list"), host("list", "--json")):
        assert kitchen.url in listing.stdout
        assert kitchen.token not in listing.stdout
    host("remove", "kitchen")
    assert kitchen.token not in boards_path().read_text()
    assert "edge-bss-host add" in host("status", fails=True).stderr


def test_a_board_is_chosen_by_default_by_name_or_by_url(host, client, kitchen, monkeypatch):
    assert "EDGE_BSS_TOKEN" in host("--url", kitchen.url, "status", fails=True).stderr
    monkeypatch.setenv("EDGE_BSS_TOKEN", kitchen.token)
    for words in (["status"], ["status", "kitchen"], ["kitchen", "status"], ["--url", kitchen.url, "status"]):
        assert json.loads(host(*words, "--json").stdout)["run_id"] == kitchen.status()["run_id"]
    assert "The names are kitchen" in host("status", "kitchn", fails=True).stderr


def test_a_saved_name_is_not_overwritten_unasked(host, client, dead_line):
    assert "--replace" in host("add", "kitchen", dead_line, fails=True).stderr
    assert "could not be checked" in host("add", "kitchen", dead_line, "--replace").stderr
    assert load_boards()["kitchen"].line == dead_line


@pytest.mark.parametrize("name", ["", "status", "a=b", "room.toml", "red\x1b[31m", "x" * 65])
def test_a_name_that_could_not_be_used_is_refused(host, dead_line, name):
    assert "Choose another" in host("add", name, dead_line, fails=True).stderr


def test_a_damaged_list_is_reported_and_kept(host, dead_line):
    host("add", "cellar", dead_line)
    boards_path().write_text('{"version": 1, "boa')
    assert "damaged" in host("add", "other", dead_line, fails=True).stderr
    assert boards_path().read_text() == '{"version": 1, "boa'


def test_boards_added_at_once_are_all_kept(host, dead_line):
    def add(number):
        with editing_boards() as boards:
            boards[f"room{number}"] = Pairing.parse(dead_line)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add, range(8)))
    assert len(load_boards()) == 8


def test_a_fleet_reports_each_outcome_and_fails_if_one_did(host, client, kitchen, attic, dead_line):
    host("add", "cellar", dead_line)
    with editing_boards() as boards:
        boards["stale"] = pairing_of(kitchen)._replace(token="x" * 32)
        boards["viewer"] = pairing_of(attic)._replace(token=attic.read_token)
    assert "--all" in host("status", fails=True).stderr

    done = host("set", "--all", "noise_power=0.03", "--json", fails=True)
    outcomes = {line["board"]: line.get("error") for line in json_lines(done)}
    assert outcomes == {"kitchen": None, "cellar": "unreachable", "stale": "wrong token", "viewer": "rejected"}
    assert "3 of 4 boards failed" in done.stderr
    assert client.get().thresholds["noise_power"] == 0.03

    rows = {line.split()[0]: line for line in host("status", "--all", fails=True).stdout.splitlines()}
    assert "pooled" in rows["kitchen"] and "unreachable" in rows["cellar"]
    assert "0.03 *" in host("get", "kitchen", "viewer").stdout


def test_a_board_that_never_answers_times_out(host, dead_line):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        host("add", "mute", f"edge-bss://token@127.0.0.1:{mute.getsockname()[1]}/loopback", "--timeout", 0.1)
        assert "mute: unreachable" in host("status", "--timeout", 0.1, fails=True).stderr


def test_a_fleet_works_on_its_boards_at_once_and_gives_up_on_a_hung_one(dead_line):
    clients = {name: Client.paired(dead_line, timeout_s=0.1) for name in ("a", "b", "hung")}
    all_started, released = threading.Barrier(3), threading.Event()

    def job(client):
        all_started.wait(60)
        return released.wait(60) if client is clients["hung"] else "done"

    outcomes = Fleet(clients).run(job, work_s=2)
    released.set()
    assert outcomes["a"] == outcomes["b"] == "done"
    assert isinstance(outcomes["hung"], Unreachable)


def test_the_token_goes_only_to_the_pinned_certificate(host, kitchen, tmp_path):
    with closing(TlsFront(tmp_path / "first", kitchen.port)) as front:
        host("add", "kitchen", Pairing(front.address, kitchen.token, front.fingerprint).line)
        host("status")
        assert kitchen.token.encode() in front.received

        front.new_certificate(tmp_path / "second")
        front.received = b""
        assert "kitchen: certificate changed" in host("status", fails=True).stderr
        with pytest.raises(EdgeBssError, match="No certificate is pinned"):
            Client(f"https://{front.address}", kitchen.token, timeout_s=60).status()
        assert front.received == b""


@pytest.mark.parametrize(
    ("url", "cause"),
    [("http://board.invalid:8750", "in clear"), ("board.invalid", "in clear"), ("ftp://localhost", "not a board's URL")]
    + [(url, "not a board's URL") for url in ("", "http://localhost:port", "http://[::1", "http://localhost/v1")],
)
def test_an_unusable_url_is_refused_before_any_connection(url, cause):
    with pytest.raises(EdgeBssError, match=cause):
        Client(url, "token")


def test_the_command_imports_only_the_wire_types(client):
    command = [sys.executable, "-X", "importtime", "-m", "firmware_host", "status"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    modules = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "edge_bss.wire.status" in modules
    assert not modules & {"numpy", "jax", "iree", "aiohttp", "matplotlib", "edge_bss.runtime", "edge_bss.daemon"}
