"""Write the report, and the summary that ends a run in the terminal."""

from dataclasses import asdict

from lmlpipe.io.exports import write_json
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.report.page import write_page
from lmlpipe.report.study.direct import direct_section
from lmlpipe.report.study.epistasis import epistasis_section
from lmlpipe.report.study.fits import fits_section
from lmlpipe.report.study.inputs import input_section
from lmlpipe.report.study.locus_view import loci_section
from lmlpipe.report.study.methods import methods_section
from lmlpipe.report.study.null_alleles import null_alleles_section
from lmlpipe.report.study.overview import overview_blocks
from lmlpipe.report.study.pairs import union_section
from lmlpipe.report.study.results import Results
from lmlpipe.report.study.scan import scan_section
from lmlpipe.report.study.summary import summarise, summary_section
from lmlpipe.report.study.wording import study_title

SECTIONS = (
    input_section,
    scan_section,
    loci_section,
    epistasis_section,
    union_section,
    fits_section,
    null_alleles_section,
    direct_section,
    methods_section,
)


def run(job: Job) -> None:
    results = Results({name: job.input(name) for name in job.inputs}, job.dataset, job.analysis)
    summary = summarise(results)
    opening = summary_section(summary, overview_blocks(results))
    write_page(
        job.outputs["report"],
        study_title(results.phenotype),
        [opening, *(section(results) for section in SECTIONS)],
        back="../report.html" if "trait" in job.wildcards else None,
        home=results.folder,
    )
    write_json(asdict(summary), job.outputs["summary"])
