"""Write the report, and the summary that ends a run in the terminal."""

from pathlib import Path

from lmlpipe.io.exports import write_json
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.report.page import Bullets, Section, write_page
from lmlpipe.report.study.direct import direct_section
from lmlpipe.report.study.findings import findings
from lmlpipe.report.study.fits import fits_section
from lmlpipe.report.study.inputs import input_section
from lmlpipe.report.study.methods import methods_section
from lmlpipe.report.study.pairs import union_section
from lmlpipe.report.study.results import Results
from lmlpipe.report.study.scan import scan_section
from lmlpipe.report.study.wording import quoted

SECTIONS = (
    input_section,
    scan_section,
    union_section,
    fits_section,
    direct_section,
    methods_section,
)


def run(job: Job) -> None:
    results = Results({name: job.input(name) for name in job.inputs}, job.dataset, job.analysis)
    found = findings(results)
    sections = [Section("What was found", [Bullets(found)]), *(it(results) for it in SECTIONS)]
    title = f"Association study of {quoted(results.phenotype)}"
    write_page(job.outputs["report"], title, sections, home=Path())
    summary = {"headline": found[0], "points": {"Findings": found[1:]}, "notes": []}
    write_json(summary, job.outputs["summary"])
