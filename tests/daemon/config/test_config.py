import pytest

from edge_bss.daemon.config.file import check_source, load_config
from edge_bss.errors import EdgeBssError


def test_a_file_from_notepad_is_valid(tmp_path, edge_bss_command):
    text = 'name = "Küche"\r\n[capture]\r\narray = "respeaker-usb"\r\n[thresholds]\r\nrule = "vote"'
    (tmp_path / "config.toml").write_bytes(text.encode("utf-8-sig"))
    assert "valid" in edge_bss_command("run", "--check", "--config", "config.toml").stdout
    refusal = edge_bss_command("run", "--check", "--config", "config.toml", "--bundle", ".", fails=True)
    assert "not a bundle" in refusal.stderr


def test_options_override_the_file_and_its_paths_are_relative_to_it(tmp_path):
    path = tmp_path / "config.toml"
    path.write_text('state_dir = "state"\nlisten = "[::1]:1"\n[capture]\nmics = [0, 1]\nreference = 3\ninput = "a.wav"')
    config = load_config(path, {"capture.mics": "0-2", "listen": None, "thresholds.rule": "vote"})
    assert (config.capture.mics, config.listen, config.thresholds) == ("0-2", "[::1]:1", {"rule": "vote"})
    assert (config.state_dir, config.capture.input) == (str(tmp_path / "state"), str(tmp_path / "a.wav"))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('[capture]\ndevise = "x"', "did you mean capture.device"),
        ("[mqtt]\nzzz = 1", "'mqtt.zzz'; the keys there are host"),
        ('[processing]\nseparator = "a6"', "processing.separator: choose from room, a4, a5"),
        ('[output]\nstream = "mics"\npath = "-"', "output.stream: choose from voice, sources"),
        ("[output]", "output: give exactly one"),
        ("[processing]\nwindow_s = 60", "processing.window_s: .* <= 10"),
        ("[history]\nmax_mb = nan", "history.max_mb"),
        ('listen = "pi.local"', "listen: .* write 127.0.0.1:8750"),
        ("[thresholds]\nnoise_power = 2", "thresholds: noise_power must be a number from 0 to 1"),
        ('[capture]\narray = "respeaker"', "capture.array: .* respeaker-usb"),
        ('[capture]\nmics = "one"', "capture.mics: "),
        ('[capture]\narray = "ps-eye"\nreference = 7', "capture.reference: .* no channel 7"),
        ('[capture]\ndevice = "a"\ninput = "b"', "one or the other"),
        ("", "say what to listen to"),
        ("name = pi", "not valid TOML.*line 1"),
    ],
)
def test_a_mistake_is_named_with_its_remedy(tmp_path, text, said):
    (tmp_path / "config.toml").write_text(text)
    with pytest.raises(EdgeBssError, match=said):
        check_source(load_config(tmp_path / "config.toml").capture)
