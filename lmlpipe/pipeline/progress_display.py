"""One display for a whole run: the jobs done, and how far the running ones are."""

import contextlib
import shutil
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from tqdm import tqdm

from lmlpipe.compute.progress import SECONDS_BETWEEN_UPDATES, loops_under_way

# A log file cannot be redrawn. It gets a line now and then, ever more rarely.
FIRST_PAUSE, PAUSE_GROWTH, LONGEST_PAUSE = 5, 1.3, 600
BAR = "{percentage:3.0f}%|{bar:20}| {elapsed} {desc}"


class ProgressDisplay:
    def __init__(self, total: int) -> None:
        self.total, self.done = total, 0
        self.running: dict[int, str] = {}
        self._reached = 0.0
        self._ended = threading.Event()
        self._thread: threading.Thread | None = None

    def start(self, folder: Path) -> None:
        """Jobs say in `folder` how far they are."""
        if self.total:
            show = self._redraw if sys.stderr.isatty() else self._write_lines
            self._thread = threading.Thread(target=show, args=[folder], daemon=True)
            self._thread.start()

    def stop(self) -> None:
        self._ended.set()
        if self._thread:
            self._thread.join()

    @contextlib.contextmanager
    def aside(self) -> Iterator[None]:
        """While something else is printed."""
        with tqdm.external_write_mode(sys.stderr):
            yield

    def state(self, folder: Path) -> tuple[float, str]:
        """The jobs done, counting parts of jobs, and a line on what is under way."""
        loops = loops_under_way(folder)
        shares: dict[str, list[float]] = {}
        for loop in loops:
            if loop.total:
                # Shards that number their loops are shown as one.
                label = loop.label.rstrip("0123456789 ")
                shares.setdefault(label, []).append(min(loop.done / loop.total, 1))
        # A job's second loop starts again from nothing; the display does not go back.
        reached = self.done + sum(map(sum, shares.values()))
        self._reached = min(max(self._reached, reached), self.total)
        parts = [f"{label} {sum(it) / len(it):.0%}" for label, it in shares.items()]
        parts += [f"{loop.label} {loop.done:,}" for loop in loops if not loop.total][:1]
        rules = dict.fromkeys(rule.replace("_", " ") for rule in self.running.copy().values())
        details = [", ".join(rules), *parts]
        return self._reached, "; ".join(
            filter(None, [f"{self.done} of {self.total} jobs", *details])
        )

    def _redraw(self, folder: Path) -> None:
        # A terminal that states no size would get no bar from tqdm's own guess.
        with tqdm(total=self.total, bar_format=BAR, leave=False, nrows=2) as bar:
            while not self._ended.wait(SECONDS_BETWEEN_UPDATES):
                bar.ncols = shutil.get_terminal_size().columns - 1
                bar.n, text = self.state(folder)
                bar.set_description_str(text)

    def _write_lines(self, folder: Path) -> None:
        started, pause = time.monotonic(), float(FIRST_PAUSE)
        while not self._ended.wait(pause):
            reached, text = self.state(folder)
            elapsed = tqdm.format_interval(time.monotonic() - started)
            print(f"{reached / self.total:4.0%} {elapsed} {text}", file=sys.stderr, flush=True)
            pause = min(pause * PAUSE_GROWTH, LONGEST_PAUSE)
