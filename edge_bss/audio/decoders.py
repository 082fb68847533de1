"""Turns a source's bytes into samples, and finds out whether it held what its header promised."""

import io
import os
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import Protocol

import numpy as np
import soundfile
from numpy.typing import NDArray

from edge_bss.audio.byte_sources import ByteSource, File, Pipe
from edge_bss.audio.containers import OGG_PAGE_BYTES, Header, SampleBytes, ogg_is_closed, read_header
from edge_bss.audio.raw import SAMPLE_TYPES, RawFormat
from edge_bss.errors import EdgeBssError

_PIPE_FORMATS = {"WAV", "WAVEX", "W64", "AIFF", "AU", "OGG"}  # From a pipe, libsndfile misreads the others.
_PIPE_REMEDY = "send plain WAV through a pipe, describe raw samples with --raw, or give the file's name"
_UNKNOWN_FRAMES = 2**48  # For a stream of unknown length, libsndfile reports far more than this.
_PROBE_BYTES = 7680  # Under a second of any audio, and enough for libsndfile to see through a mislabelled WAV.
_RELAY_BYTES = 1024
_BUFFERED_BYTES = 2**14  # What a codec may leave unread of a sound file.


class UnknownFormat(EdgeBssError):
    """A file that libsndfile cannot read, though another decoder might."""

    def __init__(self, name: str) -> None:
        self.cause = f"{name} is not audio in a known format, or its header is damaged"
        super().__init__(f"{self.cause}; convert it to WAV or FLAC, or describe raw samples with --raw")


class Decoder(Protocol):
    rate: int
    channels: int
    frames: int | None  # As far as is known before reading.

    def read(self, frames: int) -> NDArray[np.float32]:
        """`[frames, channels]`; fewer only at the end."""

    def discrepancy(self) -> str | None:
        """At the end: how the source differed from its header, worded to follow its name."""


def decoder_for(source: ByteSource, raw: RawFormat | None, stack: ExitStack) -> Decoder:
    header = read_header(source)
    if raw and (header or source.at(0, 4) in (b"fLaC", b"OggS")):
        raise EdgeBssError(f"{source.name} has a header, so it is not raw; leave out --raw, --rate and --channels")
    if raw := raw or (_plain_format(source, header) if header else None):
        return _PlainDecoder(source, header, raw)
    try:
        return _FileCodec(source, header, stack) if isinstance(source, File) else _PipeCodec(source, stack)
    except soundfile.LibsndfileError as error:
        raise _why_unreadable(source) from error


class _PlainDecoder:
    def __init__(self, source: ByteSource, header: Header | None, layout: RawFormat) -> None:
        self.rate, self.channels = layout.rate, layout.channels
        self._header, self._layout, self._samples = header, layout, SampleBytes(source, header)
        self.frames = (self._samples.length() or 0) // layout.frame_bytes or None

    def read(self, frames: int) -> NDArray[np.float32]:
        return self._layout.decode(self._samples.read(frames * self._layout.frame_bytes))

    def discrepancy(self) -> str | None:
        if not self._header:
            return None
        frame_bytes, taken = self._layout.frame_bytes, self._samples.taken
        held = taken // frame_bytes
        if self._samples.another_recording_follows():
            return f"goes on after {held / self.rate:.1f} s with a second header; only the first recording was read"
        if self._header.promised_bytes is None:
            if taken and abs(taken - self._header.stated_bytes) < frame_bytes:
                return "ends at the size limit of its header, so its recorder may have stopped there; see --raw"
            return None
        promised = self._header.promised_bytes // frame_bytes
        if held > promised:
            return f"holds {held / self.rate:.1f} s, though its header says {promised / self.rate:.1f} s; all was read"
        return _cut_short(held, promised, self.rate)


