"""What the window and block steps share: their inputs, their columns and their bootstrap."""

import zlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from lmlpipe.compute.parallel import threaded_map
from lmlpipe.compute.progress import progress
from lmlpipe.genotypes.pair_counting import SNP_COLUMNS, JointCounter
from lmlpipe.io.exports import write_tsv
from lmlpipe.lml.likelihood.bootstrap import bootstrap_p_value
from lmlpipe.lml.likelihood.fitting import estimable
from lmlpipe.lml.searches.stepwise import put_edges_back
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.pipeline.steps.pair_files import SelectedSnps, read_columns
from lmlpipe.snp_graphs.pairs.bootstrap import disagree, is_sparse
from lmlpipe.snp_graphs.union.edges import MissingEdges, Union, describe_edges
from lmlpipe.snp_graphs.union.fits import JointFit, affordable_fits, joint_verdict, plan_bootstraps
from lmlpipe.stats.arrays import Floats

TEXT, INTEGER, NUMBER = pa.string(), pa.int64(), pa.float64()
FIT_SCHEMA = pa.schema(
    {
        "snps": TEXT,
        "n": INTEGER,
        "deviance": NUMBER,
        "df": INTEGER,
        "p_value": NUMBER,
        "bic": NUMBER,
        "verdict": TEXT,
        "chromosome": TEXT,
        "size": INTEGER,
        "missing_edges": TEXT,
        "min_expected": NUMBER,
        "edges_put_back": TEXT,
        "best_deviance": NUMBER,
        "best_df": INTEGER,
        "best_p_value": NUMBER,
        "best_bic": NUMBER,
        "cost": NUMBER,
    }
)


class UnionStudy:
    """The selected SNPs with their genotypes and their missing edges."""

    def __init__(self, job: Job) -> None:
        self.snps = SelectedSnps.read(job.input("selected"))
        self.names: list[str] = self.snps.text("snp").to_pylist()
        self.chromosomes = self.snps.text("chromosome")
        self.counter = JointCounter(job.analysis.genotypes, self.snps.numbers(*SNP_COLUMNS))
        pairs = read_columns(job.inputs["pairs"], "index_a", "index_b", "model")
        self.missing = MissingEdges(len(self.snps), *pairs.values())

    def table(self, members: Sequence[int], union: Union) -> Floats:
        """The union's table, in the samples that are called for all `members`."""
        axes = [members.index(snp) for snp in union.snps]
        return self.counter.joint(self.counter.planes(np.array(members)), axes)

    def row(self, members: Sequence[int], union: Union, fit: JointFit | str) -> dict[str, Any]:
        """A row of `FIT_SCHEMA`, from a fit or from the reason why there is none."""
        row = {
            "snps": ",".join(self.names[snp] for snp in members),
            "chromosome": self.chromosomes[members[0]].as_py(),
            "size": len(members),
        }
        if union.graph is not None:
            row["missing_edges"] = self._describe(union, union.graph.missing) or "none"
        if isinstance(fit, str):
            return row | {"verdict": fit}
        return row | vars(fit) | {"verdict": fit.problem}

    def repair(self, table: Floats, union: Union, seconds: float) -> dict[str, Any]:
        """The columns on the best adequate model with edges put back."""
        assert union.graph is not None
        best = put_edges_back(table, union.graph, affordable_fits(union.graph, seconds))
        put_back = estimable(union.graph, table).missing - best.graph.missing
        return {"edges_put_back": self._describe(union, put_back)} | {
            f"best_{name}": getattr(best, name) for name in ("deviance", "df", "p_value", "bic")
        }

    def _describe(self, union: Union, edges: Any) -> str:
        return describe_edges(edges, [self.names[snp] for snp in union.snps])


def finish(
    job: Job,
    fits: pa.Table,
    study: UnionStudy,
    locate: Callable[[int], tuple[Sequence[int], Union]],
    blocks: bool,
) -> None:
    """Bootstrap the sparse fits, lowest p first, add the verdicts, and write both files.

    `locate` gives the SNPs and the union of a row.
    """
    frame = fits.to_pandas(types_mapper={INTEGER: pd.Int64Dtype()}.get)
    df, p_values = frame["df"].to_numpy(int, na_value=0), frame["p_value"].to_numpy()
    sparse = is_sparse(df, frame["min_expected"].to_numpy())
    order = np.flatnonzero(sparse)[np.argsort(p_values[sparse], kind="stable")]
    uncertainty = job.config.uncertainty
    resamples = np.zeros(len(frame), dtype=np.int64)
    costs = frame.pop("cost").to_numpy()[order]
    resamples[order] = plan_bootstraps(costs, uncertainty.resamples, uncertainty.max_seconds)

    def bootstrap(row: int) -> float:
        members, union = locate(row)
        assert union.graph is not None
        table = study.table(members, union)
        seed = [job.config.seed, zlib.crc32(table.astype("<i8").tobytes())]
        return bootstrap_p_value(table, union.graph, int(resamples[row]), seed)

    chosen = np.flatnonzero(resamples)
    bootstrap_p = np.full(len(frame), np.nan)
    results = threaded_map(bootstrap, chosen.tolist(), job.threads)
    bootstrap_p[chosen] = list(progress(results, "Bootstrapping joint fits", len(chosen)))
    tests = zip(frame["verdict"], df, p_values, sparse, bootstrap_p, strict=True)
    verdicts = [problem or joint_verdict(blocks, *test) for problem, *test in tests]
    frame["verdict"] = pd.array(verdicts, dtype="str")
    frame = frame.assign(
        sparse=sparse,
        bootstrap_p=bootstrap_p,
        resamples=resamples,
        bootstrap_disagrees=disagree(p_values, bootstrap_p),
    )
    frame.to_parquet(job.outputs["table"], index=False)
    write_tsv(frame, job.outputs["fits"])
