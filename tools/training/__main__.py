"""python -m tools.training COMMAND"""

import hashlib
import json
import os
from importlib import import_module
from pathlib import Path

import click

# XLA's fused reductions take twice as long on these networks as its plain ones.
os.environ["XLA_FLAGS"] = os.environ.get("XLA_FLAGS", "") + " --xla_cpu_experimental_ynn_fusion_type=dot"
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from edge_bss.dimensions import MAX_MICS
from tools.training import NETWORKS, provenance
from tools.training.data import Data
from tools.training.shards import Run

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
NEW_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.group()
def main() -> None:
    """Train the networks, and measure the count."""


@main.command()
@click.argument("network", type=click.Choice(NETWORKS))
@click.option("--speech", required=True, multiple=True, type=FOLDER, help="Recordings, each of one voice.")
@click.option("--noise", multiple=True, type=FOLDER, help="Long recordings in which nobody speaks.")
@click.option("--material", type=NEW_FOLDER, help="Where to gather music, songs and sounds, or find them.")
@click.option("--work", required=True, type=NEW_FOLDER, help="Keeps the scenes and checkpoints, to go on from.")
@click.option("--seed", default=0, show_default=True)
@click.option("--scenes", type=click.IntRange(1), help="Default: as shipped.")
@click.option("--steps", type=click.IntRange(1), help="Default: as shipped.")
@click.option("--mics", type=click.IntRange(1, MAX_MICS), help="Default: arrays of every number.")
@click.option("--workers", default=1, show_default=True, type=click.IntRange(1), help="Processes that make scenes.")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="Default: in place of the shipped file.")
def train(
    network: str,
    speech: tuple[Path, ...],
    noise: tuple[Path, ...],
    material: Path | None,
    work: Path,
    seed: int,
    scenes: int | None,
    steps: int | None,
    mics: int | None,
    workers: int,
    out: Path | None,
) -> None:
    """Rebuild one network's weights. Then rebuild those that read what it says: see docs/training.md."""
    trainer, data = import_module(f"tools.training.{network}"), Data(speech, noise, material)
    if not (voices := data.files()["voices"]):
        raise click.ClickException("--speech holds no recordings (FLAC, WAV, Ogg or MP3)")
    if material:
        import_module("tools.training.material").gather(material, sorted(voices), seed)
    made_from = {"seed": seed, "data": data.description(), "feature_hash": provenance.feature_hash(trainer)}
    if mics:
        made_from["mics"] = mics
    work /= f"{network}-{hashlib.sha256(json.dumps(made_from).encode()).hexdigest()[:12]}"
    work.mkdir(parents=True, exist_ok=True)
    run = Run(network, data, seed, scenes or trainer.SCENES, steps or trainer.STEPS, work, mics, workers)
    weights, held_out = trainer.train(run)
    out = out or trainer.WEIGHTS_PATH
    provenance.save(out, weights, {"scenes": run.scenes, "steps": run.steps, "held_out": held_out, **made_from})
    click.echo(f"{out}: {sum(layer.size for layer in weights.values())} parameters; held out: {held_out}")


@main.command()
@click.argument("speech", type=FOLDER)
@click.option("--rooms", default=8, show_default=True, type=click.IntRange(1), help="For each figure.")
def report(speech: Path, rooms: int) -> None:
    """Print both rules' accuracy, for the voices in SPEECH: five or more files, each of one voice."""
    from tools.training.report import tables

    for table in tables(speech, rooms):
        click.echo(table + "\n")


if __name__ == "__main__":
    main()
