"""Notices a mic that falls silent within a tenth of a second, where health takes one or two."""

from edge_bss.runtime.machine.kernel import Floats

FAINT_SHARE = 1e-3
FAINT_FRAMES = 3


class Dropouts:
    def __init__(self, mics: int) -> None:
        self._faint_frames = [0] * mics

    def hear(self, powers: list[float], live: Floats) -> Floats | None:
        """From the power of each mic in a frame: the mics that are left, if one has just dropped out."""
        # Against the second loudest, since a knock on one mic leaves all the others far under it.
        heard = sorted(powers)
        least = FAINT_SHARE * heard[-2 if len(heard) > 2 else -1]
        self._faint_frames = [
            (frames + 1) * (power < least) for frames, power in zip(self._faint_frames, powers, strict=True)
        ]
        if FAINT_FRAMES not in self._faint_frames:
            return None
        left: Floats = live * [frames < FAINT_FRAMES for frames in self._faint_frames]
        return left if (left != live).any() else None

    def forget(self) -> None:
        self._faint_frames = [0] * len(self._faint_frames)
