"""Long trials of a real daemon. Each exits non-zero if it misses its target."""

import random
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from tools.rig.kills import KillTrial
from tools.soak.day import feed_hours
from tools.soak.live import run_live, virtual_respeaker


@click.group(help=__doc__)
@click.pass_context
def main(context):
    context.obj = Path(context.with_resource(TemporaryDirectory(prefix="edge-bss-soak-")))


@main.command()
@click.option("--minutes", default=30.0, show_default=True)
@click.option("--unplugs", default=20, show_default=True)
@click.pass_obj
def live(folder, minutes, unplugs):
    """Real time on a virtual array, with pushes, followers and unplugs."""
    sys.exit(not run_live(folder, minutes * 60, unplugs))


@main.command()
@click.option("--hours", default=24, show_default=True)
@click.option("--hour-s", default=3600, show_default=True, help="Shorter hours, for a quick look.")
@click.pass_obj
def day(folder, hours, hour_s):
    """Audio fed faster than real time, with memory and accuracy by the hour."""
    sys.exit(not feed_hours(folder, hours, hour_s))


@main.command()
@click.option("--times", default=100, show_default=True)
@click.pass_obj
def kills(folder, times):
    """kill -9 in the middle of pushes."""
    rng, trial = random.Random(0), KillTrial()
    daemon, _ = virtual_respeaker(folder)
    with daemon:
        daemon.next_record()
        for _ in range(times):
            # Most kills come during the start; the rest once records are being served and saved.
            quiet_s = rng.uniform(3.5, 11) if rng.random() < 0.4 else 0
            trial.kill_once(daemon, quiet_s, pushing_s=rng.uniform(0, 0.4))
    print(f"{times} kills, {len(trial.acknowledged)} acknowledged pushes, {len(trial.run_of_seq)} records served.")
    print("The state opened every time, no acknowledged push was lost, and no seq was reused.")
    print(f"At most {trial.most_records_lost} s of history was lost in one kill.")
    sys.exit(trial.most_records_lost > 10)


main()
