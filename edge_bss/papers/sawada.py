"""The count of Sawada et al. in the letter's own setting: 8 kHz, 512 points, and the whole clip as one window."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from edge_bss.api import load_kernels
from edge_bss.dimensions import MAX_MICS, MAX_RATE_HZ, MIN_RATE_HZ
from edge_bss.errors import EdgeBssError
from edge_bss.runtime.machine.kernel import Floats, Kernel, KernelKey
from edge_bss.runtime.stream.pcm import as_array, as_float_block
from edge_bss.wire.thresholds import Thresholds

SAWADA_RATE_HZ = 8000
FRAME_SAMPLES = 512
HOP_SAMPLES = 128
COMPILED_FRAMES = (128, 512, 2048, 4096)  # A clip is padded to the next of these: 2, 8, 33 or 65 s.
CLASSES = np.array(["noise", "reverberation", "signal"])  # In the order of `kernels.sawada.rule.classify`.
DEFAULT_NOISE_POWER = {"ica": Thresholds().noise_power, "eigenvalue": 10 ** (-15 / 10)}
_EXCERPT_FRAMES = 64
_BINS_PER_CALL = 32
_WINDOW = np.hanning(FRAME_SAMPLES + 1)[:-1].astype(np.float32)


@dataclass(frozen=True)
class SourceCount:
    """A count and what lies under it. In each bin, the strongest component comes first."""

    count: int  # The majority vote.
    votes: list[int]  # How many bins found 0, 1, 2... signals.
    frequencies_hz: NDArray[np.floating]  # [bins]
    powers: Floats  # [bins, components], normalised so that a bin's add up to 1.
    correlations: Floats  # [bins, components]: the largest with a stronger component. The eigenvalue method has zeros.
    classes: NDArray[np.str_]  # [bins, components]: "noise", "reverberation" or "signal".
    bin_powers: NDArray[np.float64]  # [bins]: what `powers` are shares of. Summed over the bins, the mics' power.


def count_sources(
    audio: ArrayLike,
    rate: float,
    *,
    method: str = "ica",
    noise_power: float | None = None,
    reverb_power: float = Thresholds().reverb_power,
    reverb_correlation: float = Thresholds().reverb_correlation,
) -> SourceCount:
    """Count the sources in a clip by the letter's rule, which suits dry rooms. `Processor` suits ordinary ones.

    Args:
        audio: `[samples, mics]`, float or integer PCM, a second or longer. A clip over 65 s is represented by 64
            evenly spaced excerpts of a second.
        rate: Its sample rate in Hz.
        method: `ica`, the letter's proposal, or `eigenvalue`, the conventional method.
        noise_power: A component with a smaller share of its bin's power is noise. By default 0.01, or -15 dB for
            the eigenvalue method, whose only threshold it is.
        reverb_power: A component with a smaller share may be reverberation...
        reverb_correlation: ...and is, if its envelope follows a stronger one more closely than this.
    """
    if not isinstance(method, str) or method not in DEFAULT_NOISE_POWER:
        raise EdgeBssError(f"method must be {' or '.join(DEFAULT_NOISE_POWER)}, not {method!r}")
    noise_power = DEFAULT_NOISE_POWER[method] if noise_power is None else noise_power
    given = {"noise_power": noise_power, "reverb_power": reverb_power, "reverb_correlation": reverb_correlation}
    limits: dict[str, Any] = {name: float(limit) if isinstance(limit, Real) else limit for name, limit in given.items()}
    Thresholds(**limits)  # Checks their ranges.
    samples = _at_sawada_rate(audio, rate)
    peak = float(np.abs(samples).max()) or 1.0
    spectra = _spectra(samples, peak)
    mics, frames, bins = spectra.shape

    padded_frames = next(size for size in COMPILED_FRAMES if size >= frames)
    key = KernelKey.of("sawada.clip.clip", method=method, mics=mics, frames=padded_frames, bins=_BINS_PER_CALL)
    kernel = Kernel(load_kernels([key])[key])
    kernel.write(frame_mask=np.arange(padded_frames) < frames, **limits)
    planes = kernel.inputs.spectra
    pieces = []
    for start in range(0, bins, _BINS_PER_CALL):
        band = spectra[..., start : start + _BINS_PER_CALL]
        width = band.shape[-1]
        planes.re[:, :frames, :width], planes.im[:, :frames, :width] = band.real, band.imag
        found = kernel()
        pieces.append(
            [part.T[:width].copy() for part in (found.powers, found.correlations, found.classes, found.bin_powers)]
        )
    powers, correlations, class_numbers, bin_powers = map(np.concatenate, zip(*pieces, strict=True))

    classes = CLASSES[class_numbers.astype(int)]
    votes = np.bincount((classes == "signal").sum(1), minlength=mics + 1)
    frequencies_hz = np.fft.rfftfreq(FRAME_SAMPLES, 1 / SAWADA_RATE_HZ)
    one_sided = np.r_[1, np.full(bins - 2, 2), 1] * peak**2 / np.mean(_WINDOW**2)
    return SourceCount(
        int(votes.argmax()), votes.tolist(), frequencies_hz, powers, correlations, classes, bin_powers * one_sided
    )


def _at_sawada_rate(audio: ArrayLike, rate: float) -> Floats:
    if not isinstance(rate, Real) or not MIN_RATE_HZ <= float(rate) <= MAX_RATE_HZ:
        raise EdgeBssError(f"rate must be from {MIN_RATE_HZ} to {MAX_RATE_HZ} Hz, not {rate!r}")
    audio = as_array(audio, "audio")
    mics = audio.shape[1] if audio.ndim == 2 else 1
    if audio.ndim not in (1, 2) or not 1 <= mics <= MAX_MICS:
        transposed = audio.ndim == 2 and len(audio) < mics
        remedy = "it looks transposed, so pass audio.T" if transposed else f"choose 1 to {MAX_MICS} mics"
        raise EdgeBssError(f"expected audio of shape [samples, mics], got {list(audio.shape)}; {remedy}")
    if len(audio) < rate:
        raise EdgeBssError(f"{len(audio)} samples at {rate} Hz are too few to count; pass at least a second")
    samples = as_float_block(audio, mics)
    return samples if rate == SAWADA_RATE_HZ else soxr.resample(samples, rate, SAWADA_RATE_HZ)


def _spectra(samples: Floats, peak: float) -> NDArray[np.complexfloating]:
    """`[mics, frames, bins]`, of the samples over their peak."""
    frames = sliding_window_view(np.ascontiguousarray(samples.T), FRAME_SAMPLES, axis=1)[:, ::HOP_SAMPLES]
    if frames.shape[1] > COMPILED_FRAMES[-1]:
        starts = np.linspace(0, frames.shape[1] - _EXCERPT_FRAMES, COMPILED_FRAMES[-1] // _EXCERPT_FRAMES, dtype=int)
        frames = frames[:, (starts[:, None] + np.arange(_EXCERPT_FRAMES)).ravel()]
    return np.fft.rfft(frames * (_WINDOW / peak), norm="forward")
