"""From files to the selection under the mixed model, against BOLT-LMM and GEMMA, in CPU time.

python -m benchmarks.mixed_model [unrelated] [families] [mice]
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd
from scipy import stats

from benchmarks.timing import LMLPIPE, time_process
from lmlpipe.simulation.design import Design
from lmlpipe.simulation.study import write_study
from validation.mixed_model import unpack_mice

FAMILIES = Design(
    samples=10_000, snps=100_000, levels=1, groups=3, sibship=4, sibling_share=0.4, heritability=0.4
)
UNRELATED = Design(
    samples=10_000, snps=100_000, levels=1, groups=1, effects=0, graphs=0, heritability=0.6
)
BOLT = ["bolt", "--bfile=genotypes", "--phenoUseFam", "--lmmInfOnly", "--statsFile=bolt.tsv"]
BOLT += ["--LDscoresUseChip", "--numThreads=1", "--verboseStats"]


def compare(name: str, folder: Path, *peers: list[str]) -> None:
    ours = time_process([*LMLPIPE, "run", "study.yaml", "--cores", 1, "selected.tsv"], folder)
    theirs = sum(time_process(command, folder).cpu_seconds for command in peers)
    print(
        f"{name}: {ours.cpu_seconds:.1f} s and {ours.peak_mb:,.0f} MB; "
        f"{peers[0][0]} {theirs:.1f} s; ratio {ours.cpu_seconds / theirs:.2f}",
        flush=True,
    )


def families(folder: Path) -> None:
    write_study(FAMILIES, folder)
    (folder / "study.yaml").write_text("genotypes: {path: genotypes.bed}\n")
    compare("10,000 x 100,000 with families", folder, BOLT)


def unrelated(folder: Path) -> None:
    """The gain is that of the mean statistic on the odd chromosomes, which hold the effects."""
    write_study(UNRELATED, folder)
    (folder / "study.yaml").write_text("genotypes: {path: genotypes.bed}\n")
    compare("10,000 x 100,000 unrelated", folder, BOLT)
    ours = pd.read_parquet(folder / "results/association.parquet").set_index("snp")
    peer = pd.read_table(folder / "bolt.tsv", index_col="SNP").loc[ours.index]
    peer["ours"] = stats.chi2.isf(10 ** -ours["neg_log10_p_additive"], 1)
    means = peer.groupby(peer["CHR"] % 2)[["CHISQ_LINREG", "CHISQ_BOLT_LMM_INF", "ours"]].mean()
    # An excess over the null chromosomes, so that neither program gains by its calibration.
    plain, bolt, own = means.loc[1] / means.loc[0] - 1
    print(
        f"  gain over linear regression: {own / plain - 1:.1%}; bolt {bolt / plain - 1:.1%}; "
        f"ratio {(own - plain) / (bolt - plain):.2f} (aim: 0.9); null mean {means['ours'][0]:.3f}"
    )


def mice(folder: Path) -> None:
    fam = unpack_mice(folder).with_suffix(".fam")
    first_trait = pd.read_csv(fam, sep=r"\s+", header=None, dtype=str, na_filter=False).iloc[:, :6]
    first_trait.to_csv(fam, sep="\t", header=False, index=False)
    (folder / "study.yaml").write_text("genotypes: {path: mice.bed}\n")
    gemma = ["gemma", "-bfile", "mice"]
    compare("mice", folder, [*gemma, "-gk"], [*gemma, "-k", "output/result.cXX.txt", "-lmm"])


if __name__ == "__main__":
    for benchmark in mice, unrelated, families:
        if benchmark.__name__ in sys.argv or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as scratch:
                benchmark(Path(scratch))
