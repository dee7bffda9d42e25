"""Write the report of a study with no trait, and the summary that ends its run."""

from dataclasses import asdict

from lmlpipe.io.exports import write_json
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.report.page import write_page
from lmlpipe.report.study.fits import fits_section
from lmlpipe.report.study.graph_study import TITLE, graph_methods_section, summarise_graphs
from lmlpipe.report.study.inputs import input_section
from lmlpipe.report.study.null_alleles import null_alleles_section
from lmlpipe.report.study.overview import finding_blocks
from lmlpipe.report.study.pairs import union_section
from lmlpipe.report.study.results import Results
from lmlpipe.report.study.summary import summary_section
from lmlpipe.report.study.unlinked import unlinked_section

SECTIONS = (
    input_section,
    union_section,
    fits_section,
    null_alleles_section,
    unlinked_section,
    graph_methods_section,
)


def run(job: Job) -> None:
    results = Results({name: job.input(name) for name in job.inputs}, job.dataset, job.analysis)
    summary = summarise_graphs(results)
    opening = summary_section(summary, finding_blocks(results))
    sections = [opening, *(section(results) for section in SECTIONS)]
    write_page(job.outputs["report"], TITLE, sections, home=results.folder)
    write_json(asdict(summary), job.outputs["summary"])
