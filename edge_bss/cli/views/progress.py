"""The progress bar of long work on a recording."""

import sys
from contextlib import suppress

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn

from edge_bss.cli.views.timeline import clock


class AudioProgress(Progress):
    def __init__(self, duration_s: float | None) -> None:
        super().__init__(
            "{task.description}",
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(),
            console=Console(stderr=True, soft_wrap=True),
            transient=True,
            refresh_per_second=4,
            redirect_stdout=bool(sys.stdout and sys.stdout.isatty()),  # Results on the terminal scroll above the bar.
        )
        self._task = self.add_task("", total=duration_s)

    def stop(self) -> None:
        with suppress(OSError):  # The terminal has hung up, and the results are still to be finished.
            super().stop()

    def reach(self, time_s: float) -> None:
        self.update(self._task, completed=time_s, description=f"{clock(time_s)} of audio")
