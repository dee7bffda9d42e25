"""Choose what a trait's tests are adjusted for, and fit the null model."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from lmlpipe.association.covariates import covariate_basis, has_room, indicators
from lmlpipe.association.null_model import Adjustment, NullModel, Reason
from lmlpipe.association.records import locations_of
from lmlpipe.errors import InputError
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.io.arrow import to_arrow
from lmlpipe.samples.analysis import Analysis
from lmlpipe.samples.trait import Trait
from lmlpipe.stats.arrays import Floats, Integers
from lmlpipe.stats.basis import INDEPENDENT, extend_basis, intercept, residuals
from lmlpipe.stats.logit import Logit, NotConvergedError
from lmlpipe.stats.tails import chi_squared_tail
from lmlpipe.structure.mixed import Whitening
from lmlpipe.structure.mixed_blocks import family_labels
from lmlpipe.structure.mixed_kinship import NO_FOLD, Kinship
from lmlpipe.structure.result import Structure

# The trait is ancestry if the components leave less than this share of its deviance or variance.
ANCESTRY_LEAVES = {"categorical": 0.05, "quantitative": 0.01}
# Relatives are modelled if they could inflate the statistics of a fully heritable trait by this.
LEAST_INFLATION = 0.01
# One block holds everyone, if it is needed, up to this many samples. It costs their square a SNP.
MOST_IN_ONE_BLOCK = 8000
LARGEST_FAMILY = 100
MARKERS_FOR_FAMILIES = 10_000
# Beside a kinship matrix of everyone, a component must show an effect with this -log10 p.
TELLING_COMPONENT = 3


def fit_null_model(analysis: Analysis, adjust: str, transform: str) -> NullModel:
    """The settings are `structure.adjust` and `phenotype.transform`."""
    genotypes, trait, structure = analysis.genotypes, analysis.trait, analysis.structure
    basis, notes = covariate_basis(trait)
    groups = indicators(trait.groups) if trait.groups else basis[:0]
    null = replace(
        NullModel.plain(trait.phenotype.values, len(trait.levels), basis),
        ancestry=np.vstack([groups, structure.ancestry.T]),
        unrelated=structure.unrelated,
        calibrated=transform != "none",
        notes=tuple(notes),
    )
    if len(basis) > 1 and _determined(null):
        raise InputError(
            "phenotype.covariates: the covariates determine the phenotype, or separate its levels, "
            "so there is nothing left to test. Leave out the one that repeats it."
        )
    adjustment, reason = _choose(null, structure, adjust)
    null = replace(null, adjustment=adjustment, reason=reason)
    if null.levels > 2 and adjust != "pcs" and adjustment is Adjustment.PCS:
        null = _among_unrelated(null, structure)
    if adjust != "none":
        null = _with_groups(null, trait, groups)
    if adjustment is Adjustment.MIXED:
        return _mixed(null, genotypes, structure, transform)
    if adjustment is Adjustment.PCS:
        null = _with_components(null, structure.pcs if adjust == "pcs" else structure.ancestry)
    return _transformed(null, transform)


def _choose(null: NullModel, structure: Structure, adjust: str) -> tuple[Adjustment, Reason]:
    if _is_ancestry(null, structure.ancestry):
        if adjust in ("auto", "none"):
            return Adjustment.NONE, Reason.TRAIT_IS_ANCESTRY
        raise InputError(
            f"structure.adjust is {adjust}, but the principal components determine the phenotype, "
            "so there would be nothing left to test. Leave the setting at auto."
        )
    mixed = Adjustment.MIXED if null.levels <= 2 else Adjustment.PCS
    if adjust != "auto":
        possible = structure.checked or (adjust == "mixed" and len(structure.relatives))
        if adjust != "none" and not possible:
            raise InputError(
                f"structure.adjust is {adjust}, but the study has too few SNPs or samples to tell "
                "ancestry or kinship. Leave the setting at auto."
            )
        return mixed if adjust == "mixed" else Adjustment(adjust), Reason.REQUESTED
    if structure.inbred:
        return mixed, Reason.INBRED
    if _has_families(structure):
        return mixed, Reason.RELATIVES
    if _has_fine_structure(structure) and null.levels <= 2:
        return mixed, Reason.FINE_STRUCTURE
    if structure.ancestry_pcs:
        return Adjustment.PCS, Reason.ANCESTRY
    return Adjustment.NONE, Reason.NO_STRUCTURE if structure.checked else Reason.UNCHECKED


def _kinships(structure: Structure) -> Floats:
    relatives = structure.relatives
    return np.where(np.isnan(relatives.kinship), relatives.pedigree, relatives.kinship)


def _has_families(structure: Structure) -> bool:
    return bool(8 * np.square(_kinships(structure)).sum() > LEAST_INFLATION * len(structure.pcs))


def _has_fine_structure(structure: Structure) -> bool:
    samples, computed = structure.pcs.shape
    return 5 <= computed == structure.ancestry_pcs and samples <= MOST_IN_ONE_BLOCK


def _unexplained(null: NullModel) -> float:
    """The deviance, or the sum of squares, that the basis leaves among the tested samples."""
    null = null.among_tested()
    if not null.levels:
        return float(
            np.square(residuals(null.phenotype - np.median(null.phenotype), null.basis)).sum()
        )
    model = Logit(null.basis, null.phenotype.astype(np.int64), null.outcomes)
    try:
        return -2 * model.fit(model.at(np.zeros((null.outcomes, len(null.basis))))).log_likelihood
    except NotConvergedError:
        return 0.0


def _determined(null: NullModel) -> bool:
    least = 1 if null.levels else INDEPENDENT**2 * null.phenotype.var() * len(null.phenotype)
    return _unexplained(null) <= least


def _is_ancestry(null: NullModel, components: Floats) -> bool:
    if not components.shape[1]:
        return False
    alone = replace(null, basis=intercept(len(components)))
    total, left = _unexplained(alone), _unexplained(alone.given(components.T))
    # A handful of cases can be set apart by chance.
    sure = not null.levels or chi_squared_tail(total, components.shape[1] * null.outcomes) > 4
    return bool(
        sure and left < ANCESTRY_LEAVES["categorical" if null.levels else "quantitative"] * total
    )


def _can_test(null: NullModel) -> bool:
    return has_room(len(null.basis), null.outcomes, int(null.tested.sum())) and not _determined(
        null
    )


def _noted(null: NullModel, note: str) -> NullModel:
    return replace(null, notes=(*null.notes, note))


def _among_unrelated(null: NullModel, structure: Structure) -> NullModel:
    if not _has_families(structure):
        return null
    fewer = replace(null, tested=null.unrelated)
    if len(np.unique(null.phenotype[null.unrelated])) == null.levels and _can_test(fewer):
        return fewer
    return _noted(
        null,
        "The unrelated samples are too few, or lack a level of the phenotype, so relatives are "
        "tested as if unrelated and the p-values are too small. Make it a two-level phenotype.",
    )


def _with_groups(null: NullModel, trait: Trait, groups: Floats) -> NullModel:
    if not len(groups) or trait.groups is None or trait.groups.name == trait.name:
        return null
    if _can_test(adjusted := null.given(groups)):
        return replace(adjusted, groups_adjusted=True)
    room = has_room(len(adjusted.basis), null.outcomes, int(null.tested.sum()))
    why = "they determine the phenotype" if room else "they are too many"
    return _noted(null, f"The tests are not adjusted for the groups, because {why}.")


def _with_components(null: NullModel, components: Floats) -> NullModel:
    """With as many of the leading components as leave something to test."""
    wanted = components.shape[1]
    for count in range(wanted, 0, -1):
        if _can_test(adjusted := null.given(components.T[:count])):
            null = replace(adjusted, components=count)
            break
    if null.components < wanted:
        return _noted(
            null,
            f"Only {null.components} of {wanted} principal components could be adjusted for: more "
            "would leave nothing to test, or make the model too large.",
        )
    return null


def _transformed(null: NullModel, transform: str) -> NullModel:
    if null.levels or transform == "none":
        return null
    from lmlpipe.association.skew import looks_normal, normal_scores  # Loads scipy.

    if transform == "auto" and looks_normal(residuals(null.measured, null.basis)):
        return null
    ranked = replace(null, phenotype=normal_scores(null.measured), ranked=True)
    return null if _determined(ranked) else ranked


def _mixed(
    null: NullModel, genotypes: Genotypes, structure: Structure, transform: str
) -> NullModel:
    samples, markers, relatives = len(genotypes), structure.markers, structure.relatives
    pairs = relatives.a, relatives.b, _kinships(structure)
    families = family_labels(samples, *pairs, samples)
    largest = np.bincount(families).max()
    in_families = _has_families(structure) and largest <= LARGEST_FAMILY
    in_families &= not structure.inbred and (largest <= samples / 10 or samples > MOST_IN_ONE_BLOCK)
    one_block = len(markers) > 0 and not in_families and samples <= MOST_IN_ONE_BLOCK
    with_components = _with_components(null, structure.ancestry)
    related = structure.inbred or _has_families(structure)
    null = _transformed(null if one_block and related else with_components, transform)

    most = max(LARGEST_FAMILY, MOST_IN_ONE_BLOCK**2 // (2 * samples))
    labels: Integers = families if largest <= most else family_labels(samples, *pairs, most)
    if one_block:
        labels = np.zeros(samples, dtype=np.int64)
    step = 1 if one_block else -(-max(len(markers), 1) // MARKERS_FOR_FAMILIES)
    snps = locations_of(genotypes.variants.take(to_arrow(markers.rows[::step])))
    if len(markers):
        basis = extend_basis(intercept(samples), [] if one_block else structure.ancestry.T)
        kinship = Kinship.of_markers(
            genotypes.calls, snps, markers.chromosomes[::step], labels, basis
        )
    else:
        kinship = Kinship.of_pedigree(*pairs, labels, snps)
    null = replace(null, kinship=kinship, ratio=1.0)
    fit = null.fit_without(genotypes, NO_FOLD)
    if one_block and related and (count := _telling(fit, structure.ancestry)):
        null = _with_components(replace(null, ratio=fit.ratio), structure.ancestry[:, :count])
        fit = null.fit_without(genotypes, NO_FOLD)
    null = replace(null, ratio=fit.ratio, log_odds=fit.predictor if null.levels else None)
    if not one_block and len(markers) and (structure.inbred or largest > most):
        inflation = max(1.0, kinship.mean_statistic(fit, genotypes.calls))
        note = (
            f"More than {MOST_IN_ONE_BLOCK:,} samples are related to each other, so the mixed "
            "model holds only the closest relatives, and the statistics are divided by "
            f"{inflation:.2f}, their mean at the markers. That loses power for a polygenic trait."
        )
        null = _noted(replace(null, inflation=inflation), note)
    return null


def _telling(fit: Whitening, components: Floats) -> int:
    """How many leading components hold all those with more effect than kinship accounts for."""
    projected = fit.project(components)
    information = np.square(projected).sum(axis=0) * fit.scale + 1e-9
    telling = (
        chi_squared_tail((fit.residuals @ projected) ** 2 / information, 1) > TELLING_COMPONENT
    )
    return int(np.flatnonzero(telling).max(initial=-1)) + 1
