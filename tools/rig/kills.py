"""Kills a daemon in the middle of pushes, and checks what must survive."""

import http.client
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field

from tools.rig.daemon import alive, until


@dataclass
class KillTrial:
    acknowledged: dict = field(default_factory=dict)  # The value of each revision.
    run_of_seq: dict = field(default_factory=dict)  # Of each record ever served.
    most_records_lost: int = 0

    def kill_once(self, daemon, quiet_s, pushing_s):
        """The two times choose the moment of the kill. Leaves the daemon running again."""
        engine, before = daemon.engine, len(self.acknowledged)
        time.sleep(quiet_s)
        pusher = threading.Thread(target=self._push_until_refused, args=[daemon])
        pusher.start()
        until(lambda: len(self.acknowledged) > before, "a push")
        time.sleep(pushing_s)
        served = daemon.records(last_s=60)
        daemon.kill()
        pusher.join()
        until(lambda: not alive(engine), "the engine to follow its supervisor")

        daemon.start()
        assert daemon.status()["storage"]["ok"], daemon.status()["problems"]
        saved = {it["revision"]: it["thresholds"] for it in daemon.get("/v1/thresholds/history")["revisions"]}
        assert max(self.acknowledged) in saved
        assert all(
            saved[number]["noise_power"] == self.acknowledged[number] for number in saved.keys() & self.acknowledged
        )
        stored = daemon.records()
        for record in served + stored:
            assert self.run_of_seq.setdefault(record["seq"], record["run_id"]) == record["run_id"], "a seq was reused"
        lost = {record["seq"] for record in served} - {record["seq"] for record in stored}
        self.most_records_lost = max(self.most_records_lost, len(lost))

    def _push_until_refused(self, daemon):
        with suppress(OSError, http.client.HTTPException):
            while True:
                value = len(self.acknowledged) % 997 / 1000
                self.acknowledged[daemon.push(noise_power=value)["revision"]] = value
                time.sleep(0.01)
