"""Choose what a trait's tests are adjusted for, and fit the null model."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from lmlpipe.association.covariates import covariate_basis, finest_categories, has_room, indicators
from lmlpipe.association.null_model import Adjustment, NullModel, Reason
from lmlpipe.association.records import locations_of
from lmlpipe.errors import InputError
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.io.arrow import to_arrow
from lmlpipe.qc.analysis import Analysis
from lmlpipe.samples.trait import Trait
from lmlpipe.stats.arrays import Floats, Integers
from lmlpipe.stats.basis import INDEPENDENT, extend_basis, intercept, residuals
from lmlpipe.stats.logit import Logit, NotConvergedError
from lmlpipe.stats.tails import chi_squared_tail
from lmlpipe.structure.mixed import Whitening
from lmlpipe.structure.mixed_blocks import family_labels
from lmlpipe.structure.mixed_kinship import NO_FOLD, Kinship
from lmlpipe.structure.mixed_layout import (
    MOST_IN_ONE_BLOCK,
    block_labels,
    has_families,
    has_fine_structure,
    pair_kinships,
)
from lmlpipe.structure.result import Structure

# The trait is ancestry if the components leave less than this share of its deviance or variance.
ANCESTRY_LEAVES = {"categorical": 0.05, "quantitative": 0.01}
# So is one whose many levels hold all but this share of the first component, since the components
# cannot tell neighbouring populations apart.
WITHIN_LEVELS = 0.1
MARKERS_FOR_FAMILIES = 10_000
# With fewer, components all but separate the levels of a categorical trait.
SAMPLES_A_COEFFICIENT = 8
# Beside a kinship matrix of everyone, components must show an effect with this -log10 p.
OWN_COMPONENTS, TELLING_COMPONENTS = 20, 4
# A ratio that implies a heritability of 0.9 suggests that each family shares an environment.
BEYOND_KINSHIP = 9
LARGE_FAMILY, MOST_FAMILIES = 8, 150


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
        strata=finest_categories(trait),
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
    if has_families(structure):
        return mixed, Reason.RELATIVES
    if has_fine_structure(structure) and null.levels <= 2:
        return mixed, Reason.FINE_STRUCTURE
    if structure.ancestry_pcs:
        return Adjustment.PCS, Reason.ANCESTRY
    return Adjustment.NONE, Reason.NO_STRUCTURE if structure.checked else Reason.UNCHECKED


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
    """Among unrelated samples: in a few families, any trait that runs in them would seem so."""
    values = null.phenotype[null.unrelated]
    if not 0 < components.shape[1] < len(values) / 4 or len(np.unique(values)) < max(
        null.levels, 2
    ):
        return False
    if null.levels > 2 and _spread_within(values, components[null.unrelated, 0]) < WITHIN_LEVELS:
        return True
    alone = replace(null, basis=intercept(len(components)), tested=null.unrelated)
    total, left = _unexplained(alone), _unexplained(alone.given(components.T))
    # A handful of cases can be set apart by chance.
    sure = not null.levels or chi_squared_tail(total, components.shape[1] * null.outcomes) > 4
    return bool(
        sure and left < ANCESTRY_LEAVES["categorical" if null.levels else "quantitative"] * total
    )


def _spread_within(levels: Floats, component: Floats) -> float:
    """The component's variance within the levels, as a share of its whole variance."""
    codes = levels.astype(np.int64)
    means = np.bincount(codes, component) / np.bincount(codes)
    within = np.square(component - means[codes]).sum() / max(len(codes) - len(means), 1)
    return float(within / component.var(ddof=1))


def _can_test(null: NullModel) -> bool:
    return has_room(len(null.basis), null.outcomes, int(null.tested.sum())) and not _determined(
        null
    )


def _noted(null: NullModel, note: str) -> NullModel:
    return replace(null, notes=(*null.notes, note))


