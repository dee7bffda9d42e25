"""Count, filter and test one shard of the SNPs."""

from lmlpipe.association.records import write_records
from lmlpipe.association.scan import Scanner
from lmlpipe.io.exports import write_json
from lmlpipe.model.null import NullModel
from lmlpipe.pipeline.steps.job import Job


def run(job: Job) -> None:
    null = NullModel.load(job.input("null_model"), job.analysis)
    scanner = Scanner(job.analysis, null, job.config.qc, job.config.selection.exact)
    records = scanner.run(int(job.wildcards["scan_shard"]), job.values["shards"], job.threads)
    tested = write_records(records, job.outputs["records"])
    rule = scanner.equilibrium
    summary = {"tested": tested, "notes": rule.notes, "warnings": rule.warnings}
    write_json(summary, job.outputs["summary"])
