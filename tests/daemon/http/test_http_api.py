"""The HTTP API of a real daemon, and clients that misbehave."""

import re
import socket
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import msgspec
import psutil
import pytest

from edge_bss.daemon.http.listener import MAX_CONNECTIONS, MAX_REQUESTS
from edge_bss.wire.counts import DaemonRecord, Page
from edge_bss.wire.pairing import Pairing
from edge_bss.wire.status import Status


def patch(daemon, **body):
    return daemon.request("PATCH", "/v1/thresholds", body)


def test_a_push_changes_the_votes_and_shows_in_the_records(shared_daemon):
    def votes_at(noise_power):
        revision = shared_daemon.push(noise_power=noise_power, reverb_power=0)["revision"]
        return shared_daemon.next_record(lambda record: record["revision"] == revision and record["votes"])["votes"]

    lenient, strict = votes_at(0), votes_at(0.6)
    assert sum(lenient[2:]) > 0.9 * sum(lenient)
    assert sum(strict[2:]) == 0 < sum(strict)


@pytest.mark.parametrize(
    ("body", "code", "said"),
    [
        (b'{"thresholds": {"mu": 0.5, "noise": 0.1}}', 422, "noise_power"),
        (b'{"thresholds": {"mu": 0.5, "noise_power": 1.5}}', 422, "from 0 to 1"),
        (b'{"thresholds": {"noise_power": "nan"}}', 422, "from 0 to 1"),
        (b'{"thresholds": {"noise_power": true}}', 422, "from 0 to 1"),
        (b'{"thresholds": {"rule": ["vote"]}}', 422, "pooled or vote"),
        (b'{"thresholds": {"output": {"path": "-"}}}', 422, "no threshold"),
        (b'{"thresholds": {}}', 422, "at least one"),
        (b'{"thresholds": {"noise_power": NaN}}', 400, "JSON"),
        (b'{"noise_power": 0.5}', 400, "noise_power"),
        (b"\xff\xfe", 400, "JSON"),
        pytest.param(b'{"thresholds": {"mu": ' + b"[" * 30_000, 400, "JSON", id="deep"),
        pytest.param(b" " * 70_000, 413, "65536", id="long"),
    ],
)
def test_a_bad_push_changes_nothing_and_says_what_is_valid(shared_daemon, body, code, said):
    before = shared_daemon.get("/v1/thresholds")
    answered, refusal = shared_daemon.request("PATCH", "/v1/thresholds", body)
    assert answered == code
    assert said in refusal["message"]
    assert shared_daemon.get("/v1/thresholds") == before


def test_of_two_pushes_from_one_revision_only_one_succeeds(shared_daemon):
    revision = shared_daemon.status()["revision"]
    with ThreadPoolExecutor(2) as pool:
        answers = pool.map(lambda mu: patch(shared_daemon, thresholds={"mu": mu}, if_revision=revision), (0.1, 0.2))
    assert sorted(code for code, _ in answers) == [200, 409]
    assert shared_daemon.status()["revision"] == revision + 1


def test_dry_run_notices_history_and_rollback(shared_daemon):
    _, idle = patch(shared_daemon, thresholds={"rule": "vote", "confidence": 0.6}, dry_run=True)
    assert "does not move the count" in idle["notices"][0]
    first = shared_daemon.push(rule="pooled", reverb_power=0.25)
    assert not first["notices"]
    _, tried = patch(shared_daemon, thresholds={"rule": "vote", "reverb_power": 0.4}, dry_run=True)
    assert (tried["revision"], tried["notices"]) == (first["revision"], [])
    assert tried["previous"] == {"rule": "pooled", "reverb_power": 0.25}
    assert shared_daemon.get("/v1/thresholds")["thresholds"] == first["thresholds"]

    patch(shared_daemon, thresholds={"reverb_power": 0.4}, author="someone")
    _, back = shared_daemon.request("POST", "/v1/thresholds/rollback")
    assert (back["revision"], back["thresholds"]) == (first["revision"] + 2, first["thresholds"])
    latest = shared_daemon.get("/v1/thresholds/history")["revisions"][-2:]
    assert [(it["action"], it["author"]) for it in latest] == [("push", "someone"), ("rollback", "")]
    assert shared_daemon.request("POST", "/v1/thresholds/rollback", {"to_revision": 10**6})[0] == 422


def test_following_neither_drops_nor_repeats(shared_daemon):
    page = shared_daemon.get("/v1/counts", last_s=1)
    followed = page["records"]
    while len(followed) < 3:
        page = shared_daemon.get("/v1/counts", since=page["next_since"], run_id=page["run_id"], wait_s=30)
        assert msgspec.convert(page, Page[DaemonRecord]).records
        followed += page["records"]
    assert followed == shared_daemon.records(since=followed[0]["seq"] - 1, limit=2)[: len(followed)]


