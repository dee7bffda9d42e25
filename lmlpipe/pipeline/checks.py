"""Refuse, before the scan, the settings of later stages that are sure to fail."""

import re
from collections.abc import Sequence
from itertools import product

import pyarrow as pa
import pyarrow.compute as pc

from lmlpipe.epistasis.plan import refuse_too_many
from lmlpipe.errors import InputError, examples
from lmlpipe.genotypes.chromosomes import normalise_chromosome
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.io.arrow import text_array
from lmlpipe.io.sheets import name_key
from lmlpipe.pipeline.steps.job import Job
from lmlpipe.samples.lists import read_snp_list
from lmlpipe.settings.selection import Selection
from lmlpipe.settings.traits import BAYESNET_CLAUSES
from lmlpipe.signals.exposures import read_exposures
from lmlpipe.tables import MAX_LEVELS

CLAUSE_SEPARATOR = re.compile(r"->|[~|,]")


def check_later_stages(job: Job) -> None:
    """`job` has the whole config, and the inputs of `Job.analysis`."""
    config, genotypes, trait = job.config, job.analysis.genotypes, job.analysis.trait
    in_sets = {name for names in config.union.sets for name in names} - {trait.name}
    _check_snps("union.sets", sorted(in_sets), genotypes)
    for names in config.haplotypes.sets:
        _check_haplotypes(names, genotypes)
    if config.union.max_distance and not genotypes.mapped:
        raise InputError("union.max_distance needs the SNPs' positions. Give genotypes.map.")
    if config.interactions.pairs == "all":
        refuse_too_many(genotypes.variants["excluded"].null_count)
    if trait.absent:
        if config.haplotypes.sets or config.haplotypes.window:
            raise InputError("haplotypes: the tests need a trait, and phenotype.enabled is false.")
        return

    _check_selection(config.selection, genotypes, trait.outcomes)
    _check_snps("panel.snps", config.panel.snps, genotypes)
    read_exposures(config.interactions.with_, config.phenotype.missing, job.dataset, job.analysis)

    cuts = {name_key(name): points for name, points in config.panel.cuts.items()}
    covariates = [covariate.name for covariate in trait.covariates]
    if config.panel.covariates is not None:
        sheets = job.dataset.sheets.at(job.analysis.rows)
        try:
            covariates = [
                sheets.variable(name, cuts.get(name_key(name)))[0]
                for name in config.panel.covariates
            ]
        except InputError as error:
            raise InputError(f"panel.covariates: {error}") from None
    cuttable = covariates if trait.levels else [trait.name, *covariates]
    if unused := [
        name for name in config.panel.cuts if name_key(name) not in map(name_key, cuttable)
    ]:
        raise InputError(
            f"panel.cuts: {examples(unused)} is neither a quantitative phenotype nor in "
            "panel.covariates."
        )
    if config.bayesnet.enabled:
        _check_network(job, [trait.name, *covariates, *filter(None, [config.phenotype.groups])])


def _check_selection(selection: Selection, genotypes: Genotypes, outcomes: int) -> None:
    if selection.gwas_ssf and outcomes > 1:
        raise InputError(
            "selection.gwas_ssf: the format holds one effect for each SNP, so it needs a "
            "two-level or quantitative phenotype. Turn the setting off."
        )
    if selection.gwas_ssf and not genotypes.mapped:
        raise InputError("selection.gwas_ssf: the format needs positions. Give genotypes.map.")
    variants = genotypes.variants
    if selection.chromosomes:
        known = variants["chromosome"].unique().to_pylist()
        wanted = [normalise_chromosome(name, genotypes.autosomes) for name in selection.chromosomes]
        if not set(wanted) & set(known):
            raise InputError(
                f"selection.chromosomes: the genotypes have no chromosome {examples(wanted)}; they "
                f"have {examples(known, 30)}. Correct the setting, or delete it to select on all."
            )
    if selection.snps:
        listed = read_snp_list(selection.snps)
        if not (_present(listed, variants["snp"]) or _present(listed, variants["repeated_id"])):
            raise InputError(
                f"selection.snps: none of the SNPs in {selection.snps} ({examples(listed)}) is in "
                f"the genotypes, whose SNPs have names such as {_some_snps(genotypes)}."
            )


