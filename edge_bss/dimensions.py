"""The sizes and limits that every part of the signal path agrees on."""

RATE_HZ = 16_000
FRAME_SAMPLES = 1024
HOP_SAMPLES = 256
BINS = FRAME_SAMPLES // 2  # The Nyquist bin is dropped: IREE vectorises multiples of 32 best.
SECOND_FRAMES = RATE_HZ // HOP_SAMPLES  # The slow path sees the newest 62 of a second's 62.5 frames.
SEPARATOR_STRIDE = 2  # The room separator takes every second frame: half the cost, for 0.1 dB.
SEPARATOR_FRAMES = SECOND_FRAMES // SEPARATOR_STRIDE
SEPARATOR_SECONDS = 3  # How long a second's frames stay open to being assigned again.

MAX_MICS = 8
MAX_REFERENCES = 2
MAX_TALKERS = 4
MIN_RATE_HZ, MAX_RATE_HZ = 8_000, 192_000
DEFAULT_WINDOW_S, MAX_WINDOW_S = 3, 10

TINY = 1e-30  # Keeps a divisor from being 0.
SILENT_POWER = 1e-20  # Stands for digital silence, with room in float32 to be scaled and divided by.


def talker_channels(mics: int) -> int:
    """How many talkers an array can tell apart, which is also the number of channels in `sources`."""
    return min(mics, MAX_TALKERS)
