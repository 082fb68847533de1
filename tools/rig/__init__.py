"""Real daemons on virtual sound cards, for tests and tools.

with Daemon(tmp_path, "--input", scene.save(tmp_path / "scene.wav")) as daemon:
    record = daemon.next_record()

sound = VirtualSound(tmp_path / "sound")
card = sound.add("vmic", scene.audio)
with Daemon(tmp_path, "--device", "vmic", environment=sound.environment) as daemon:
    card.unplug()
"""

from tools.rig.daemon import Daemon, alive, until
from tools.rig.sound import VirtualCard, VirtualSound

__all__ = ["Daemon", "VirtualCard", "VirtualSound", "alive", "until"]
