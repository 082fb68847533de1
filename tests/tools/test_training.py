"""The shipped weights fit today's features, and the command that makes them works."""

import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from edge_bss.kernels.layers import load_weights
from edge_bss.runtime.voice import cues
from tools.scenes.speech import SYNTHETIC_VOICES
from tools.training import NETWORKS, voice
from tools.training.provenance import feature_hash, provenance_of

ROUNDING = 0.004  # As a share of the features' length.


def moved(trainer):
    return np.linalg.norm(np.subtract(feature_hash(trainer), provenance_of(trainer.WEIGHTS_PATH)["feature_hash"]))


@pytest.mark.parametrize("network", NETWORKS)
def test_the_shipped_weights_were_trained_on_these_features_as_the_command_does_by_default(network):
    trainer = import_module(f"tools.training.{network}")
    assert moved(trainer) < ROUNDING, f"the features have changed: run `python -m tools.training train {network}`"
    made = provenance_of(trainer.WEIGHTS_PATH)
    assert (made["seed"], made["scenes"], made["steps"]) == (0, trainer.SCENES, trainer.STEPS)


def test_a_change_of_one_cue_moves_the_hash(monkeypatch):
    monkeypatch.setattr(cues, "_REFERENCE_WINDOW", cues._REFERENCE_WINDOW**2)
    assert moved(voice) > ROUNDING


def train(network, work, *options):
    out = work.with_suffix(".npz")
    command = [sys.executable, "-m", "tools.training", "train", network, "--speech", SYNTHETIC_VOICES, "--work", work]
    subprocess.run([*command, "--out", out, "--mics", "4", *options], check=True, cwd=Path(__file__).parents[2])
    return load_weights(out), provenance_of(out)


@pytest.mark.parametrize("network", NETWORKS)
def test_a_small_run_makes_weights_that_fit_the_kernel(network, tmp_path):
    scenes = 8 if network == "tracker" else 3  # Each of its two courses needs some speech.
    weights, made = train(network, tmp_path / "work", "--scenes", str(scenes), "--steps", "4", "--seed", "7")
    shipped = load_weights(import_module(f"tools.training.{network}").WEIGHTS_PATH)
    assert {name: layer.shape for name, layer in weights.items()} == {
        name: layer.shape for name, layer in shipped.items()
    }
    assert all(np.isfinite(layer).all() for layer in weights.values())
    assert (made["seed"], made["scenes"], made["data"]["voices"]["files"]) == (7, scenes, 5)


def test_the_same_seed_gives_the_same_weights(tmp_path):
    first, again = (train("voice", tmp_path / name, "--scenes", "2", "--steps", "3")[0] for name in ("first", "again"))
    assert all(np.array_equal(first[name], again[name]) for name in first)
