"""Write the page that links the reports of several traits."""

from lmlpipe.io.exports import read_json, write_json
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.report.page import Paragraph, Section, write_page


def run(job: Job) -> None:
    sections, points = [], {}
    for (folder, name), path in zip(
        job.values["traits"].items(), job.inputs["summaries"], strict=True
    ):
        headline = read_json(path)["headline"]
        sections.append(Section(name, [Paragraph(headline, link=f"{folder}/report.html")]))
        points[name] = [headline]
    title = "Association study of several traits"
    write_page(job.outputs["report"], title, sections)
    write_json({"headline": title, "points": points, "notes": []}, job.outputs["summary"])
