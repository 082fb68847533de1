"""Several mono files as the channels of one recording, as a field recorder writes them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edge_bss.audio.byte_sources import ByteSource
from edge_bss.audio.decoders import Decoder
from edge_bss.errors import EdgeBssError

MOST_DIFFERENCE_S = 0.25  # A recorder's last buffer, or a codec's padding. Other takes differ by far more.
_REMEDY = "several files must be the mono tracks of one recording"


class Tracks:
    """Reads as one decoder does. A track that ends a little early is filled with silence, so nothing is lost."""

    def __init__(self, tracks: Sequence[tuple[ByteSource, Decoder]]) -> None:
        self._sources, self._decoders = [source for source, _ in tracks], [decoder for _, decoder in tracks]
        self.rate, self.channels = self._decoders[0].rate, len(tracks)
        for source, decoder in tracks:
            if decoder.channels != 1:
                raise EdgeBssError(f"{source.name} has {decoder.channels} channels; {_REMEDY}, so give it alone")
            if decoder.rate != self.rate:
                raise EdgeBssError(
                    f"{source.name} is at {decoder.rate} Hz, but {self._sources[0].name} is at {self.rate} Hz; "
                    f"{_REMEDY}"
                )
        lengths = {source.name: decoder.frames for source, decoder in tracks if decoder.frames}
        if lengths and self._differ(list(lengths.values())):
            short, long = min(lengths, key=lengths.__getitem__), max(lengths, key=lengths.__getitem__)
            raise EdgeBssError(
                f"{short} lasts {lengths[short] / self.rate:.1f} s, but {long} lasts "
                f"{lengths[long] / self.rate:.1f} s; {_REMEDY}"
            )
        self.frames = max(lengths.values(), default=None)
        self._frames_read = [0] * len(tracks)

    def read(self, frames: int) -> NDArray[np.float32]:
        tracks = [decoder.read(frames)[:, 0] for decoder in self._decoders]
        self._frames_read = read = [done + len(track) for done, track in zip(self._frames_read, tracks, strict=True)]
        if self._differ(read):  # Not every header tells the length, or the true one.
            if any(source.ended_early for source in self._sources):
                return np.empty((0, self.channels), np.float32)
            short, long = (self._sources[read.index(pick(read))].name for pick in (min, max))
            raise EdgeBssError(f"{short} ends after {min(read) / self.rate:.1f} s, but {long} goes on; {_REMEDY}")
        block = np.zeros((max(map(len, tracks)), self.channels), np.float32)
        for channel, track in enumerate(tracks):
            block[: len(track), channel] = track
        return block

    def _differ(self, frames: Sequence[int]) -> bool:
        return max(frames) - min(frames) > MOST_DIFFERENCE_S * self.rate
