"""Each file of weights records how it was made, and the features that it was trained on."""

import hashlib
import json
from pathlib import Path
from types import ModuleType

import numpy as np
import soundfile

from edge_bss.cli.commands.demo import SCENE
from edge_bss.dimensions import RATE_HZ
from edge_bss.kernels.layers import PROVENANCE, Weights

PROBE_S, PROBE_MICS = slice(2 * RATE_HZ, 14 * RATE_HZ), 4  # The demo's two talkers arrive under its loudspeaker.
HASH_LENGTH = 32


def feature_hash(trainer: ModuleType) -> list[float]:
    """Random projections of the features of a fixed recording, relative to their length.

    A checksum would change with a processor's rounding. This hash moves only as far as the features do.
    """
    features = np.concatenate(
        trainer.features(soundfile.read(SCENE, dtype="float32")[0][PROBE_S], PROBE_MICS), axis=None
    )
    signs = np.frombuffer(hashlib.shake_256(b"features").digest(len(features)), np.uint8)
    sums = np.bincount(signs // 2 % HASH_LENGTH, features * (1.0 - 2 * (signs % 2)), HASH_LENGTH)
    return (sums / np.linalg.norm(features)).round(5).tolist()


def save(path: Path, weights: Weights, provenance: dict) -> None:
    layers = {name: np.asarray(layer, np.float16) for name, layer in weights.items()}
    with path.open("wb") as file:
        np.savez(file, **layers, **{PROVENANCE: np.bytes_(json.dumps(provenance))})


def provenance_of(path: Path) -> dict:
    with np.load(path) as stored:
        return json.loads(stored[PROVENANCE].item())
