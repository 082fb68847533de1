"""Joho and Mathis's structures A0 to A5 for instantaneous mixtures, and their measure of separation."""

from dataclasses import dataclass
from functools import lru_cache
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edge_bss.api import load_kernels
from edge_bss.errors import EdgeBssError
from edge_bss.runtime.joho.structures import Structure, plan_structure
from edge_bss.runtime.machine.kernel import CompiledKernel, Floats, Kernel, KernelKey
from edge_bss.runtime.stream.pcm import as_array

MAX_CHANNELS = 32
MAX_BLOCK_SAMPLES = 16_384
_SCORES = ("tanh", "sign")
_LANES = 32  # Independent runs go through the kernel this many at a time.
_RUNAWAY = 1e4  # An estimate this many times larger than any signal has diverged, finite or not.


class DivergenceError(EdgeBssError):
    """A step size was too large for these signals."""


@dataclass(frozen=True)
class Separation:
    """Each array has a leading axis of runs if the mixtures had one."""

    outputs: Floats  # [samples, outputs]: the blind outputs, then those that follow a reference.
    demixing: Floats  # [blocks, outputs, sensors]: W after each whole block.
    canceller: Floats | None  # [blocks, sensors, cancelled references]: H, for A0, A2 and A4.
    blind_outputs: int

    def transfer(self, mixing: ArrayLike) -> NDArray[np.float64]:
        """P_b of equation 14 after each block: the gain from each source to each blind output.

        `mixing` is `[sensors, sources]`, with the unknown sources first and then the references in their order.
        For A2 and A3, which have no blind outputs, this is the whole of P.
        """
        mixing = _as_real("mixing", mixing).astype(np.float64)
        if mixing.ndim < 2 or mixing.shape[-2] != self.demixing.shape[-1]:
            raise EdgeBssError(f"expected mixing as [{self.demixing.shape[-1]}, sources], got {list(mixing.shape)}")
        rows = self.demixing[..., : self.blind_outputs or None, :]
        transfer: NDArray[np.float64] = rows @ mixing[..., None, :, :]
        if self.blind_outputs and self.canceller is not None:
            transfer[..., self.blind_outputs :][..., : self.canceller.shape[-1]] -= rows @ self.canceller
        return transfer


def separation_error_db(transfer: ArrayLike) -> NDArray[np.float64]:
    """J of equation 15 in dB, for `[..., outputs, sources]`: the interference in an output, over its main source."""
    powers = np.sort(np.square(_as_real("transfer", transfer).astype(np.float64)))
    if powers.ndim < 2:
        raise EdgeBssError(f"expected a matrix [outputs, sources], such as W @ A, got shape {list(powers.shape)}")
    with np.errstate(divide="ignore"):
        error_db: NDArray[np.float64] = 10 * np.log10((powers[..., :-1].sum(-1) / powers[..., -1]).mean(-1))
    return error_db


def separate_instantaneous(
    mixtures: ArrayLike,
    references: ArrayLike | None = None,
    *,
    structure: str = "a1",
    mu: float | None = None,
    eta: float | None = None,
    block: int = 16,
    score: str = "tanh",
    equation: int | None = None,
    unknown_sources: int | None = None,
    cancelled: int | None = None,
) -> Separation:
    """Separate x = A s adaptively, from W = I.

    Args:
        mixtures: `[samples, sensors]`, or `[runs, samples, sensors]` for independent runs.
        references: The known sources, shaped likewise. Every structure but A1 needs them.
        structure: `a1` is blind; `a2` (echo canceller) and `a3` (equaliser) know every source; `a4` cancels the
            references and `a5` equalises them, while separating the rest blindly; `a0` does some of each.
        mu: The step size of W, on means over a block.
        eta: The step size of H, on sums over a block; by default `mu / block`.
        block: Samples between updates.
        score: g(u) is `tanh` for 2 tanh(u), or `sign` for 1.5 sign(u).
        equation: The update of W: 9 (the default) or 3 for A1 and A4; 8 (the default) or 6 for A3.
        unknown_sources: How many sources have no reference. Sensors beyond what the structure needs for them are
            reduced to principal components. By default, as many as the rank of the mixtures allows.
        cancelled: For A0, how many of the first references are cancelled; by default half, rounded up.

    Raises:
        DivergenceError: A step size is too large.
        EdgeBssError: The arguments do not fit the structure.
    """
    if not isinstance(block, Integral) or not 1 <= block <= MAX_BLOCK_SAMPLES:
        raise EdgeBssError(f"block must be a whole number from 1 to {MAX_BLOCK_SAMPLES}, not {block!r}")
    if not isinstance(score, str) or score not in _SCORES:
        raise EdgeBssError(f"score must be {' or '.join(_SCORES)}, not {score!r}")
    block = int(block)
    sensors = _as_runs("mixtures", mixtures)
    known = sensors[..., :0] if references is None else _as_runs("references", references)
    if known.shape[:2] != sensors.shape[:2]:
        raise EdgeBssError(f"references must be as long as the mixtures, {np.shape(mixtures)}: {np.shape(references)}")
    if sensors.shape[1] < block:
        raise EdgeBssError(f"{sensors.shape[1]} samples do not fill a block of {block}; pass more, or a smaller block")
    plan, reduction = plan_structure(structure, sensors, known, equation, unknown_sources, cancelled)
    mu, eta = _step_sizes(plan, mu, eta, block)

    signals = np.concatenate([sensors if reduction is None else sensors @ reduction, known], axis=-1)
    outputs, demixing, *cancellers = _adapt(plan, signals, block, mu, eta, score == "sign")
    canceller = cancellers[0] if cancellers else None
    _check_convergence(plan, signals, outputs, demixing, canceller)
    if reduction is not None:
        demixing = demixing @ reduction[:, None].swapaxes(-1, -2)
        canceller = None if canceller is None else reduction[:, None] @ canceller
    runs = slice(None) if np.ndim(mixtures) == 3 else 0
    return Separation(outputs[runs], demixing[runs], None if canceller is None else canceller[runs], plan.blind)


