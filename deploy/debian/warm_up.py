"""Imports all that a board runs, so that Python leaves its bytecode."""

from importlib import import_module
from pkgutil import walk_packages

for package in ("edge_bss.cli", "edge_bss.daemon", "edge_bss.audio", "firmware_host.cli"):
    for module in walk_packages(import_module(package).__path__, f"{package}."):
        import_module(module.name)

# These are imported only once they are needed.
for name in ("edge_bss.api", "cryptography.x509", "numpy.fft", "rich.progress", "soundfile", "soxr", "tomllib"):
    import_module(name)
