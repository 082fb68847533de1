import os
import resource
import stat
from pathlib import Path

import pytest

from edge_bss import EdgeBssError
from edge_bss.destinations import PDF, PNG, SVG, check_file, check_folder, write_file

SAMPLES = {
    PNG: b"\x89PNG\r\n\x1a\n",
    PDF: b"%PDF-1.4\n",
    SVG: b'<?xml version="1.0"?>\n<!DOCTYPE svg PUBLIC "-//W3C//DTD SVG 1.1//EN">\n<svg>',
}


@pytest.mark.parametrize("kind", SAMPLES)
@pytest.mark.parametrize("content", [*SAMPLES.values(), b"fLaC", b"<html><svg>", b"notes"])
def test_only_a_file_of_the_same_kind_may_be_replaced(tmp_path, kind, content):
    path = tmp_path / "plot.png"
    path.write_bytes(content)
    if content == SAMPLES[kind]:
        check_file(path, "--plot", kind)
    else:
        with pytest.raises(EdgeBssError, match=f"exists and is not {kind.name}"):
            check_file(path, "--plot", kind)


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_is_refused_under_any_name(tmp_path, link):
    source = tmp_path / "source"
    source.write_bytes(SAMPLES[PNG])
    link(source, tmp_path / "other")
    with source.open() as file:
        for given in (source, file.fileno()):
            with pytest.raises(EdgeBssError, match="would replace the input"):
                check_file(tmp_path / "other", "--plot", PNG, [tmp_path / "absent", given])


@pytest.mark.parametrize(
    ("name", "message"),
    [("-", "standard output"), (".", "is a folder"), ("absent/a", "no folder absent"), ("a" * 300, "too long")],
)
def test_a_path_that_cannot_be_a_file(name, message):
    with pytest.raises(EdgeBssError, match=message):
        check_file(Path(name), "--plot", PNG)


@pytest.mark.parametrize("name", ["-", __file__, f"{__file__}/below"])
def test_a_path_that_cannot_be_a_folder(name):
    with pytest.raises(EdgeBssError, match=r"standard output|is not a folder"):
        check_folder(Path(name), "--out")


def test_a_full_disk_is_named_and_leaves_the_earlier_file(tmp_path):
    path = tmp_path / "plot.png"
    path.write_bytes(b"earlier")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(EdgeBssError, match=r"cannot write .*plot\.png: .*disk has room"):
            write_file(path, bytes(200), "--plot")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"earlier"]


def test_a_link_is_followed_and_a_private_file_stays_private(tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    write_file(tmp_path / "link", b"new", "--plot")
    assert (tmp_path / "real").read_bytes() == b"new"
    assert stat.S_IMODE((tmp_path / "real").stat().st_mode) == 0o600


def test_a_pipe_is_written_to(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with os.fdopen(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        check_file(tmp_path / "pipe", "--plot", PNG)
        write_file(tmp_path / "pipe", b"picture", "--plot")
        assert reader.read() == b"picture"
