"""The state folder's small files."""

from edge_bss.daemon.problems import Problems
from edge_bss.daemon.store.state import StateFolder


def test_a_postponed_write_gives_way_to_what_the_user_wrote_since(tmp_path):
    state = StateFolder(tmp_path / "late", problems := Problems())
    for name in ("ours", "theirs"):
        state.write_when_possible(name, b"made at the start")
    assert len(problems.messages()) == 2
    state.path.mkdir()
    (state.path / "theirs").write_bytes(b"typed")
    state.retry_writes()
    assert [(state.path / name).read_bytes() for name in ("ours", "theirs")] == [b"made at the start", b"typed"]
    assert not problems.messages()
