"""Join the ingested files to the sample sheets, for all traits at once."""

import logging
import os
from pathlib import Path

from lmlpipe.genotypes.assemble import assemble
from lmlpipe.pipeline import table_columns
from lmlpipe.pipeline.steps.job import Job

log = logging.getLogger(__name__)


def run(job: Job) -> None:
    batches, used, folder = job.inputs["stores"], job.values["used"], job.outputs["samples"]
    stores = [store for batch in batches for store in batch.iterdir() if store.name.isdigit()]
    stores.sort(key=lambda store: int(store.name))
    folder.mkdir()
    dataset, files, unheld = assemble(stores, job.genotype_files, job.config, used, folder)

    def from_work(store: Path) -> str:
        """The output is renamed into the work folder once it is whole."""
        if store.is_relative_to(folder):
            return str(store.relative_to(folder.parent))
        return os.path.relpath(store, batches[0].parents[1])

    dataset.save(folder, [(from_work(file.store), file.part.format) for file in files])
    table_columns.write(folder.parent, used, unheld)
    log.info("%d samples, %d records", *dataset.genotypes.shape)
    for note in dataset.facts.notes:
        log.warning(note)
