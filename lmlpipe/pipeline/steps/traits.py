"""Write the page that links the reports of several traits."""

from urllib.parse import quote

from lmlpipe.pipeline.steps.job import Job
from lmlpipe.report.page import Paragraph, Section, write_page


def run(job: Job) -> None:
    sections, lines = [], []
    for (folder, name), path in zip(
        job.values["traits"].items(), job.inputs["summaries"], strict=True
    ):
        summary = path.read_text("utf-8")
        sections.append(Section(name, [Paragraph(summary, link=f"{quote(folder)}/report.html")]))
        lines += [name, summary]
    write_page(job.outputs["report"], "Association study of several traits", sections)
    job.outputs["summary"].write_text("\n".join(lines), "utf-8")
