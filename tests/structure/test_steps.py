import pandas as pd
import pytest

from lmlpipe.pipeline.steps import kinship, markers, structure
from lmlpipe.simulation.design import Design
from lmlpipe.simulation.study import write_study
from tests.support import finished_job, load_config, prepare, run_step


@pytest.mark.slow
def test_shards_and_threads_change_nothing(tmp_path):
    write_study(Design(samples=300, snps=6500, sibship=3, sibling_share=0.2, fst=0.05), tmp_path)
    config, work = load_config(tmp_path / "study.yaml"), tmp_path / "whole" / "work"
    (work / "genotypes").mkdir(parents=True)
    inputs = prepare(config, work)
    for step, name in (markers, "markers"), (kinship, "pairs"):
        paths = [tmp_path / f"{name}.{shard}" for shard in range(5)]
        for shard, path in enumerate(paths):
            run_step(step, config, inputs, {name: path}, 2, {"shards": 5}, structure_shard=shard)
        inputs = inputs | {name: paths}
    tables = ("sample_qc", "relatives")
    names = ("checks", "summary", *tables, *(f"{name}_parquet" for name in tables))
    run_step(structure, config, inputs, {name: tmp_path / name for name in names}, 3)
    for name in tables:
        assert (tmp_path / name).read_text() == (work.parent / f"{name}.tsv").read_text()

    relatives = pd.read_csv(tmp_path / "relatives", sep="\t")
    assert len(relatives) == 60 and (relatives["pedigree_kinship"] == 0.25).all()
    assert relatives["kinship"].mean() == pytest.approx(0.25, abs=0.02)
    own = finished_job(config, work).analysis.structure
    assert (own.ancestry_pcs, own.unrelated.sum()) == (1, 260)
