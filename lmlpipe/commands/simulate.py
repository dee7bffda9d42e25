"""`lmlpipe simulate`: a study with a known truth, of any size."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from lmlpipe.io.staging import staged_folder
from lmlpipe.simulation.kinds import USUAL, Kind


def command(
    out: Annotated[Path, typer.Argument(metavar="DIR", help="Where the study goes.")],
    kind: Annotated[
        Kind,
        Option(help="PLINK files; VCFs of dosages; an F2 in R/qtl's format; or one spreadsheet."),
    ] = Kind.ARRAY,
    samples: Annotated[
        int | None, Option(min=2, max=1_000_000, help="5,000, or 500 in a cross.")
    ] = None,
    snps: Annotated[
        int | None, Option(min=1, max=100_000_000, help="10,000; 1,100 in a cross; 100 candidates.")
    ] = None,
    seed: Annotated[int, Option(min=0)] = 1,
    levels: Annotated[
        int, Option(min=1, max=20, help="Of the phenotype, controls included; 1 is quantitative.")
    ] = 2,
    case_share: Annotated[float, Option(min=0, max=1, help="Samples that are not controls.")] = 0.5,
    groups: Annotated[
        int | None, Option(min=1, max=1000, help="Populations: 2, or 1 in a cross.")
    ] = None,
    covariates: Annotated[int, Option(min=0, max=100, help="Normal, each with an effect.")] = 0,
    block_size: Annotated[int, Option(min=1, help="SNPs in an LD block; 1 gives no LD.")] = 10,
    missing: Annotated[float, Option(min=0, max=1, help="The share of missing calls.")] = 0.01,
    min_maf: Annotated[
        float, Option(min=0.0001, max=0.5, help="Blocks' frequencies are uniform from here to 0.5.")
    ] = 0.01,
    effects: Annotated[int, Option(min=0, help="Single SNPs with an effect.")] = 4,
    graphs: Annotated[
        int | None, Option(min=0, help="Pairs with effects and a known graph: 3, or 0 in a cross.")
    ] = None,
    effect_size: Annotated[
        float, Option(min=-10, max=10, help="Log odds, or trait units, per SD of a planted SNP.")
    ] = 0.35,
    fst: Annotated[float, Option(min=0.0001, max=0.5, help="Between the populations.")] = 0.01,
    admixed: Annotated[
        float, Option(min=0, max=1, help="The share of samples with ancestry from all populations.")
    ] = 0,
    ancestry_effect: Annotated[
        float, Option(min=-10, max=10, help="Log odds, or trait units, for the first population.")
    ] = 0,
    sibship: Annotated[
        int, Option(min=1, max=1000, help="Full siblings in a family; the .fam names the parents.")
    ] = 1,
    sibling_share: Annotated[
        float, Option(min=0, max=1, help="The share of samples that are in sibships.")
    ] = 1,
    heritability: Annotated[
        float, Option(min=0, max=0.99, help="Of a polygenic part, from the odd chromosomes only.")
    ] = 0,
    skew: Annotated[
        float, Option(min=0, max=2, help="Make the trait log-normal, with this SD of its log.")
    ] = 0,
    epistasis: Annotated[
        int, Option(min=0, help="Pairs of SNPs that act only together, by the edges RR, DR, DD.")
    ] = 0,
    epistasis_size: Annotated[
        float, Option(min=-10, max=10, help="Log odds, or trait units, of such a pair's edge.")
    ] = 2.5,
) -> None:
    """Simulate a study: genotypes, phenotypes, the truth and a study.yaml that runs."""
    from lmlpipe.simulation.design import Design
    from lmlpipe.simulation.study import write_study

    given = {"samples": samples, "snps": snps, "groups": groups, "graphs": graphs}
    sizes: dict[str, Any] = USUAL.get(kind, {}) | {k: n for k, n in given.items() if n is not None}
    design = Design(
        kind=kind,
        **sizes,
        seed=seed,
        levels=levels,
        case_share=case_share,
        covariates=covariates,
        block_size=block_size,
        missing=missing,
        min_maf=min_maf,
        effects=effects,
        effect_size=effect_size,
        fst=fst,
        admixed=admixed,
        ancestry_effect=ancestry_effect,
        sibship=sibship,
        sibling_share=sibling_share,
        heritability=heritability,
        skew=skew,
        epistasis=epistasis,
        epistasis_size=epistasis_size,
    )
    with staged_folder(out) as folder:
        write_study(design, folder)
    study = shlex.quote(str(out / "study.yaml"))
    typer.echo(
        f"Wrote {design.samples:,} samples by {design.snps:,} SNPs. Next:\n\n"
        f"    lmlpipe run {study} --cores 2"
    )