@pytest.mark.parametrize("query", ["limit=5001", "limit=0", "wait_s=31", "since=-1", "since=x", "last_s=nan", "form=1"])
def test_a_query_past_its_limits_is_refused(shared_daemon, query):
    code, refusal = shared_daemon.request("GET", f"/v1/counts?{query}")
    assert code == 400
    assert query.partition("=")[0] in refusal["message"]


def test_the_status_is_whole(shared_daemon):
    status = msgspec.convert(shared_daemon.until(lambda: (it := shared_daemon.status())["channels"] and it), Status)
    assert [channel.channel for channel in status.channels] == [0, 1, 2, 3]
    assert all(-70 < channel.level_dbfs < -10 for channel in status.channels)
    assert 0 < status.load.fast_path <= status.load.total
    assert status.record.seq == status.last_seq


def test_only_healthz_is_open_and_the_second_token_only_reads(shared_daemon):
    for path in ("/v1/status", "/metrics", "/v1/nothing", "/healthz/"):
        for token in ("", "wrong", shared_daemon.token[:-1], "caf\xe9"):
            assert shared_daemon.request("GET", path, token=token)[0] == 401
    assert shared_daemon.healthy()
    assert shared_daemon.request("GET", "/v1/nothing")[0] == 404
    assert shared_daemon.request("DELETE", "/v1/counts")[0] == 405
    assert shared_daemon.request("GET", "/v1/status", token=shared_daemon.read_token)[0] == 200
    assert shared_daemon.request("POST", "/v1/thresholds/rollback", token=shared_daemon.read_token)[0] == 403
    for name in ("token", "token-read-only"):
        assert stat.S_IMODE((shared_daemon.state_dir / name).stat().st_mode) == 0o600


def test_a_malformed_request_does_not_get_the_token_logged(shared_daemon):
    with socket.create_connection(("127.0.0.1", shared_daemon.port)) as client:
        client.sendall(f"GET /v1/status HTTP/1.1\r\nAuthorization : Bearer {shared_daemon.token}\r\n\r\n".encode())
        assert b" 400 " in client.recv(100)
    assert shared_daemon.token not in shared_daemon.log


def test_pair_explains_loopback_and_replaces_the_token_at_once(shared_daemon, edge_bss_command):
    old = shared_daemon.token
    done = edge_bss_command("pair", "--state-dir", shared_daemon.state_dir, "--new-token")
    pairing = Pairing.parse(done.stdout)
    assert pairing.url == shared_daemon.url
    assert "--listen 0.0.0.0" in done.stderr
    assert shared_daemon.request("GET", "/v1/status", token=old)[0] == 401
    assert shared_daemon.request("GET", "/v1/status", token=pairing.token)[0] == 200
    assert "start it first" in edge_bss_command("pair", "--state-dir", "nowhere", fails=True).stderr


def test_idle_stuck_and_many_clients_cost_no_audio_and_lock_no_one_out(daemon):
    daemon.next_record()
    headers = f"Host: board\r\nAuthorization: Bearer {daemon.token}\r\n"
    with ExitStack() as stack:

        def connect(sent):
            client = stack.enter_context(socket.create_connection(("127.0.0.1", daemon.port)))
            client.sendall(sent.encode())
            return client

        connect(f"GET /v1/thresholds HTTP/1.1\r\n{headers}\r\n" * 300)  # And never reads.
        connect(f"PATCH /v1/thresholds HTTP/1.1\r\n{headers}Content-Length: 99\r\n\r\n{{").close()
        for number in range(2 * MAX_CONNECTIONS):
            connect("GET /v1/sta" if number % 2 else "")
        daemon.next_record()
        assert len(psutil.Process(daemon.process.pid).net_connections()) <= MAX_CONNECTIONS + 3

        for _ in range(MAX_REQUESTS):
            connect(f"GET /v1/counts?since={10**9}&wait_s=30 HTTP/1.1\r\n{headers}\r\n")
        daemon.until(lambda: daemon.request("GET", "/v1/counts")[0] == 503)
        before = daemon.status()
        daemon.until(lambda: daemon.status()["last_seq"] > before["last_seq"])
    capture = daemon.status()["capture"]
    assert (capture["dropped_blocks"], capture["opens"]) == (0, 1)
    daemon.next_record()  # Followers that have gone do not keep their places.
    assert "Traceback" not in daemon.log


def test_the_reference_pages_examples_run(shared_daemon):
    page = (Path(__file__).parents[3] / "docs/http-api.md").read_text()
    examples = re.findall(r"```sh\n(curl .*?)```", page, re.DOTALL)
    assert len(examples) >= 7
    environment = {**shared_daemon.environment, "URL": shared_daemon.url, "TOKEN": shared_daemon.token}
    for example in examples:
        done = subprocess.run(
            ["sh", "-ec", example], env=environment | {"no_proxy": "*"}, capture_output=True, text=True
        )
        assert done.returncode == 0, (example, done.stdout, done.stderr)
        assert all(isinstance(msgspec.json.decode(line), dict) for line in done.stdout.splitlines())
