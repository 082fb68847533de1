"""The sizes and limits that every part of the signal path agrees on."""

RATE_HZ = 16_000
FRAME_SAMPLES = 1024
HOP_SAMPLES = 256
BINS = FRAME_SAMPLES // 2  # The Nyquist bin is dropped: IREE vectorises multiples of 32 best.
SECOND_FRAMES = RATE_HZ // HOP_SAMPLES  # The slow path sees the newest 62 of a second's 62.5 frames.
KEPT_FRAMES = (*range(0, SECOND_FRAMES, 2), SECOND_FRAMES - 1)  # Neighbours say much the same, so it keeps only these.
SECOND_SLOTS = len(KEPT_FRAMES) // 2  # The tracker's unit of time is two of them, or 1/16 s.
TRACKED_SECONDS = 3  # How much it looks at together.
VOICE_BANDS = 40  # In which the voice network says what is speech.
WINDOW_SLOTS = TRACKED_SECONDS * SECOND_SLOTS
REFERENCE_BINS = HOP_SAMPLES  # The slow path's view of the loudspeaker is coarser than that of the mics.
SAWADA_BINS = slice(4, 260, 4)  # Every fourth of the paper's 0 to 4 kHz.
SEPARATOR_STRIDE = 2  # The room separator takes every second frame: half the cost, for 0.1 dB.
SEPARATOR_FRAMES = SECOND_FRAMES // SEPARATOR_STRIDE
OTHER_CLASSES = 2  # Beside the talkers, it knows a stranger and all that is not speech.
TRAITS = 9  # What its network is told of each class, once a second.

MAX_MICS = 8
MAX_REFERENCES = 2
MAX_TALKERS = 4  # In one window.
MAX_PEOPLE = 12  # Whom the tracker remembers.
MAX_SEATS = 24  # That a meeting's people have been heard in.
MIN_RATE_HZ, MAX_RATE_HZ = 8_000, 192_000
DEFAULT_WINDOW_S, MAX_WINDOW_S = 3, 10

SIGNATURE_WIDTH = 48  # Of a voice.
SLOT_SAMPLES = RATE_HZ // SECOND_SLOTS  # A whole recording is studied with one long frame to a slot...
SLOT_BINS = 1024
BLOCK_SLOTS = 4 * SECOND_SLOTS  # ...and so many slots at a time.
HUNCHES, SLOT_NOTES = 4, 5  # What its first pass says of a slot: for each person, and for all.

TINY = 1e-30  # Keeps a divisor from being 0.
SILENT_POWER = 1e-20  # Stands for digital silence, with room in float32 to be scaled and divided by.


def talker_channels(mics: int) -> int:
    """How many talkers an array can tell apart, which is also the number of channels in `sources`."""
    return min(mics, MAX_TALKERS)
