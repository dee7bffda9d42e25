"""Write the page that links the reports of several traits."""

from lmlpipe.io.exports import read_json, write_json
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.report.study.traits import TraitSummary, write_traits_page


def run(job: Job) -> None:
    files = zip(job.inputs["summaries"], job.inputs["manhattans"], strict=True)
    traits = [
        TraitSummary(name, folder, read_json(summary), picture)
        for (folder, name), (summary, picture) in zip(
            job.values["traits"].items(), files, strict=True
        )
    ]
    home = traits[0].manhattan.parent.parent
    write_json(write_traits_page(traits, job.outputs["report"], home), job.outputs["summary"])
