"""What each structure of Joho and Mathis needs of its sensors and references."""

from numbers import Integral, Real
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_bss.errors import EdgeBssError
from edge_bss.runtime.machine.kernel import Floats, KernelKey

SENSOR_RULES = {
    "a0": "A0 needs as many sensors as sources that it does not cancel",
    "a1": "A1 needs as many sensors as sources",
    "a2": "A2 needs as many sensors as sources, all of them known",
    "a3": "A3 needs as many sensors as sources, all of them known",
    "a4": "A4 needs as many sensors as unknown sources",
    "a5": "A5 needs as many sensors as all sources, known and unknown",
}
_EQUATIONS = {"a0": (10,), "a1": (9, 3), "a2": (4,), "a3": (8, 6), "a4": (9, 3), "a5": (10,)}  # The default is first.
_EMPTY_SHARE = 1e-12  # A direction with less of the sensors' power holds only rounding errors.


class Structure(NamedTuple):
    name: str
    blind: int  # Outputs without a reference.
    cancelled: int  # References that go to H.
    sensors: int  # In use, which is also the number of outputs.
    equation: int  # 10 stands for its special cases 8 and 9 too.

    def kernel_key(self, block: int, blocks: int, runs: int) -> KernelKey:
        sizes = {"sensors": self.sensors, "block": block, "blocks": blocks, "runs": runs}
        if self.name == "a2":
            return KernelKey.of("joho.instantaneous.identifier", **sizes)
        parts = {"cancelled": self.cancelled, "equalised": self.sensors - self.blind, "equation": self.equation}
        return KernelKey.of("joho.instantaneous.general", **sizes, **parts)


def plan_structure(
    name: str, mixtures: Floats, references: Floats, equation: int | None, unknown: int | None, cancelled: int | None
) -> tuple[Structure, Floats | None]:
    """For `[runs, samples, channels]`: the structure, and `[runs, sensors, sensors in use]` if some are spare."""
    if not isinstance(name, str) or name not in SENSOR_RULES:
        raise EdgeBssError(f"structure must be one of {', '.join(SENSOR_RULES)}, not {name!r}")
    equation = _EQUATIONS[name][0] if equation is None else equation
    if not isinstance(equation, Real) or equation not in _EQUATIONS[name]:
        raise EdgeBssError(f"{name} adapts by equation {' or '.join(map(str, _EQUATIONS[name]))}, not {equation!r}")
    sensors, known = mixtures.shape[2], references.shape[2]
    cancelled = _cancelled_references(name, known, cancelled)
    all_known = name in ("a2", "a3")
    if unknown is not None and not (isinstance(unknown, Integral) and (unknown == 0 if all_known else unknown > 0)):
        raise EdgeBssError(f"unknown_sources must be {'0' if all_known else '1 or more'} for {name}, not {unknown!r}")

    removed = 0 if all_known else cancelled
    rank, directions = _principal_directions(mixtures, references[..., :removed])
    if unknown is None:
        unknown = 0 if all_known else max(1, (rank or sensors) - (known - removed))
    needed = int(unknown) + known - removed
    if sensors < needed:
        raise EdgeBssError(
            f"{SENSOR_RULES[name]}: {unknown} unknown and {known} known need {needed}, but there are {sensors}; "
            + ("add sensors" if name in ("a1", "a2", "a3", "a4") else "add sensors, or use a4")
        )
    structure = Structure(name, int(unknown), cancelled, needed, 10 if equation in (8, 9) else int(equation))
    return structure, directions[..., :needed].astype(np.float32) if needed < sensors else None


def _cancelled_references(name: str, known: int, cancelled: int | None) -> int:
    if name == "a1" and known:
        raise EdgeBssError("a1 is blind and takes no references; leave them out, or choose a4 or a5")
    if name != "a1" and not known:
        raise EdgeBssError(f"{name} needs references, the sources that are known; pass them, or choose a1")
    if cancelled is None:
        return {"a0": (known + 1) // 2, "a2": known, "a4": known}.get(name, 0)
    if name != "a0" or not isinstance(cancelled, Integral) or not 0 <= cancelled <= known:
        raise EdgeBssError(f"cancelled is for a0, and counts 0 to {known} references; got {cancelled!r} for {name}")
    return int(cancelled)


def _principal_directions(mixtures: Floats, removed: Floats) -> tuple[int, NDArray[np.float64]]:
    """The rank of what the mixtures hold beside the removed references, and its directions, strongest first."""
    sensors = mixtures.shape[2]
    signals = np.concatenate([mixtures, removed], axis=-1, dtype=np.float64)
    moments = signals.swapaxes(1, 2) @ signals
    own, shared = moments[:, :sensors, :sensors], moments[:, :sensors, sensors:]
    explained = shared @ np.linalg.pinv(moments[:, sensors:, sensors:], hermitian=True) @ shared.swapaxes(1, 2)
    powers, directions = np.linalg.eigh(own - explained)
    floor = _EMPTY_SHARE * np.trace(own, axis1=1, axis2=2)[:, None]
    return int((powers > floor).sum(1).max()), directions[..., ::-1]
