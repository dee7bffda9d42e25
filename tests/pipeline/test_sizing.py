"""What jobs ask of a cluster."""

import json
import re

import pytest

from lmlpipe.pipeline.sizing import Sizing
from tests.support import run_study


def test_a_biobank_asks_for_no_more_than_a_small_node_and_a_day(small, tmp_path):
    small.copy(tmp_path)
    facts = tmp_path / "results/work/samples/facts.json"
    known = json.loads(facts.read_text())
    assert known["shape"] == [500, 300]
    facts.write_text(json.dumps(known | {"shape": [500_000, 10_000_000]}))
    config = small.config({"shards": 64})
    plan = run_study(tmp_path, config, "--dry-run", "--forceall", "--verbose").text
    memory, minutes = (
        [int(it) for it in re.findall(rf"resources:.* {name}=(\d+)", plan)]
        for name in ("mem_mb", "runtime")
    )
    # Room is left for the 2 GB that a job's own inputs may add.
    assert 8000 < max(memory) <= 14_000, plan[-2000:]
    assert 600 < max(minutes) <= 24 * 60


@pytest.mark.parametrize(("name", "minutes"), [("calls.bed", 80), ("calls.vcf.gz", 3030)])
def test_an_ingest_job_is_timed_by_its_own_files_and_doubles_on_a_retry(tmp_path, name, minutes):
    files = [[tmp_path / f"{number}{name}", tmp_path / "calls.bim"] for number in range(3)]
    for calls, variants in files:
        variants.touch()
        with calls.open("wb") as sparse:
            sparse.truncate(100 * 10**9)
    runtime = Sizing(files, True, tmp_path / "absent").ingest_resources(lambda _: [1])["runtime"]
    assert [runtime(None, None, attempt) for attempt in (1, 2)] == [minutes, 2 * minutes]
