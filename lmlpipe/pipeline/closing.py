"""The words that end a run: notes and warnings, then what was found, then where it is."""

import json
import shutil
import textwrap
from collections.abc import Collection, Iterable
from typing import Any

from lmlpipe.pipeline.folder import SUMMARY, Folder
from lmlpipe.pipeline.order import Order

MOST_NOTES = 12
WIDEST = 120
INTERRUPTED = "The run was interrupted. Run the study again to go on from there."


def closing_text(
    folder: Folder, traits: Iterable[str], current: Collection[str], due: str | None = None
) -> str:
    """`current` names the files that are up to date, and `traits` each trait's folder.

    `due` says why others that were asked for are not.
    """

    def read(name: str) -> Any:
        return json.loads((folder.path / name).read_bytes()) if name in current else None

    where = folder.path.absolute()
    if due:
        notes, parts = [], [_wrapped(f"Some results in {where} are not up to date: {due}.")]
        last = "Run the study again to bring them up to date."
    elif summary := read(SUMMARY):
        parts = [_wrapped(summary["headline"])]
        parts += [_listed(title, points) for title, points in summary["points"].items()]
        notes, last = summary["notes"], f"Report: {where / 'report.html'}"
    else:
        notes, parts, last = [], [], f"The files you asked for are in {where}."
        for trait in traits:
            prefix = f"{trait}/work" if trait else "work"
            stages = [
                read(f"{prefix}/{name}.json") for name in ("association", "selection", "pairs")
            ]
            whose = f"{trait}: " if trait else ""
            notes += [whose + note for stage in stages[:2] if stage for note in stage["notes"]]
            parts.append(_listed(trait or "So far", _so_far(*stages)))
    # With several traits, a note and its warning may differ by the trait's name before one.
    warnings = [
        it for it in folder.warnings() if not any(n.endswith(it) or it.endswith(n) for n in notes)
    ]
    return "\n\n".join(filter(None, [notes_text([*warnings, *notes]), *parts, last]))


def failure_text(
    folder: Folder, traits: Collection[str], current: Collection[str], failed: Iterable[Order]
) -> str:
    """The reason for each job that `failed`, after the traits that were finished all the same."""
    reports = [f"{trait}/report.html" for trait in traits if trait]
    finished = [str(folder.path.absolute() / name) for name in reports if name in current]
    reasons = dict.fromkeys(_reason(folder, it) for it in sorted(failed, key=lambda it: it.name))
    # A fault that a shared job has met too is no one trait's.
    distinct = (it for it in reasons if it.partition(": ")[2] not in reasons)
    errors = "\n".join(f"Error: {reason}" for reason in distinct)
    parts = [notes_text(folder.warnings()), _listed("Finished", finished), errors or INTERRUPTED]
    return "\n\n".join(filter(None, parts))


def _reason(folder: Folder, order: Order) -> str:
    if not folder.failure(order).exists():
        return (
            f"{order.whose}a job ({order.step}) was stopped from outside, perhaps cancelled or out "
            "of memory or time. Run the study again to go on from there."
        )
    return folder.failure(order).read_text("utf-8", "replace") or (
        f"{order.whose}{order.step} failed, and could not write why. Is the disk full?"
    )


def notes_text(notes: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(notes))
    if len(distinct) > MOST_NOTES + 1:
        more = len(distinct) - MOST_NOTES
        distinct[MOST_NOTES:] = [f"{more} more are in the report, or in the logs under work/logs."]
    return _listed("Notes and warnings", distinct)


def _so_far(scan: Any, selection: Any, pairs: Any) -> list[str]:
    lines = []
    if scan:
        lines.append(
            f"SNPs tested: {scan['tested']:,} of {scan['snps_read']:,}, in "
            f"{scan['null_model']['samples']:,} samples."
        )
        lines.append(scan["null_model"]["sentence"])
        if scan["lambda"]:
            lines.append(f"Genomic-control lambda is {scan['lambda']:.2f}.")
        if not selection:
            lines.append(f"Hits at p ≤ 5e-8: {scan['genome_wide_hits']:,}.")
    if selection:
        lines.append(f"SNPs selected by {selection['rule']}: {selection['selected']:,}.")
    if pairs:
        lines.append(
            f"Pairs searched: {pairs['pairs']:,}. Partial associations: {pairs['findings']:,}."
        )
    return lines


def _listed(title: str, points: list[str]) -> str:
    return "\n".join([_wrapped(title), *(_wrapped(it, "- ") for it in points)]) if points else ""


def _wrapped(text: str, bullet: str = "") -> str:
    # A name from the user's files must not steer the terminal.
    plain = "".join(letter if letter.isprintable() else " " for letter in text)
    return textwrap.fill(
        plain,
        min(shutil.get_terminal_size((WIDEST, 0)).columns, WIDEST),
        initial_indent=bullet,
        subsequent_indent=" " * len(bullet),
        break_long_words=False,
        break_on_hyphens=False,
    )