def _as_real(name: str, values: ArrayLike) -> NDArray[np.floating]:
    array = as_array(values, name)
    if array.dtype.kind not in "fiu":
        raise EdgeBssError(f"{name} must be real numbers, not {array.dtype}")
    return array


def _as_runs(name: str, signals: ArrayLike) -> Floats:
    array = _as_real(name, signals)
    if not 1 <= array.ndim <= 3 or not array.size:
        raise EdgeBssError(f"expected {name} as [samples, channels], got shape {list(array.shape)}")
    runs = array.reshape(1, len(array), -1) if array.ndim < 3 else array
    if runs.shape[2] > min(MAX_CHANNELS, runs.shape[1]):
        remedy = "they look transposed, so pass .T" if runs.shape[2] > runs.shape[1] else f"the most is {MAX_CHANNELS}"
        raise EdgeBssError(f"expected {name} as [samples, channels], got shape {list(array.shape)}; {remedy}")
    if not _peak(runs) < 1e15:
        raise EdgeBssError(f"{name} hold NaN, infinity or values beyond 1e15; remove or rescale them")
    return runs.astype(np.float32, copy=False)


def _peak(values: Floats) -> float:
    """NaN if there is any."""
    return max(float(values.max()), -float(values.min()))


def _step_sizes(plan: Structure, mu: float | None, eta: float | None, block: int) -> tuple[float, float]:
    for name, size in (("mu", mu), ("eta", eta)):
        if size is not None and not (isinstance(size, Real) and 0 <= float(size) < np.inf):
            raise EdgeBssError(f"{name} must be a finite number, 0 or more, not {size!r}")
    if mu is None:
        if plan.name != "a2" or eta is None:
            raise EdgeBssError(f"{plan.name} needs a step size; try mu=0.04")
        mu = 0.0
    if plan.equation == 10 and mu >= 1:
        raise DivergenceError(f"{plan.name} diverges with a step size mu of 1 or more; try mu=0.04")
    return mu, mu / block if eta is None else eta


@lru_cache(maxsize=16)
def _compiled(key: KernelKey) -> CompiledKernel:
    return load_kernels([key])[key]


def _adapt(plan: Structure, signals: Floats, block: int, mu: float, eta: float, use_sign: bool) -> list[Floats]:
    """Feed the kernel a fixed number of blocks at a time, so that one compile serves every length."""
    runs, samples, channels = signals.shape
    lanes = 1 if runs == 1 else _LANES
    # IREE copies a call's results at every block, so wide calls must be short.
    blocks_per_call = int(np.clip(1024 // block, 1, 64 if lanes == 1 else 16))
    kernel = Kernel(_compiled(plan.kernel_key(block, blocks_per_call, lanes)))
    kernel.write(mu=mu, eta=eta, use_sign=use_sign)
    courses = [kernel.outputs.outputs, kernel.outputs.demixing, *([kernel.outputs.canceller] if plan.cancelled else [])]
    call_samples = blocks_per_call * block
    calls = -(-samples // call_samples)
    padded = np.pad(signals, ((0, 0), (0, calls * call_samples - samples), (0, 0)))
    pieces = padded.reshape(runs, calls, blocks_per_call, block, channels)
    shapes = [(block, plan.sensors), *(course.shape[1:3] for course in courses[1:])]
    results = [np.empty((runs, calls, blocks_per_call, *shape), np.float32) for shape in shapes]
    for first in range(0, runs, lanes):
        group, used = slice(first, first + lanes), min(lanes, runs - first)
        kernel.reset()
        storage = kernel.inputs.signals.transpose(3, 0, 2, 1)[:used]
        views = [np.moveaxis(course, -1, 0)[:used] for course in courses]
        views[0] = views[0].swapaxes(-1, -2)
        for call in range(calls):
            storage[...] = pieces[group, call]
            kernel()
            for result, view in zip(results, views, strict=True):
                result[group, call] = view
    outputs, *matrices = (result.reshape(runs, -1, *result.shape[3:]) for result in results)
    return [outputs.reshape(runs, -1, plan.sensors)[:, :samples], *(part[:, : samples // block] for part in matrices)]


def _check_convergence(
    plan: Structure, signals: Floats, outputs: Floats, demixing: Floats, canceller: Floats | None
) -> None:
    limit = _RUNAWAY * (1 + _peak(signals))
    if canceller is not None:
        references = signals[..., plan.sensors : plan.sensors + plan.cancelled]
        if not _peak(canceller) * _peak(references) < limit:
            raise DivergenceError("the echo canceller diverged: its step size eta is too large; lower it")
    # The updates that invert a matrix may pass close to a singular one on their way, and recover.
    output_limit = limit if plan.equation in (3, 6) else np.inf
    if not (_peak(outputs) < output_limit and _peak(demixing) < np.inf):
        raise DivergenceError("the separation diverged: its step size mu is too large for these signals; lower it")
