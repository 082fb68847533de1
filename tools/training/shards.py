"""A training set: numbered shards of scenes, each of which follows from the seed and its number alone."""

import zlib
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np

from tools.scenes.stock import Stock
from tools.training.data import Data

SHARD_SCENES = 250


class Shard(NamedTuple):
    number: int
    stock: Stock
    mics: int | None  # If all its scenes must have so many.


Examples = Callable[[np.random.Generator, Shard], np.ndarray]  # Of one new scene.


@dataclass(frozen=True)
class Run:
    """What one training depends on, and where it keeps its work."""

    name: str
    data: Data
    seed: int
    scenes: int
    steps: int
    work: Path
    mics: int | None
    workers: int

    def rng(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, zlib.crc32(self.name.encode()), *purpose])


def _make(run: Run, examples: Examples, sizes: list[int], number: int, path: Path) -> None:
    shard = Shard(number, run.data.stock(held_out=number == 0), run.mics)
    made = np.stack([examples(run.rng(1, number, scene), shard) for scene in range(sizes[number])])
    with path.with_suffix(".partial").open("wb") as file:
        np.save(file, made)
    path.with_suffix(".partial").rename(path)
    click.echo(f"made {path.name}", err=True)


def shards_for(
    run: Run, examples: Examples, held_out_scenes: int = SHARD_SCENES
) -> tuple[np.ndarray, list[np.ndarray]]:
    """A shard of held-out recordings and those to train on, mapped into memory. Only missing ones are made."""
    scenes = min(run.scenes, SHARD_SCENES)
    sizes = [min(scenes, held_out_scenes), *[scenes] * (run.scenes // scenes)]
    paths = [run.work / f"shard{number:03}-of-{size}.npy" for number, size in enumerate(sizes)]
    missing = {number: path for number, path in enumerate(paths) if not path.exists()}
    make = partial(_make, run, examples, sizes)
    if run.workers > 1:
        with ProcessPoolExecutor(run.workers, get_context("spawn")) as pool:
            list(pool.map(make, missing, missing.values()))
    else:
        list(map(make, missing, missing.values()))
    held_out, *training = (np.load(path, mmap_mode="r") for path in paths)
    return held_out, training
