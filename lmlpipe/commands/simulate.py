"""`lmlpipe simulate`: a study with a known truth, of any size."""

import shlex
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from lmlpipe.io.staging import staged_folder
from lmlpipe.simulation.kinds import Kind


def command(
    out: Annotated[Path, typer.Argument(metavar="DIR", help="Where the study goes.")],
    kind: Annotated[
        Kind,
        Option(help="PLINK files; VCFs of dosages; an F2 in R/qtl's format; or one spreadsheet."),
    ] = Kind.ARRAY,
    samples: Annotated[int, Option(min=2, max=1_000_000)] = 5000,
    snps: Annotated[int, Option(min=1, max=100_000_000)] = 10_000,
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

    usual_groups, usual_graphs = (1, 0) if kind == Kind.CROSS else (Design.groups, Design.graphs)
    design = Design(
        kind=kind,
        samples=samples,
        snps=snps,
        seed=seed,
        levels=levels,
        case_share=case_share,
        groups=groups or usual_groups,
        covariates=covariates,
        block_size=block_size,
        missing=missing,
        min_maf=min_maf,
        effects=effects,
        graphs=usual_graphs if graphs is None else graphs,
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
        f"Wrote {samples:,} samples by {snps:,} SNPs. Next:\n\n    lmlpipe run {study} --cores 2"
    )
