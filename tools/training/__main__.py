"""python -m tools.training COMMAND"""

import os
from pathlib import Path

import click
import numpy as np

# XLA's fused reductions take twice as long on this network as its plain ones.
os.environ["XLA_FLAGS"] = os.environ.get("XLA_FLAGS", "") + " --xla_cpu_experimental_ynn_fusion_type=dot"

from edge_bss.kernels.counting.evidence import WEIGHTS_PATH
from tools.training import dataset, fit

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.group()
def main() -> None:
    """Train the pooled rule, and measure both rules."""


@main.command()
@click.argument("speech", type=FOLDER)
@click.argument("work", type=click.Path(file_okay=False, path_type=Path))
@click.option("--seed", default=0, show_default=True)
@click.option("--shards", default=40, show_default=True, type=click.IntRange(1), help="How many to train on.")
@click.option("--scenes", default=250, show_default=True, type=click.IntRange(1), help="Of 15 s, in each shard.")
@click.option("--steps", default=18_000, show_default=True, type=click.IntRange(1))
@click.option("--out", default=WEIGHTS_PATH, type=click.Path(dir_okay=False, path_type=Path), help="Default: in place.")
def train(speech: Path, work: Path, seed: int, shards: int, scenes: int, steps: int, out: Path) -> None:
    """Train on the recordings under SPEECH, each of one voice. WORK keeps the scenes, at 0.7 MB each, for reuse."""
    held_out, *training = dataset.shards_for(speech, work, seed, 1 + shards, scenes)
    rng = np.random.default_rng(seed)
    weights = fit.fit_context(rng, fit.fit_window(rng, training, steps), training, max(steps // 10, 1))
    with out.open("wb") as file:
        np.savez(file, **{name: np.asarray(layer, np.float16) for name, layer in weights.items()})
    parameters = sum(layer.size for layer in weights.values())
    click.echo(f"{out}: {parameters} parameters, right in {fit.share_right(weights, held_out):.1%} of held-out windows")


@main.command()
@click.argument("speech", type=FOLDER)
@click.option("--rooms", default=8, show_default=True, type=click.IntRange(1), help="For each figure.")
def report(speech: Path, rooms: int) -> None:
    """Print the tables of docs/counting.md, for the voices in SPEECH: five or more FLAC files at 16 kHz."""
    from tools.training.report import tables

    for table in tables(speech, rooms):
        click.echo(table + "\n")


main()
