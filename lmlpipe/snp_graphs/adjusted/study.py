"""What a study's graphs are adjusted for, from its trait, its structure and its genotypes."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmlpipe.compute.parallel import shard_chunks, threaded_map
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.genotypes.pair_counting import read_codes
from lmlpipe.io.arrow import one_array, to_arrow, to_numpy
from lmlpipe.limits import AS_IF_TYPED
from lmlpipe.model.families.gaussian import normal_scores
from lmlpipe.samples.trait import Trait
from lmlpipe.samples.variables import Variable
from lmlpipe.snp_graphs.adjusted.adjustment import Adjustment
from lmlpipe.snp_graphs.adjusted.design import Design, make_design
from lmlpipe.snp_graphs.adjusted.families import families_of
from lmlpipe.snp_graphs.adjusted.phenotype import PhenotypeFit
from lmlpipe.snp_graphs.adjusted.relatives import (
    REFERENCE_SNPS,
    SUBSTANTIAL,
    Inflation,
    Places,
    Reference,
    inflation_from_kinship,
)
from lmlpipe.snp_graphs.adjusted.residuals import Residuals, fit_genotypes
from lmlpipe.stats.arrays import Floats
from lmlpipe.structure.result import Structure

CALLS_AT_ONCE = 2**21
REFERENCE_CALLS = 2**25
# With no map, SNPs are taken to lie this far apart.
ASSUMED_SPACING = 10_000


def pair_adjustment(
    genotypes: Genotypes, trait: Trait, structure: Structure, snps: pa.Table, threads: int = 1
) -> Adjustment:
    """For the pairs of `snps`: the phenotype, groups, covariates, ancestry and relatives."""
    phenotype = [] if trait.absent else [trait.phenotype]
    if phenotype and not trait.levels:
        # Ranks, and a curve in them, since a genotype's odds are not linear in a skewed trait.
        scores = normal_scores(trait.phenotype.values)
        phenotype = [Variable(trait.name, scores), Variable(trait.name, scores**2)]
    others = _others(trait, structure.ancestry)
    design = make_design(len(genotypes), [*others, *phenotype])
    design = replace(
        design, given=tuple(dict.fromkeys([*(it.name for it in phenotype), *design.given]))
    )
    phenotype_rows = len(design.basis) - len(make_design(len(genotypes), others).basis)
    reference = _reference(genotypes, structure, design)
    inflation = reference.inflation()
    familiality = np.zeros(0)
    if inflation is None:
        inflation = inflation_from_kinship(_kinship(structure), len(genotypes))
    elif inflation.additive >= SUBSTANTIAL and len(snps):
        places, measured = _places(genotypes, snps), inflation

        def measure(rows: slice) -> Floats:
            fits = _fit(genotypes, snps[rows], design)
            return reference.familiality(fits, places[rows], measured)

        chunks = shard_chunks(len(snps), max(CALLS_AT_ONCE // len(genotypes), 16))
        familiality = np.concatenate([*threaded_map(measure, chunks, threads)])
    levels = trait.phenotype.values.astype(np.int64) if trait.levels else np.zeros(0, np.int64)
    families = families_of(structure.relatives, len(genotypes))
    excess = reference.excess_heterozygotes
    return Adjustment(design, inflation, familiality, phenotype_rows, levels, families, excess)


def ancestry_adjustment(genotypes: Genotypes, trait: Trait, structure: Structure) -> Adjustment:
    """For the groups, ancestry and relatives alone."""
    design = make_design(len(genotypes), _others(replace(trait, covariates=[]), structure.ancestry))
    reference = _reference(genotypes, structure, design)
    inflation = reference.inflation() or inflation_from_kinship(_kinship(structure), len(genotypes))
    families = families_of(structure.relatives, len(genotypes))
    excess = reference.excess_heterozygotes
    return Adjustment(design, inflation, families=families, excess_heterozygotes=excess)


def phenotype_fit(
    genotypes: Genotypes,
    trait: Trait,
    structure: Structure,
    inflation: Inflation,
    is_ancestry: bool = False,
) -> PhenotypeFit:
    """For a categorical phenotype. One that `is_ancestry` is adjusted for its covariates alone."""
    given = trait.covariates if is_ancestry else _others(trait, structure.ancestry)
    design = make_design(len(genotypes), given)
    related = inflation != Inflation() and not is_ancestry
    reference = _reference(genotypes, structure, design) if related else None
    codes = trait.phenotype.values.astype(np.int64)
    return PhenotypeFit.of(codes, len(trait.levels), design, reference)


def _others(trait: Trait, components: Floats) -> list[Variable]:
    count = components.shape[1]
    name = f"principal components 1 to {count}" if count > 1 else "principal component 1"
    groups = [trait.groups] if trait.groups and trait.groups_name != trait.name else []
    return [*groups, *trait.covariates, *(Variable(name, it) for it in components.T)]


def _reference(genotypes: Genotypes, structure: Structure, design: Design) -> Reference:
    """From the common SNPs that ancestry was found on or, in a small panel, from all of them."""
    rows, variants = structure.markers, genotypes.variants
    if not len(rows):
        usable = to_numpy(variants["excluded"].is_null()) & ~to_numpy(variants["females_only"])
        rows = np.flatnonzero(usable)
    most = int(np.clip(REFERENCE_CALLS // len(genotypes), REFERENCE_SNPS // 4, REFERENCE_SNPS))
    rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), most)).astype(np.int64)]
    snps = variants.take(to_arrow(rows))
    snps = snps.append_column("wild_is_allele1", to_arrow(np.zeros(len(rows), bool)))
    chunks = shard_chunks(len(rows), max(CALLS_AT_ONCE // len(genotypes), 1))
    parts = (_fit(genotypes, snps[chunk], design) for chunk in chunks)
    typed = to_numpy(snps["quality"]) >= AS_IF_TYPED
    return Reference.of(parts, _places(genotypes, snps), design, typed)


def _fit(genotypes: Genotypes, snps: pa.Table, design: Design) -> Residuals:
    return fit_genotypes(read_codes(genotypes, snps), design)


def _places(genotypes: Genotypes, snps: pa.Table) -> Places:
    names = one_array(genotypes.variants["chromosome"]).unique().cast(pa.string())
    chromosomes = to_numpy(pc.index_in(snps["chromosome"].cast(pa.string()), names))
    positions = to_numpy(snps["position"]).astype(np.int64)
    return Places(chromosomes, positions * (1 if genotypes.mapped else ASSUMED_SPACING))


def _kinship(structure: Structure) -> Floats:
    relatives = structure.relatives
    return np.nan_to_num(np.fmax(relatives.kinship, relatives.pedigree)).clip(0)
