"""Seeded scenes with their truth, for tests, training and benchmarks.

Audio is `[samples, channels]` at 16 kHz, as in the product.

scene = compose(throughout(2, 10), room(rt60_s=0.3), echo_db=6)
output = edge_bss.Processor(mics=4, references=1).process(scene.audio)
"""

from tools.scenes.activity import during, in_stages, taking_turns, throughout
from tools.scenes.arrays import PS_EYE, RESPEAKER, UMA_8, circle, line
from tools.scenes.composer import Scene, compose
from tools.scenes.metrics import counts_right, erle_db, sdr_db, sdr_gain_db, turns_right, usual_count
from tools.scenes.rooms import Room, room
from tools.scenes.signals import RATE, TICKS_PER_S
from tools.scenes.sounds import clatter, fan, music
from tools.scenes.speech import voices

__all__ = [
    "PS_EYE",
    "RATE",
    "RESPEAKER",
    "TICKS_PER_S",
    "UMA_8",
    "Room",
    "Scene",
    "circle",
    "clatter",
    "compose",
    "counts_right",
    "during",
    "erle_db",
    "fan",
    "in_stages",
    "line",
    "music",
    "room",
    "sdr_db",
    "sdr_gain_db",
    "taking_turns",
    "throughout",
    "turns_right",
    "usual_count",
    "voices",
]
