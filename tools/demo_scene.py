"""Make the scene that `edge-bss demo` plays, from the tests' voices: `python -m tools.demo_scene`."""

import msgspec
import numpy as np
import soundfile

from edge_bss.cli.commands.demo import SCENE, TRUTH, Truth
from tools.scenes import RATE, RESPEAKER, compose, during, room

SECONDS = 28
SPANS_S = {"A": (4.0, 16.8), "B": (10.0, 22.8)}


def main() -> None:
    scene = compose(during(SECONDS, *SPANS_S.values()), room(geometry_mm=RESPEAKER, rt60_s=0.3), echo_db=6)
    # 12 bits keep the file small, and their noise lies well under the room's.
    pcm = np.round(scene.audio * (0.8 * 2**11 / np.abs(scene.audio).max())).astype(np.int16) << 4
    soundfile.write(SCENE, pcm, RATE, "PCM_16", compression_level=1)
    bearings_deg = {name: round(scene.room.bearings_deg[seat]) for seat, name in enumerate(SPANS_S)}
    TRUTH.write_bytes(msgspec.json.encode(Truth(RESPEAKER, SPANS_S, bearings_deg)) + b"\n")
    print(f"{SCENE.name}: {SCENE.stat().st_size // 1000} kB")


if __name__ == "__main__":
    main()