def _check_snps(setting: str, names: Sequence[str], genotypes: Genotypes) -> None:
    if not names:
        return
    variants = genotypes.variants.select(["snp", "excluded"])
    found = variants.filter(pc.is_in(variants["snp"], text_array(names))).to_pydict()
    reasons = dict(zip(found["snp"], found["excluded"], strict=True))
    if unknown := [name for name in names if name not in reasons]:
        raise InputError(
            f"{setting}: {examples(unknown)} is no SNP of the study, whose names are like "
            f"{_some_snps(genotypes)}."
        )
    for name, reason in reasons.items():
        if reason:
            raise InputError(f"{setting}: {name!r} is left out of the study ({reason}).")


def _check_haplotypes(names: Sequence[str], genotypes: Genotypes) -> None:
    _check_snps("haplotypes.sets", names, genotypes)
    listed = pc.is_in(genotypes.variants["snp"], text_array(names))
    if len(found := genotypes.variants["chromosome"].filter(listed).unique().to_pylist()) > 1:
        raise InputError(
            f"haplotypes.sets: {examples(names)} lie on the chromosomes {examples(found)}, but a "
            "haplotype is of one."
        )


def _check_network(job: Job, columns: Sequence[str]) -> None:
    trait, settings = job.analysis.trait, job.config.bayesnet
    default = trait.covariates if job.config.panel.covariates is None else ()
    levels = {it.name: it.levels for it in (trait.phenotype, *default) if it.levels}
    _check_network_names(job, [it for it in columns if len(levels.get(it, ())) <= MAX_LEVELS])
    for key, clauses in ("query", settings.query), ("evidence", settings.evidence):
        for clause, (name, known) in product(clauses, levels.items()):
            other = "|".join(map(re.escape, known))
            if re.search(rf"(^|[,|(])\s*{re.escape(name)}\s*=(?!\s*({other})\s*($|[,|)]))", clause):
                raise InputError(
                    f"bayesnet.{key}: {clause!r} gives {name} a level that it lacks; it has "
                    f"{examples(known, 12)}."
                )


def _check_network_names(job: Job, columns: Sequence[str]) -> None:
    """Which SNPs enter the panel may rest on the scan, but each name must be a SNP or a column."""
    genotypes, chosen = job.analysis.genotypes, job.config.panel.snps
    for key in BAYESNET_CLAUSES:
        for clause in getattr(job.config.bayesnet, key):
            text = re.sub(r"^\s*P\((.*)\)\s*$", r"\1", clause)
            for name in sorted([*columns, *chosen], key=len, reverse=True):
                if CLAUSE_SEPARATOR.search(name) or "=" in name:
                    text = text.replace(name, "*")
            # A level may hold a comma, as an interval does.
            text = re.sub(r"=\s*[(\[][^|]*?[)\]]", "=", text)
            pieces = [it for it in CLAUSE_SEPARATOR.split(text) if "=" in it or "=" not in text]
            pieces += CLAUSE_SEPARATOR.split(text)[:1]
            names = {piece.partition("=")[0].strip() for piece in pieces} - {"", "*", *columns}
            names = {name for name in names if not re.fullmatch(r"PC\d+", name)}
            snps = set(chosen) or _present(sorted(names), genotypes.variants["snp"])
            if unknown := sorted(names - snps):
                raise InputError(
                    f"bayesnet.{key}: {examples(unknown)} in {clause!r} cannot be a variable of "
                    f"the panel, which holds {examples(columns, 12)} and "
                    f"{examples(chosen) or 'some SNPs'}."
                )


def _present(names: Sequence[str], column: pa.ChunkedArray) -> set[str]:
    return set(column.filter(pc.is_in(column, text_array(names))).to_pylist())


def _some_snps(genotypes: Genotypes) -> str:
    return examples(genotypes.variants["snp"][:3].to_pylist())
