import shutil
from pathlib import Path

import pytest

import edge_bss
from edge_bss.compiler.cache import source_digest


@pytest.fixture
def package(tmp_path):
    return shutil.copytree(Path(edge_bss.__file__).parent, tmp_path / "edge_bss")


def test_the_key_follows_every_file_that_shapes_a_kernel(package):
    sources = [*package.glob("kernels/**/*.py"), *package.glob("kernels/**/*.npz")]
    digests = {source_digest(package)}
    for path in (*sources, package / "dimensions.py", package / "compiler/build.py"):
        path.write_bytes(path.read_bytes() + b"\n")
        digests.add(source_digest(package))
    assert len(digests) == len(sources) + 3


def test_the_key_follows_a_file_deep_in_a_new_sub_package_and_its_name(package):
    before = source_digest(package)
    (package / "kernels/new/deep").mkdir(parents=True)
    (package / "kernels/new/deep/one.py").write_text("GAIN = 1")
    added = source_digest(package)
    (package / "kernels/new/deep/one.py").rename(package / "kernels/new/deep/two.py")
    assert len({before, added, source_digest(package)}) == 3


def test_the_key_ignores_the_folder_and_its_byte_code(package):
    (package / "kernels/__pycache__").mkdir(exist_ok=True)
    (package / "kernels/__pycache__/other.pyc").write_bytes(b"0")
    assert source_digest(package) == source_digest(Path(edge_bss.__file__).parent)
