"""`edge-bss`, with an engine that takes its file as fast as it can."""

import sys

from edge_bss.cli import main
from edge_bss.cli.commands import run
from edge_bss.cli.engine import load_kernels
from edge_bss.daemon.engine.process import serve

if sys.argv[1] == "engine":
    serve(load_kernels, real_time=False)
run.ENGINE_COMMAND = (sys.executable, "-m", "tools.soak.unpaced", "engine")
main()
