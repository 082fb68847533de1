"""What the separator's fast path is given in a scene, and what it should have made of it."""

from collections import defaultdict
from copy import deepcopy
from types import SimpleNamespace

import numpy as np
from scipy import fft

from edge_bss.dimensions import (
    BINS,
    FRAME_SAMPLES,
    HOP_SAMPLES,
    OTHER_CLASSES,
    SEPARATOR_FRAMES,
    SEPARATOR_STRIDE,
    TRAITS,
)
from edge_bss.runtime.machine.kernel import KernelKey, Kernels
from edge_bss.runtime.separation.learner import RoomLearner
from edge_bss.runtime.separation.traits import traits_of
from edge_bss.runtime.stream.processor import StreamProcessor, stages_for
from edge_bss.runtime.stream.stages import Findings, Hop, Second, Setup, Stage
from edge_bss.runtime.stream.stft import ANALYSIS_WINDOW
from tools.scenes import Scene
from tools.scenes.life import MOST_TALKERS
from tools.training import linker, tracker, truth

STORED_GAIN = 64  # Spectra are stored in half precision.
STRANGER_SHARE = 0.1
IDENTITY_MEMORY = 0.6  # Per second in which someone is counted.


def period_type(mics: int, talkers: int) -> np.dtype:
    """A period is the frames from one update of the models to the next."""
    matrices = (mics, mics, BINS)
    return np.dtype(
        [
            ("spectra", np.float16, (SEPARATOR_FRAMES, 2, mics, BINS)),
            ("echo", np.float16, (SEPARATOR_FRAMES, 2, BINS)),  # The amplitudes of what was removed, and is left.
            ("images", np.float16, (SEPARATOR_FRAMES, 2, talkers + 1, BINS)),  # Of the talkers, then the stranger.
            ("sums", np.float32, (talkers, *matrices)),
            ("delays", np.float32, (talkers, mics)),
            *((name, np.float32, matrices) for name in ("reverberation", "noise", "whitener")),
            ("live", np.float32, (mics,)),
            ("traits", np.float32, (talkers + OTHER_CLASSES, TRAITS)),
            ("has_stranger", np.float32),
        ]
    )


class Witness(Stage):
    """Stands in the separator's place, and keeps what that would have been given."""

    name = "witness"

    def __init__(self, setup: Setup, kernels: Kernels) -> None:
        self._learner, self._hops = RoomLearner(setup.mics, kernels), 0
        self.frames: list[tuple[np.ndarray, np.ndarray]] = []
        self.updates = [self._update(None)]
        self.speech: list[tuple[np.ndarray, np.ndarray]] = []

    @staticmethod
    def kernel_keys(setup: Setup) -> list[KernelKey]:
        return RoomLearner.kernel_keys(setup.mics)

    def on_spectra(self, hop: Hop) -> None:
        self._hops += 1
        if not self._hops % SEPARATOR_STRIDE:
            removed = np.hypot(*(hop.spectra[:, 0] - hop.echo_free[:, 0]))
            self.frames.append((STORED_GAIN * hop.echo_free, STORED_GAIN * np.stack([removed, hop.residual**0.5])))

    def analyse(self, second: Second, findings: Findings) -> None:
        self._learner.learn(second, findings)
        self.speech.append(tracker.kept_for_truth(findings.speech))

    def adopt(self, findings: Findings) -> None:
        self.updates.append(self._update(findings))

    def _update(self, findings: Findings | None) -> SimpleNamespace:
        learner = self._learner
        learner.models()
        return SimpleNamespace(
            first_frame=len(self.frames),
            given=deepcopy(vars(learner.evidence) | {"whitener": learner.whitener}),
            traits=traits_of(learner.heard_s(), learner.evidence.live, findings),
            holders=learner.holders.copy(),
            counted=findings.counted if findings else {},
        )


