"""Times the host tool, as a whole process, against real daemons on this PC: `python -m tools.fleet.speed --help`."""

import itertools
import os
import random
import re
import signal
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import click
import psutil
from msgspec.structs import replace

from edge_bss import Processor
from firmware_host.boards import editing_boards
from tools.rig import Daemon
from tools.rig.boards import pairing_of
from tools.rig.history import write_history
from tools.rig.meetings import conversation, records_of
from tools.scenes import RESPEAKER, compose, taking_turns, throughout

HOST = [sys.executable, "-m", "firmware_host"]
DAY_S = 86_400


class Run(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float
    lines: int
    messages: str


def peak_mb(pid):
    """Not `ru_maxrss`, which a child inherits from this large process."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else 0.0


def cpu_s(process, children=False):
    times = process.cpu_times()
    return times.children_user + times.children_system if children else times.user + times.system


def run_host(*arguments, fails=False):
    started, cpu_before_s, peak, lines = time.perf_counter(), cpu_s(psutil.Process(), children=True), 0.0, 0
    with subprocess.Popen([*HOST, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as command:
        while chunk := command.stdout.read1(1 << 20):
            lines += chunk.count(b"\n")
            peak = max(peak, peak_mb(command.pid))
        messages = command.stderr.read().decode()
    assert bool(command.returncode) == fails, messages
    used_s = cpu_s(psutil.Process(), children=True) - cpu_before_s
    return Run(time.perf_counter() - started, used_s, peak, lines, messages)


def print_median(label, runs):
    wall_s, used_s = (statistics.median(getattr(run, field) for run in runs) for field in ("wall_s", "cpu_s"))
    print(f"{label}: {wall_s:.2f} s ({used_s:.2f} s of CPU), median of {len(runs)}", flush=True)


@contextmanager
def workplace():
    """A scratch folder with its own list of boards, and the arguments of a daemon that costs little."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["EDGE_BSS_HOST_DIR"] = name
        yield folder, ["--input", compose(throughout(0, 10)).save(folder / "quiet.wav"), "--mics", "0"]


def save(daemons):
    with editing_boards() as boards:
        boards |= {f"room-{number}": pairing_of(daemon) for number, daemon in enumerate(daemons)}


@click.group(help=__doc__)
def main():
    print(f"Load average before: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


@main.command()
@click.option("--boards", default=20, show_default=True)
def fleet(boards):
    """A push to and a read from many daemons, of which one is first frozen and then stopped."""
    with workplace() as (folder, quiet), ExitStack() as stack:
        daemons = [stack.enter_context(Daemon(folder / str(number), *quiet)) for number in range(boards)]
        save(daemons)
        for daemon in reversed(daemons):
            daemon.until(lambda daemon=daemon: daemon.status()["count"] is not None)
        for state, how, repeats in (("frozen", signal.SIGSTOP, 1), ("stopped", signal.SIGKILL, 3)):
            daemons[0].process.send_signal(how)
            pushes = [run_host("set", "--all", f"mu=0.{how}{n}", fails=True) for n in range(repeats)]
            reads = [run_host("counts", "--all", "--last", "1m", "--json", fails=True) for _ in range(repeats)]
            assert all(f"1 of {boards} boards failed" in run.messages for run in pushes + reads)
            assert all(daemon.status()["revision"] >= repeats for daemon in daemons[1:])
            print_median(f"set on {boards} boards, one {state}", pushes)
            print_median(f"counts from {boards} boards, one {state}", reads)


def past(days, meetings_a_day):
    """Invented meetings of 2 to 8 people, up to 50 minutes in each of so many hours a day, until now.

    The other fields are those of a minute's conversation under a loudspeaker, over and over.
    """
    scene = compose(taking_turns(2, 64), echo_db=0)
    minute = Processor(4, 1, geometry_mm=RESPEAKER, outputs=()).process(scene.audio).records
    rng, seconds, ids = random.Random(0), round(days * DAY_S), itertools.count(1)
    talk = []
    for start_s in range(0, seconds - 3600, 3600):
        if start_s % DAY_S < 3600 * meetings_a_day:
            people = list(itertools.islice(ids, rng.randint(2, 8)))
            talk += conversation(rng, people, start_s + 60, start_s + 60 * rng.randint(30, 50))
    records = records_of(talk, seconds, time.time() - seconds, run_id="0" * 16)
    for record, real in zip(records, itertools.cycle(minute)):
        record.votes, record.probabilities, record.echo = real.votes, real.probabilities, real.echo
        record.levels_dbfs, record.mic_health, record.revision = real.levels_dbfs, real.mic_health, 0
        record.unix_s = round(record.unix_s + rng.uniform(0, 0.128), 3)  # Audio comes in blocks.
        record.talkers = [
            replace(talker, bearing_deg=round(talker.id * 47 % 350 + rng.uniform(0, 9), 1)) for talker in record.talkers
        ]
        yield record


@main.command()
@click.option("--days", default=30.0, show_default=True)
@click.option("--meetings-a-day", default=8, show_default=True)
def history(days, meetings_a_day):
    """Reading a long history. The first report finds no summaries, as just after an upgrade from 0.1.0."""
    with workplace() as (folder, quiet):
        write_history(folder / "state", past(days, meetings_a_day))
        with Daemon(folder, *quiet) as daemon:
            save([daemon])
            daemon.next_record()
            supervisor = psutil.Process(daemon.process.pid)
            print(f"Supervisor before: peak {peak_mb(supervisor.pid):.0f} MB")
            report = ["report", "--last", f"{days}d"]
            for arguments in (
                [*report, "--by", "day"],
                [*report, "--by", "day"],
                report,
                [*report, "--by", "day", "--plot", str(folder / "report.png")],
                ["meetings", "--last", f"{days}d"],
                ["meetings", "--last", f"{days}d", "--json"],
                ["counts", "--last", "1d", "--csv"],
                ["counts", "--last", "1d", "--json"],
                ["counts", "--json"],
            ):
                before_s = cpu_s(supervisor)
                run = run_host(*arguments)
                print(
                    f"{' '.join(arguments)}: {run.lines} lines in {run.wall_s:.1f} s; "
                    f"host {run.cpu_s:.1f} s of CPU, peak {run.peak_mb:.0f} MB; "
                    f"supervisor {cpu_s(supervisor) - before_s:.1f} s of CPU, peak {peak_mb(supervisor.pid):.0f} MB",
                    flush=True,
                )
            print(f"History file: {(folder / 'state' / 'history.sqlite').stat().st_size / 1e6:.0f} MB")
            print(f"Blocks of audio dropped meanwhile: {daemon.status()['capture']['dropped_blocks']}")


if __name__ == "__main__":
    main()
