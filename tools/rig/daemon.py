"""A real `edge-bss run` on loopback, and a plain HTTP client for it."""

import http.client
import json
import os
import re
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import urlencode

import psutil

RUN = (sys.executable, "-m", "edge_bss", "run")
PATIENCE_S = 240  # Generous, since a first start compiles.


def until(condition, what="a condition", patience_s=PATIENCE_S):
    """Poll until it gives something true, and return that."""
    deadline = time.monotonic() + patience_s
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.1)
    return result


def hold_fault(seconds):
    """Keep a fault in place, where its length is what is tested. To wait for anything, use `until`."""
    time.sleep(seconds)


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Daemon:
    """Use it with `with`. It can be stopped or killed and started again, and keeps its state and its port."""

    def __init__(self, folder, *arguments, config=None, environment=None, stdout=None, command=None):
        """`config` is TOML text. `command` replaces `python -m edge_bss run`."""
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.state_dir = self.folder / "state"
        self.arguments = [*map(str, arguments), "--state-dir", str(self.state_dir)]
        if config is not None:
            (self.folder / "config.toml").write_text(config)
            self.arguments += ["--config", str(self.folder / "config.toml")]
        self.environment = {**os.environ, **(environment or {})}
        self.command = list(command or RUN)
        self.process, self.port, self._stdout = None, 0, stdout

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *_):
        self.kill()

    def start(self):
        """Returns once the API listens, which may be before audio flows."""
        listen = [] if "--listen" in self.arguments else ["--listen", f"127.0.0.1:{self.port}"]
        with (self.folder / "log").open("wb") as log:
            self.process = subprocess.Popen(
                [*self.command, *self.arguments, *listen], env=self.environment, stdout=self._stdout, stderr=log
            )
        found = self.until(lambda: re.search(r"Listening on (\S+:(\d+))\.", self.log), "the daemon to listen")
        self.url, self.port = found[1], int(found[2])
        return self

    def stop(self):
        self.process.terminate()
        return self.process.wait(PATIENCE_S)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def until(self, condition, what="a condition", patience_s=PATIENCE_S):
        def checked():
            assert self.process.poll() is None, f"the daemon ended:\n{self.log}"
            return condition()

        return until(checked, what, patience_s)

    @property
    def log(self):
        return (self.folder / "log").read_text()

    @property
    def token(self):
        return (self.state_dir / "token").read_text().strip()

    @property
    def read_token(self):
        return (self.state_dir / "token-read-only").read_text().strip()

    @property
    def engine(self):
        return self.until(lambda: psutil.Process(self.process.pid).children(), "an engine")[0]

    def pss_mb(self):
        """The supervisor's, then the engine's."""
        return [process.memory_full_info().pss / 1e6 for process in (psutil.Process(self.process.pid), self.engine)]

    def heap_mb(self):
        """Likewise, without mapped files. Unlike PSS, it does not change with what else is running."""
        memories = [process.memory_info() for process in (psutil.Process(self.process.pid), self.engine)]
        return [(memory.rss - memory.shared) / 1e6 for memory in memories]

    def request(self, method, path, body=None, token=None):
        """The status code and the body, decoded if it is JSON. An empty token sends none."""
        token = self.token if token is None else token
        data = body if body is None or isinstance(body, bytes) else json.dumps(body)
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_S)) as connection:
            connection.request(method, path, data, {"Authorization": f"Bearer {token}"} if token else {})
            response = connection.getresponse()
            content = response.read()
        return response.status, json.loads(content) if "json" in response.getheader("Content-Type", "") else content

    def get(self, path, **query):
        code, body = self.request("GET", f"{path}?{urlencode(query)}")
        assert code == 200, body
        return body

    def status(self):
        return self.get("/v1/status")

    def healthy(self):
        return self.request("GET", "/healthz", token="")[0] == 200

    def push(self, **thresholds):
        code, body = self.request("PATCH", "/v1/thresholds", {"thresholds": thresholds})
        assert code == 200, body
        return body

    def records(self, **query):
        """All that match, through every page."""
        page = self.get("/v1/counts", **query)
        records = page["records"]
        query.pop("last_s", None)
        while page["more"]:
            page = self.get("/v1/counts", **query | {"since": page["next_since"]})
            records += page["records"]
        return records

    def next_record(self, wanted=lambda record: record["count"] is not None, patience_s=PATIENCE_S):
        """The first record from now on that is wanted; by default, one with a count."""
        since = self.status()["last_seq"]

        def look():
            nonlocal since
            page = self.get("/v1/counts", since=since, wait_s=2)
            since = page["next_since"]
            return next(filter(wanted, page["records"]), None)

        return self.until(look, "a record", patience_s)

    def await_state(self, state):
        """The status, once the capture is in this state."""
        return self.until(lambda: (status := self.status())["capture"]["state"] == state and status, state)
