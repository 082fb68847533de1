"""A daemon in real time, while it is pushed to, followed and unplugged."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil

from tools.rig import Daemon, VirtualSound
from tools.rig.daemon import hold_fault
from tools.scenes import compose, in_stages

FOLLOWERS = 3
PUSH_EVERY_S = 5


def virtual_respeaker(folder):
    """A daemon, not yet started, and its card: 0 to 2 people talk while the loudspeaker plays."""
    scene = compose(in_stages([2, 1, 0, 2], 10), echo_db=0)
    sound = VirtualSound(folder / "sound")
    card = sound.add("ArrayUAC10", np.column_stack([scene.mics.mean(1), scene.audio]))
    return Daemon(folder, "--array", "respeaker-usb", environment=sound.environment), card


def run_live(folder, seconds, unplugs):
    """The unplugs fill the middle half, so that memory is compared between engines that have both run for a while."""
    daemon, card = virtual_respeaker(folder)
    with daemon, ThreadPoolExecutor(FOLLOWERS + 1) as pool:
        daemon.next_record()
        began, over = time.monotonic(), threading.Event()
        followers = [pool.submit(_follow, daemon, over) for _ in range(FOLLOWERS)]
        pushing = pool.submit(_push, daemon, over)

        def wait_for(share):
            time.sleep(max(0, began + share * seconds - time.monotonic()))

        try:
            wait_for(0.02)
            memory_at_start, outages = daemon.pss_mb(), []
            for number in range(unplugs):
                wait_for(0.25 + 0.5 * number / unplugs)
                outages.append(_unplug(daemon, card, away_s=random.Random(number).uniform(0, 12)))
            wait_for(1)
            memory_at_end, status = daemon.pss_mb(), daemon.status()
        finally:
            over.set()
        followed, push_delays_s = [follower.result() for follower in followers], pushing.result()
        records = daemon.records()
        supervisor_cpu_s = sum(psutil.Process(daemon.process.pid).cpu_times()[:2])
        log_lines = len(daemon.log.splitlines())

    capture = status["capture"]
    reported_s, back_s = np.max(outages, axis=0) if outages else (0, 0)
    exact = all(len(seen) >= status["last_seq"] and seen == records[: len(seen)] for seen in followed)
    shed = sum(record["health"] == "overloaded" for record in records)
    print(f"{len(records)} records in {status['uptime_s']:.0f} s; {shed} overloaded; {log_lines} lines of log.")
    print(f"Dropped blocks: {capture['dropped_blocks']}. Overruns: {capture['overruns']}. Opens: {capture['opens']}.")
    print(f"{unplugs} unplugs: reported within {reported_s:.1f} s, counting again within {back_s:.1f} s.")
    print(f"{len(push_delays_s)} pushes, each in the records within {max(push_delays_s):.2f} s.")
    print(f"{FOLLOWERS} followers {'got every record once' if exact else 'DROPPED OR REPEATED RECORDS'}.")
    for when, (supervisor_mb, engine_mb) in (("start", memory_at_start), ("end", memory_at_end)):
        print(f"PSS at the {when}: {supervisor_mb:.1f} MB (supervisor) + {engine_mb:.1f} MB (engine).")
    print(f"The supervisor used {supervisor_cpu_s / status['uptime_s']:.1%} of a core.")
    lossless = capture["dropped_blocks"] == capture["overruns"] == 0 and capture["opens"] == unplugs + 1
    return lossless and exact and reported_s <= 3 and back_s <= 10


def _unplug(daemon, card, away_s):
    """Seconds until both /healthz and a record say so, and from its return until there is a count."""
    card.unplug()
    unplugged = time.monotonic()
    daemon.next_record(lambda record: record["health"] in ("stalled", "absent"))
    assert not daemon.healthy()
    reported_s = time.monotonic() - unplugged
    hold_fault(away_s)
    card.plug()
    plugged = time.monotonic()
    daemon.next_record()
    return reported_s, time.monotonic() - plugged


def _follow(daemon, over):
    records = []
    while not over.is_set():
        records += daemon.get("/v1/counts", since=records[-1]["seq"] if records else 0, wait_s=5)["records"]
    return records


def _push(daemon, over):
    rng, delays_s = random.Random(0), []
    while not over.wait(rng.uniform(0, 2 * PUSH_EVERY_S)):
        pushed = time.monotonic()
        revision = daemon.push(noise_power=round(rng.uniform(0.005, 0.05), 4))["revision"]
        daemon.next_record(lambda record, revision=revision: record["revision"] == revision)
        delays_s.append(time.monotonic() - pushed)
    return delays_s
