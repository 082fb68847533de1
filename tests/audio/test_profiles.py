import re
from pathlib import Path

import pytest

from edge_bss import EdgeBssError
from edge_bss.audio.layout import ChannelChoice, format_channels
from edge_bss.audio.profiles import built_in_profiles, load_profile

MANUAL = (Path(__file__).parents[2] / "docs/arrays.md").read_text()


@pytest.mark.parametrize("name", built_in_profiles())
def test_each_built_in_profile_is_usable_and_as_the_manual_says(name):
    layout = ChannelChoice(load_profile(name.upper())).resolve()
    assert len(layout.geometry_mm) == len(layout.mics)
    row = next(line for line in MANUAL.splitlines() if line.startswith(f"| `{name}`"))
    assert f"| {layout.channels} | {format_channels(layout.mics)} | {format_channels(layout.references)} |" in row


def test_the_manuals_example_works_as_saved_by_notepad(tmp_path):
    path = tmp_path / "my desk.toml"
    path.write_text(re.search(r"```toml\n(.*?)```", MANUAL, re.DOTALL)[1], encoding="utf-8-sig", newline="\r\n")
    profile = load_profile(str(path))
    assert (profile.name, profile.mics, profile.references) == ("my desk", (0, 1, 2), (3,))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"channels = 4", "missing required field `mics`"),
        (b"channels = 4\nmics = [0]\nrefrence = [1]", "refrence.*references"),
        (b"channels = 4\nmics = [4]", "no channel 4"),
        (b"channels = 4\nmics = [0]\nreferences = [0]", "only once"),
        (b"channels = 4\nmics = [0, 1]\ngeometry_mm = [[0, 0]]", "each of the 2 mics"),
        (b"channels = 4\nmics = [0]\ngeometry_mm = [[0, nan]]", "finite"),
        (b"version = 2\nchannels = 4\nmics = [0]", "version"),
        (b"channels: 4", "line 1"),
        ("channels = 4".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_bad_profile_is_refused_with_its_cause(tmp_path, content, message):
    (tmp_path / "array.toml").write_bytes(content)
    with pytest.raises(EdgeBssError, match=message):
        load_profile(str(tmp_path / "array.toml"))


def test_a_profile_of_0_1_0_still_opens(tmp_path):
    kept = (
        'version = 1\nusb_id = "2752:001d"\ncard = "SPK"\nchannels = 8\nrate = 48000\nmics = [0, 1]\nrotates = true\n'
    )
    (tmp_path / "array.toml").write_text(kept + 'sample_format = "S32"\n')
    old = load_profile(str(tmp_path / "array.toml"))
    (tmp_path / "array.toml").write_text(kept)
    assert old == load_profile(str(tmp_path / "array.toml"))
    assert (old.usb_id, old.rate, old.rotates) == ("2752:001d", 48000, True)


def test_the_xvf3800s_firmware_is_one_that_survives_a_bus_reset():
    assert "v2.1.0_16k6ch" in load_profile("respeaker-xvf3800").firmware


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(EdgeBssError, match="respeaker-usb"):
        load_profile("respeaker")
