"""The streaming processor as users meet it: it finds or compiles its kernels."""

import os
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from concurrent import futures
from concurrent.futures import Executor
from numbers import Integral, Real
from pathlib import Path
from typing import Any, cast

import numpy as np

from edge_bss.compiler.cache import cached_kernels
from edge_bss.compiler.targets import Target
from edge_bss.dimensions import DEFAULT_WINDOW_S, RATE_HZ
from edge_bss.errors import EdgeBssError
from edge_bss.runtime.machine.bundle import INSTALLED_BUNDLE, load_bundle
from edge_bss.runtime.machine.kernel import KernelKey, Kernels
from edge_bss.runtime.stream.pcm import as_array
from edge_bss.runtime.stream.processor import StreamProcessor, kernel_keys
from edge_bss.runtime.stream.stages import OUTPUTS, Setup
from edge_bss.wire.thresholds import Rule, Separator, Thresholds


def load_kernels(keys: Iterable[KernelKey], bundle: Path | str | None = None) -> Kernels:
    """From the bundle given or, on a board, installed; otherwise from the cache, compiling what is missing."""
    if bundle is None and INSTALLED_BUNDLE.is_dir():
        bundle = INSTALLED_BUNDLE
    return cached_kernels(keys, Target.named("pc")) if bundle is None else load_bundle(Path(bundle), keys)


class Processor(StreamProcessor):
    """Counts, cancels echo and separates a stream that arrives in blocks of any length.

    Args:
        mics: Microphone channels, 1 to 8. They come first in a block.
        references: Loudspeaker channels, 0 to 2. They follow the mics.
        rate: The input's sample rate. The output is always 16 kHz.
        rule: `pooled` or `vote`; overrides the one in `thresholds`.
        separator: `room`, `a4` or `a5`; or None to count only.
        window_s: How many seconds a count looks back.
        thresholds: The settings that `set_thresholds` can change later, or a mapping of those that differ from the
            defaults.
        geometry_mm: Each mic's (x, y) or (x, y, z), which gives talkers a bearing.
        outputs: Which of `sources`, `voice` and `echo_free` to make; by default, all that the separator allows.
        channel_numbers: What `health` calls the block's channels, if not 0, 1, 2...
        bundle: A folder from `edge-bss compile`, in place of the cache.
        executor: Runs the slow path on another thread, for live audio.
    """

    def __init__(
        self,
        mics: int,
        references: int = 0,
        *,
        rate: int = RATE_HZ,
        rule: Rule | None = None,
        separator: Separator | None = "room",
        window_s: int = DEFAULT_WINDOW_S,
        thresholds: Thresholds | Mapping[str, object] | None = None,
        geometry_mm: Iterable[Sequence[float]] | None = None,
        outputs: Iterable[str] | None = None,
        channel_numbers: Iterable[int] | None = None,
        bundle: Path | str | None = None,
        executor: Executor | None = None,
    ) -> None:
        for name, value in (("mics", mics), ("references", references), ("rate", rate), ("window_s", window_s)):
            expect(isinstance(value, Real) and not isinstance(value, bool), name, "a whole number", value)
        expect(isinstance(rule, str | None), "rule", "a rule's name", rule)
        expect(isinstance(separator, str | None), "separator", "a separator's name or None", separator)
        expect(isinstance(bundle, str | os.PathLike | None), "bundle", "a folder's path", bundle)
        expect(executor is None or _runs_in_this_process(executor), "executor", "a ThreadPoolExecutor", executor)
        setup = Setup(
            mics=mics,
            references=references,
            rate=rate,
            window_s=window_s,
            separator=separator,
            outputs=(OUTPUTS if separator else ()) if outputs is None else _names(outputs),
            geometry_mm=None if geometry_mm is None else _places(geometry_mm),
            channel_numbers=None
            if channel_numbers is None
            else whole_numbers(channel_numbers, "channel_numbers", mics),
        )
        thresholds = applied({} if thresholds is None else thresholds, Thresholds())
        thresholds = thresholds.changed({} if rule is None else {"rule": rule})
        super().__init__(setup, load_kernels(kernel_keys(setup), bundle), thresholds, executor)

    def set_thresholds(self, thresholds: Thresholds | Mapping[str, object], revision: int | None = None) -> None:
        """They apply from the next second's end, and `revision` shows in its record. A mapping changes those named."""
        expect(isinstance(revision, Integral | None), "revision", "a whole number", revision)
        if not isinstance(thresholds, Thresholds):
            thresholds = applied(thresholds, self.thresholds)
        super().set_thresholds(thresholds, None if revision is None else int(revision))


def expect(holds: bool, name: str, wanted: str, value: object) -> None:
    if not holds:
        raise EdgeBssError(f"{name} must be {wanted}, not {reprlib.repr(value)}")


def _runs_in_this_process(executor: object) -> bool:
    return hasattr(executor, "submit") and not isinstance(executor, futures.ProcessPoolExecutor)


def applied(given: Thresholds | Mapping[str, object], current: Thresholds) -> Thresholds:
    if isinstance(given, Thresholds):
        return given
    expect(isinstance(given, Mapping), "thresholds", "a Thresholds, or a mapping such as {'confidence': 0.7}", given)
    return current.changed(
        {name: value.item() if isinstance(value, np.generic) else value for name, value in given.items()}
    )


def _listed(values: object, name: str, wanted: str) -> list[Any]:
    expect(np.iterable(values) and not isinstance(values, str | bytes | Mapping), name, wanted, values)
    return list(cast(Iterable[Any], values))


def _names(outputs: object) -> tuple[str, ...]:
    names = [outputs] if isinstance(outputs, str) else _listed(outputs, "outputs", "a list of names")
    expect(all(isinstance(name, str) for name in names), "outputs", "a list of names", outputs)
    return tuple(names)


def _places(geometry_mm: object) -> tuple[tuple[float, ...], ...]:
    wanted = "a list of each mic's coordinates in mm"
    places = as_array(_listed(geometry_mm, "geometry_mm", wanted), "geometry_mm")
    expect(
        places.ndim == 2 and places.dtype.kind in "fiu" and bool(np.isfinite(places).all()),
        "geometry_mm",
        wanted,
        geometry_mm,
    )
    return tuple(map(tuple, places.tolist()))


def whole_numbers(channels: object, name: str, fewest: int = 0) -> tuple[int, ...]:
    wanted = "a whole number for each channel"
    numbers = _listed(channels, name, wanted)
    fits = len(numbers) >= fewest and all(isinstance(number, Integral) and int(number) >= 0 for number in numbers)
    expect(fits, name, wanted, channels)
    return tuple(map(int, numbers))