def witness_of(audio: np.ndarray, mics: int) -> Witness:
    setup = Setup(mics=mics, references=audio.shape[1] - mics, separator=None, outputs=())
    stages = [*stages_for(setup), Witness]
    kernels = truth.kernels_for(*(key for stage in stages for key in stage.kernel_keys(setup)))
    made = [stage(setup, kernels) for stage in stages]
    StreamProcessor(setup, kernels, stages=made).process(audio)
    return made[-1]


def period_of(witness: Witness, update: SimpleNamespace, talkers: int) -> tuple[np.ndarray, list[int]]:
    """All but its images, and the channels that its talkers have."""
    period = np.zeros((), period_type(len(update.given["live"]), talkers))
    by_need = sorted(range(len(update.holders)), key=lambda channel: channel not in update.counted)
    channels = sorted(by_need[:talkers])
    for name, values in update.given.items():
        period[name] = values[channels] if name in ("sums", "delays") else values
    period["traits"] = update.traits[[*channels, *range(-OTHER_CLASSES, 0)]]
    period["spectra"], period["echo"] = zip(*witness.frames[update.first_frame :][:SEPARATOR_FRAMES], strict=True)
    return period, channels


def _image_spectra(scene: Scene, first_frame: int) -> np.ndarray:
    """`[frames, 2, talkers, BINS]`"""
    ends = (first_frame + 1 + np.arange(SEPARATOR_FRAMES)) * SEPARATOR_STRIDE * HOP_SAMPLES
    frames = scene.images.T[:, (ends[:, None] + np.arange(-FRAME_SAMPLES, 0)).clip(0)]
    spectra = STORED_GAIN * fft.rfft(frames * ANALYSIS_WINDOW)[..., :BINS]
    return np.stack([spectra.real, spectra.imag]).transpose(2, 0, 1, 3)


def _talker_of_each_channel(scene: Scene, witness: Witness) -> list[dict[int, int]]:
    """For each update. A talker whom the tracker has taken for two people is the one of them who was last heard."""
    votes: dict[int | None, np.ndarray] = defaultdict(lambda: np.zeros(MOST_TALKERS))
    found: list[dict[int, int]] = [{}]
    for update, shares in zip(witness.updates[1:], tracker.true_shares(scene, witness.speech), strict=False):
        counted = list(update.counted.values())
        named = linker.who(np.array([talker.shares for talker in counted]), shares) if counted else []
        for heard, talker in zip(counted, named, strict=True):
            if talker is not None:
                for others in votes.values():
                    others[talker] *= IDENTITY_MEMORY
                votes[heard.id] = IDENTITY_MEMORY * votes[heard.id] + (np.arange(MOST_TALKERS) == talker)
        table, owners = np.array([votes[holder] for holder in update.holders]), {}
        while table.any():
            channel, talker = divmod(int(table.argmax()), MOST_TALKERS)
            owners[channel], table[channel], table[:, talker] = talker, 0, 0
        found.append(owners)
    return found


def periods_of(scene: Scene, mics: int, talkers: int, wanted: slice) -> np.ndarray:
    """If the scene has fewer than `mics`, the rest are dead."""
    dead = np.zeros((len(scene.mics), mics - scene.mics.shape[1]), np.float32)
    witness = witness_of(np.hstack([scene.mics, dead, scene.references]), mics)
    periods = []
    for update, owners in list(zip(witness.updates, _talker_of_each_channel(scene, witness), strict=True))[wanted]:
        period, channels = period_of(witness, update, talkers)
        images = _image_spectra(scene, update.first_frame)
        owned = np.array([np.arange(images.shape[2]) == owners.get(channel) for channel in channels])
        period["images"] = np.vstack([owned, ~owned.any(0)]).astype(np.float32) @ images
        stranger, mic = (
            np.square(part, dtype=float).sum() for part in (period["images"][:, :, -1], period["spectra"][:, :, 0])
        )
        period["has_stranger"] = stranger > STRANGER_SHARE * mic
        periods.append(period)
    return np.stack(periods)
