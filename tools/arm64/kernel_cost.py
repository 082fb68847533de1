"""The instructions of one call of one kernel, by dispatch, with the lines of JAX that each comes from."""

import re
import resource
import tempfile
from pathlib import Path

import msgspec

from edge_bss.compiler.build import compile_program, program_for
from edge_bss.compiler.bundle import write_bundle
from edge_bss.compiler.targets import Target
from edge_bss.runtime.machine.kernel import KernelKey
from tools.arm64.counting import count_instructions


def report(key: KernelKey, extra_flags: tuple[str, ...], rows: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)

        class Annotated(Target):
            @property
            def flags(self) -> list[str]:
                return [*super().flags, *extra_flags, f"--iree-hal-dump-executable-sources-to={folder}"]

        target = Annotated("aarch64")
        write_bundle(folder / "bundle", {key: compile_program(program_for(key), target)}, target)
        compile_s = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
        (folder / "job.json").write_bytes(msgspec.json.encode(key))
        count = count_instructions("kernel", folder)
        dispatches = sum(bool(dispatch) for _, dispatch in count.places)
        print(f"{key}: {count.laps[0]:,} instructions a call, {dispatches} different dispatches")
        print(f"IREE took {compile_s:.1f} CPU seconds to compile it")
        for (owner, dispatch), instructions in count.places.most_common(rows):
            place = f"{dispatch.partition('_dispatch_')[2]:44} {_source_lines(folder, dispatch)}" if dispatch else owner
            print(f"{instructions:12,}  {place}")


def _source_lines(folder: Path, dispatch: str) -> str:
    """IREE merges identical dispatches, and then only the first one's lines are known."""
    name = re.match(r"\w+?_dispatch_\d+", dispatch)[0]
    source = "".join(path.read_text() for path in folder.glob(f"*{name}.mlir"))
    innermost = re.findall(r'loc\(.*?/kernels/(?!linalg/complex\.py)([\w/]+\.py)":(\d+)', source)
    return " ".join(f"{file}:{line}" for file, line in sorted(set(innermost)))
