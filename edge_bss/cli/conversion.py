"""The shell line with which ffmpeg would pipe in what libsndfile cannot read."""

import os
import shlex
import subprocess
import sys
from collections.abc import Sequence

import click


def ffmpeg_line(files: Sequence[str]) -> str:
    """The running command as it was typed, but reading from an ffmpeg that decodes `files`."""
    ffmpeg = ["ffmpeg", "-v", "error"]
    for file in files:
        ffmpeg += ["-i", f"file:{file}" if ":" in file or file.startswith("-") else file]  # Or it sees a protocol.
    if files[1:]:
        ffmpeg += ["-filter_complex", f"amerge=inputs={len(files)}"]
    ffmpeg += ["-c:a", "pcm_f32le", "-f", "wav", "-"]
    command = click.get_current_context().command
    return f"{_for_shell(ffmpeg)} | {_for_shell(['edge-bss', str(command.name), '-', *_typed_options(command)])}"


def _typed_options(command: click.Command) -> list[str]:
    options = [option for option in command.params if isinstance(option, click.Option)]
    with_value = {name for option in options if not option.is_flag for name in option.opts}
    words, kept = iter(sys.argv[2:]), []
    for word in words:
        if word == "--":
            break
        if word.startswith("-") and word != "-":
            kept += [word, next(words)] if word in with_value else [word]
    return kept


def _for_shell(words: Sequence[str]) -> str:
    return subprocess.list2cmdline(words) if sys.platform == "win32" else " ".join(map(_quoted, words))


def _quoted(word: str) -> str:
    """What a terminal would act on is spelt out, in the form that bash and zsh read."""
    if word.isprintable():
        return shlex.quote(word)
    return (
        "$'" + "".join(chr(b) if 32 <= b < 127 and b not in b"'\\" else f"\\x{b:02x}" for b in os.fsencode(word)) + "'"
    )
