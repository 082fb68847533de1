"""The streaming processor as users meet it: it finds or compiles its kernels."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from pathlib import Path

from edge_bss.compiler.cache import cached_kernels
from edge_bss.compiler.targets import Target
from edge_bss.dimensions import DEFAULT_WINDOW_S, RATE_HZ
from edge_bss.runtime.machine.bundle import INSTALLED_BUNDLE, load_bundle
from edge_bss.runtime.machine.kernel import KernelKey, Kernels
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
        thresholds: The settings that `set_thresholds` can change later.
        geometry_mm: Each mic's (x, y), which gives talkers a bearing.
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
        thresholds: Thresholds | None = None,
        geometry_mm: Iterable[Sequence[float]] | None = None,
        outputs: Iterable[str] | None = None,
        channel_numbers: Iterable[int] | None = None,
        bundle: Path | str | None = None,
        executor: Executor | None = None,
    ) -> None:
        setup = Setup(
            mics=mics,
            references=references,
            rate=rate,
            window_s=window_s,
            separator=separator,
            outputs=(OUTPUTS if separator else ()) if outputs is None else tuple(outputs),
            geometry_mm=None if geometry_mm is None else tuple(map(tuple, geometry_mm)),
            channel_numbers=None if channel_numbers is None else tuple(channel_numbers),
        )
        thresholds = (thresholds or Thresholds()).changed({"rule": rule} if rule else {})
        super().__init__(setup, load_kernels(kernel_keys(setup), bundle), thresholds, executor)