class _FileCodec:
    """For compressed files, and the containers that `read_header` does not know."""

    def __init__(self, file: File, header: Header | None, stack: ExitStack) -> None:
        self._file, self._header = file, header
        os.lseek(file.descriptor, 0, os.SEEK_SET)
        # A descriptor keeps soundfile from guessing by the name. libsndfile closes it, even when it fails.
        self._sound = stack.enter_context(_Sequential(os.dup(file.descriptor)))
        self.rate, self.channels, self.frames = _shape(self._sound)
        self._frames_read = 0
        self._broke_off = False

    def read(self, frames: int) -> NDArray[np.float32]:
        block: NDArray[np.float32] = np.full((0 if self._broke_off else frames, self.channels), np.nan, np.float32)
        try:
            good = len(self._sound.read(out=block))
        except soundfile.LibsndfileError as error:
            good = int(np.isfinite(block[:, -1]).sum())  # The error hides how many frames were good.
            if self._unread_bytes():
                good_s = (self._frames_read + good) // self.rate
                raise EdgeBssError(
                    f"{self._file.name} is damaged after {good_s} s; copy it again, or convert what is left to WAV"
                ) from error
            self._broke_off = True
        self._frames_read += good
        return block[:good]

    def discrepancy(self) -> str | None:
        file, held_s = self._file, self._frames_read / self.rate
        unread = self._unread_bytes()
        if self._header:
            stated, held = self._header.promised_bytes, SampleBytes(file, self._header).length() or 0
            if stated and held < stated:
                return _cut_short(self._frames_read, self._frames_read * stated // max(held, 1), self.rate)
            unread = held - self._header.stated_bytes if stated else 0
        elif self._sound.format == "OGG" and not ogg_is_closed(file.at(max(0, file.size - OGG_PAGE_BYTES), file.size)):
            return _breaks_off(held_s)
        elif unread <= _BUFFERED_BYTES or self._sound.format not in ("FLAC", "OGG", "MP3"):
            unread = 0
        if unread > 0:
            return f"has {unread} more bytes after the {held_s:.1f} s that could be read; convert it to plain WAV"
        if self.frames:
            return _cut_short(self._frames_read, self.frames, self.rate)
        return _breaks_off(held_s) if self._broke_off else None

    def _unread_bytes(self) -> int:
        return self._file.size - os.lseek(self._file.descriptor, 0, os.SEEK_CUR)


class _PipeCodec:
    """For a compressed stream. libsndfile gets a pipe of its own, and a thread, since no signal can wake it."""

    def __init__(self, pipe: Pipe, stack: ExitStack) -> None:
        self._pipe, self._tail, self._frames_read = pipe, b"", 0
        outlet, inlet = os.pipe()
        threading.Thread(target=self._relay, args=(inlet,), daemon=True).start()
        closing = stack.enter_context(ExitStack())  # Last of all, once the thread has let go of the sound.
        self._thread = stack.enter_context(ThreadPoolExecutor(1))
        stack.callback(pipe.close)
        self._sound = closing.enter_context(self._thread.submit(_Sequential, outlet).result())
        if self._sound.format not in _PIPE_FORMATS:
            raise EdgeBssError(f"{pipe.name} is {self._sound.format}; {_PIPE_REMEDY}")
        self.rate, self.channels, self.frames = _shape(self._sound)

    def read(self, frames: int) -> NDArray[np.float32]:
        reading: Future[NDArray[np.float32]] = self._thread.submit(self._sound.read, frames, "float32", always_2d=True)
        try:
            block = reading.result()
        except soundfile.LibsndfileError as error:
            good_s = self._frames_read // self.rate
            raise EdgeBssError(f"{self._pipe.name} is damaged after {good_s} s; {_PIPE_REMEDY}") from error
        self._frames_read += len(block)
        return block

    def discrepancy(self) -> str | None:
        if self._sound.format == "OGG":
            return None if ogg_is_closed(self._tail) else _breaks_off(self._frames_read / self.rate)
        return _cut_short(self._frames_read, self.frames or 0, self.rate)

    def _relay(self, inlet: int) -> None:
        offset = 0
        with suppress(OSError, EdgeBssError), io.FileIO(inlet, "w") as file:
            while piece := self._pipe.at(offset, _RELAY_BYTES):
                self._tail = self._tail[-OGG_PAGE_BYTES:] + piece
                file.write(piece)
                offset += len(piece)
                self._pipe.release(offset)


class _Sequential(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        """Otherwise soundfile seeks after each read, which garbles MP3 and fails on FLAC of unknown length."""
        return False


def _shape(sound: soundfile.SoundFile) -> tuple[int, int, int | None]:
    return sound.samplerate, sound.channels, sound.frames if 0 < sound.frames < _UNKNOWN_FRAMES else None


def _plain_format(source: ByteSource, header: Header) -> RawFormat | None:
    """What libsndfile makes of the header, if its samples are plain."""
    try:
        sound = soundfile.info(io.BytesIO(header.around(source.at(len(header.content), _PROBE_BYTES))))
    except soundfile.LibsndfileError:
        return None
    if sound.subtype not in SAMPLE_TYPES:
        return None
    big_endian = header.byte_order == "big" if sound.endian == "FILE" else sound.endian == "BIG"
    padded = sound.subtype == "PCM_24" and header.frame_bytes == 4 * sound.channels
    return RawFormat(sound.samplerate, sound.channels, sound.subtype, big_endian, padded)


def _cut_short(held_frames: int, promised_frames: int, rate: int) -> str | None:
    if held_frames >= promised_frames:
        return None
    missing_s = (promised_frames - held_frames) / rate
    missing = f"{missing_s:.1f} s" if missing_s >= 0.1 else f"{1000 * missing_s:.2g} ms"
    return f"is cut short: the last {missing} of the {promised_frames / rate:.1f} s in its header are missing"


def _breaks_off(held_s: float) -> str:
    return f"is cut short: it breaks off after {held_s:.1f} s, and its end is missing"


def _why_unreadable(source: ByteSource) -> EdgeBssError:
    if source.size is None:
        return EdgeBssError(f"{source.name} is empty or is not WAV audio; {_PIPE_REMEDY}")
    if source.size == 0:
        return EdgeBssError(f"{source.name} is empty; record it again")
    return UnknownFormat(source.name)