def _among_unrelated(null: NullModel, structure: Structure) -> NullModel:
    if not has_families(structure):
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
    wanted = most = components.shape[1]
    if null.levels:
        most = min(most, max(1, null.tested.sum() // (SAMPLES_A_COEFFICIENT * null.outcomes)))
    for count in range(most, 0, -1):
        if _can_test(adjusted := null.given(components.T[:count])):
            null = replace(adjusted, components=count)
            break
    if null.components < wanted:
        return _noted(
            null,
            f"Only {null.components} of {wanted} principal components could be adjusted for: more "
            "would be too many for the samples, or leave nothing to test.",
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
    related = structure.inbred or has_families(structure)
    labels, complete = block_labels(structure)
    # A kinship matrix of all the relatives holds their ancestry too.
    by_kinship = related and len(structure.markers) > 0 and not labels.any()
    null = _transformed(
        null if by_kinship else _with_components(null, structure.ancestry), transform
    )
    kinship = _kinship(genotypes, structure, labels)
    null = replace(null, kinship=kinship, ratio=1.0)
    if by_kinship:
        null = _with_own_components(null, genotypes, kinship)
    fit = null.fit_without(genotypes, NO_FOLD)
    if not null.levels and fit.ratio > BEYOND_KINSHIP:
        null = _with_families(null, genotypes, structure, transform)
        fit = null.fit_without(genotypes, NO_FOLD)
    null = replace(null, ratio=fit.ratio, log_odds=fit.predictor if null.levels else None)
    if complete or not len(structure.markers):
        return null
    inflation = max(1.0, kinship.mean_statistic(fit, genotypes.calls))
    return _noted(
        replace(null, inflation=inflation),
        f"With more than {MOST_IN_ONE_BLOCK:,} samples that are this closely related, the mixed "
        "model holds only the closest relatives, and the statistics are divided by "
        f"{inflation:.2f}, their mean at the markers. That loses power for a polygenic trait.",
    )


def _with_families(
    null: NullModel, genotypes: Genotypes, structure: Structure, transform: str
) -> NullModel:
    """With a mean for each large family, if those differ by more than kinship can explain."""
    relatives = structure.relatives
    pairs = relatives.a, relatives.b, pair_kinships(structure)
    labels = family_labels(len(genotypes), *pairs, len(genotypes))
    large = np.flatnonzero(np.bincount(labels) >= LARGE_FAMILY)
    if not 0 < len(large) <= MOST_FAMILIES:
        return null
    full = null.given((labels == large[:, None]).astype(float))
    if not (added := len(full.basis) - len(null.basis)) or not _can_test(full):
        return null
    if (
        _last_terms_tails(full, full.fit_without(genotypes, NO_FOLD), added)[-1]
        <= TELLING_COMPONENTS
    ):
        return null
    return _noted(
        _transformed(replace(full, phenotype=full.measured, ranked=False), transform),
        f"The trait differs between families by more than kinship explains, so each of the "
        f"{len(large)} families of {LARGE_FAMILY} or more has a mean of its own.",
    )


def _last_terms_tails(null: NullModel, fit: Whitening, count: int) -> Floats:
    """-log10 p of the first 1, 2, ... of the basis's last `count` rows, under the mixed model."""
    working = null.phenotype
    if null.levels:
        working = fit.predictor + (working - 1 / (1 + np.exp(-fit.predictor))) / fit.weights
    effects = np.linalg.qr(fit(np.vstack([null.basis, working]).T)).R[-count - 1 : -1, -1]
    return chi_squared_tail(np.cumsum(effects**2) / fit.scale, np.arange(1, count + 1))


def _kinship(genotypes: Genotypes, structure: Structure, labels: Integers) -> Kinship:
    markers, relatives, basis = structure.markers, structure.relatives, intercept(len(labels))
    step = max(1, -(-len(markers) // MARKERS_FOR_FAMILIES)) if labels.any() else 1
    snps = locations_of(genotypes.variants.take(to_arrow(markers.rows[::step])))
    if not len(markers):
        return Kinship.of_pedigree(relatives.a, relatives.b, pair_kinships(structure), labels, snps)
    if labels.any():
        basis = extend_basis(basis, structure.ancestry.T)
    return Kinship.of_markers(genotypes.calls, snps, markers.chromosomes[::step], labels, basis)


def _with_own_components(null: NullModel, genotypes: Genotypes, kinship: Kinship) -> NullModel:
    """With the kinship's leading eigenvectors, if the trait follows them more than it should.

    That is so where a few large families or populations each have their own environment.
    """
    own = kinship.total.leading_vectors(min(OWN_COMPONENTS, len(genotypes) // 10 + 1))
    full = _with_components(null, own)
    if not (added := len(full.basis) - len(null.basis)):
        return null
    fit = full.fit_without(genotypes, NO_FOLD)
    tails = _last_terms_tails(full, fit, added)
    count = int(tails.argmax()) + 1 if tails.max() > TELLING_COMPONENTS else 0
    return _with_components(replace(null, ratio=fit.ratio), own[:, :count])
