import numpy as np
import pytest

from tools.rig import Daemon, VirtualSound
from tools.scenes import compose, throughout


@pytest.fixture(scope="session")
def talk():
    """Two people, at four mics."""
    return compose(throughout(2, 6)).mics


@pytest.fixture(scope="session")
def respeaker(talk):
    """The same as a ReSpeaker USB array delivers it: a processed channel, the mics, and a silent reference."""
    return np.column_stack([talk.mean(1), talk, np.zeros(len(talk))])


@pytest.fixture
def sound(tmp_path):
    return VirtualSound(tmp_path / "sound")


@pytest.fixture
def card(sound, talk):
    return sound.add("vmic", talk)


@pytest.fixture
def daemon_on(tmp_path, sound):
    """Makes a daemon on the virtual cards. Its window of 1 s shortens every wait."""

    def make(*arguments, environment=None, **options):
        return Daemon(
            tmp_path, *arguments, "--window", 1, environment=sound.environment | (environment or {}), **options
        )

    return make


@pytest.fixture
def daemon(daemon_on, card):
    with daemon_on("--device", "vmic") as running:
        yield running


@pytest.fixture(scope="module")
def shared_daemon(tmp_path_factory, talk):
    """For tests that leave it running, and assume nothing about its thresholds."""
    folder = tmp_path_factory.mktemp("daemon")
    sound = VirtualSound(folder / "sound")
    sound.add("vmic", talk)
    with Daemon(folder, "--device", "vmic", "--window", 1, environment=sound.environment) as running:
        running.next_record()
        yield running
