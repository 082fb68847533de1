"""Many hours of audio through one engine and one supervisor, as fast as they can take it."""

import sys
import time

import numpy as np

from tools.rig import Daemon
from tools.scenes import compose, counts_right, in_stages

LOOP_S = 120
MOST_GROWTH_MB, MOST_ACCURACY_LOST = 3, 0.02


def feed_hours(folder, hours, hour_s):
    """The scene repeats, so every hour has the same truth."""
    scene = compose(in_stages([1, 2, 0, 2, 1, 3, 0, 2], LOOP_S / 8), echo_db=0)
    arguments = ("--input", scene.save(folder / "scene.wav"), "--reference", 4)
    loops = max(1, hour_s // LOOP_S)
    accuracies, memories_mb, held, since = [], [], [], 0
    print("hour  right  null  supervisor MB  engine MB  history MB  x real time")
    with Daemon(folder, *arguments, command=[sys.executable, "-m", "tools.soak.unpaced", "run"]) as daemon:
        daemon.next_record()
        for hour in range(hours):
            began, right, nulls = time.monotonic(), [], 0
            for loop in range(hour * loops, (hour + 1) * loops):
                end_s = (loop + 1) * LOOP_S
                daemon.until(lambda end_s=end_s: daemon.status()["record"]["time_s"] >= end_s, "the end of the loop")
                held += daemon.records(since=since)
                since = held[-1]["seq"]
                records = [record | {"time_s": record["time_s"] - loop * LOOP_S} for record in held]
                records = [record for record in records if record["time_s"] <= LOOP_S]
                del held[: len(records)]
                right += counts_right(records, scene.talking)
                nulls += sum(record["count"] is None for record in records)
            accuracies.append(np.mean(right))
            memories_mb.append(daemon.heap_mb())
            status, speed = daemon.status(), loops * LOOP_S / (time.monotonic() - began)
            row = (
                f"{hour + 1:4}  {accuracies[-1]:5.1%}  {nulls:4}  {memories_mb[-1][0]:13.1f}  {memories_mb[-1][1]:9.1f}"
            )
            print(f"{row}  {status['storage']['history_bytes'] / 1e6:10.2f}  {speed:11.0f}", flush=True)
        pss_mb = sum(daemon.pss_mb())

    storage = status["storage"]
    month_mb = storage["history_bytes"] / max(1, status["last_seq"] - storage["unsaved_records"]) * 30 * 86400 / 1e6
    growth_mb = sum(memories_mb[-1]) - sum(memories_mb[0])
    lost = accuracies[0] - min(accuracies)
    print(f"Since the first hour, memory grew by {growth_mb:.1f} MB and accuracy fell by at most {lost:.1%}.")
    print(f"Memory above is each process's own. With shared libraries, both end at {pss_mb:.0f} MB PSS.")
    print(f"Engines started: {status['capture']['opens']}. Thirty days of this history take {month_mb:.0f} MB.")
    return growth_mb <= MOST_GROWTH_MB and lost <= MOST_ACCURACY_LOST and status["capture"]["opens"] == 1
