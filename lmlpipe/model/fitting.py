"""Fit a trait's null model. The genotypes alone choose its covariates."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmlpipe import limits
from lmlpipe.errors import InputError
from lmlpipe.io.arrow import to_numpy
from lmlpipe.model.covariates import covariate_basis, determined, has_room, indicators, is_ancestry
from lmlpipe.model.description import SETS, Adjustment, Description, Reason
from lmlpipe.model.families.family import Family, StratifiedFamily
from lmlpipe.model.families.gaussian import Gaussian, looks_normal
from lmlpipe.model.fit import Fit
from lmlpipe.model.null import ON_X, NullModel, Plan, family_of
from lmlpipe.model.polygenic_term import PolygenicTerm, shown
from lmlpipe.model.ranks import ranked
from lmlpipe.model.variances import fitted_variances, unevenness, variances_differ
from lmlpipe.qc.analysis import Analysis
from lmlpipe.stats.arrays import Floats, Integers
from lmlpipe.stats.basis import extend_basis, intercept, residuals
from lmlpipe.structure import left_out
from lmlpipe.structure.clusters import MOST_CLUSTERS, ancestry_points, clusters_of
from lmlpipe.structure.marker_matrix import MarkerMatrix
from lmlpipe.structure.parts import WHOLE, parts_of, second_half
from lmlpipe.structure.relationship import LEAST_FREQUENCY
from lmlpipe.structure.survey import chromosomes_of, evenly, locate

IMPUTATION_PROBES = 200
SAMPLES_A_VARIANCE_TERM, FEWEST_VARIANCE_TERMS = 100, 4


def fit_null_model(
    analysis: Analysis, adjust: str = "auto", transform: str = "auto", threads: int = 1
) -> NullModel:
    """The settings are `structure.adjust` and `phenotype.transform`."""
    fitter, structure = _Fitter(analysis, transform, threads), analysis.structure
    said, possible = fitter.said, structure.checked or len(structure.relatives)
    if is_ancestry(analysis.trait, structure):
        if adjust not in ("auto", "none"):
            raise InputError(
                f"structure.adjust is {adjust}, but the principal components determine the "
                "phenotype, so there would be nothing left to test. Leave the setting at auto."
            )
        said.reason = Reason.TRAIT_IS_ANCESTRY
    elif adjust != "auto":
        said.reason = Reason.REQUESTED
        if (adjust == "pcs" and not structure.checked) or (adjust == "mixed" and not possible):
            raise InputError(
                f"structure.adjust is {adjust}, but the study has too few SNPs or samples to tell "
                "ancestry or kinship. Leave the setting at auto."
            )
    whole_model = adjust in ("auto", "mixed") and said.reason is not Reason.TRAIT_IS_ANCESTRY
    if adjust != "none":
        fitter.add_groups()
    fitter.allow_for_sets()
    if adjust == "pcs":
        fitter.add_components({WHOLE: structure.pcs.T}, structure.pcs.shape[1])
    if whole_model and structure.checked:
        fitter.add_marker_covariates()
    fitter.add_sex()
    fitter.choose_scale(whole_model)
    if said.strata_are == SETS or (whole_model and said.calibrated):
        fitter.stratify()
    if whole_model and possible:
        fitter.polygenic.add(fitter.keys, adjust == "mixed" or fitter.too_many)
    fitter.check_imputation()
    return fitter.finished()


class _Fitter:
    def __init__(self, analysis: Analysis, transform: str, threads: int) -> None:
        self.genotypes, self.structure = analysis.genotypes, analysis.structure
        self.trait, self.family = analysis.trait, family_of(analysis.trait)
        self.transform, self.threads = transform, threads
        basis, notes = covariate_basis(self.trait)
        # The indicators of the groups, or of the covariate with the most levels: matched sets, say.
        each = [indicators(it) for it in self.trait.covariates if it.levels]
        self.sets = max([basis[:0], *each], key=len)
        if len(basis) > 1 and determined(self._conditional_on(self.sets) or self.family, basis):
            raise InputError(
                "phenotype.covariates: the covariates determine the phenotype, or separate its "
                "levels, so there is nothing left to test. Leave out the one that repeats it."
            )
        self.said = Description(len(self.genotypes), transform != "none", notes=notes)
        self.arrays: dict[str, NDArray[Any]] = {"basis": basis}
        self.null = NullModel(self.genotypes, self.trait, Plan(self.said), self.arrays)
        self.keys, self.groups, self.too_many = [WHOLE], basis[:0], False
        self.polygenic = PolygenicTerm(self.null, self.arrays, self.structure, threads)

    def _can_add(self, rows: Floats, sets: Floats | None = None) -> bool:
        basis = extend_basis(self.null.basis, rows)
        if not has_room(len(basis), self.family.outcomes, basis.shape[1]):
            return False
        family = None if sets is None else self._conditional_on(sets)
        return not determined(family or self.family, basis)

    def add_groups(self) -> None:
        groups = self.trait.groups
        if groups is None or groups.name == self.trait.name or not len(rows := indicators(groups)):
            return
        if self._can_add(rows, sets := max(self.sets, rows, key=len)):
            self.arrays["basis"], self.groups = extend_basis(self.null.basis, rows), rows
            self.said.groups_adjusted, self.sets = True, sets
            return
        room = has_room(len(self.null.basis) + len(rows), self.family.outcomes, rows.shape[1])
        why = "they determine the phenotype" if room else "they are too many"
        self.said.notes.append(f"The tests are not adjusted for the groups, because {why}.")

    def _conditional_on(self, sets: Floats) -> Family | None:
        """The family that is conditional on these sets, if it has one and they are small."""
        family = family_of(self.trait)
        if not (isinstance(family, StratifiedFamily) and family.conditional):
            return None
        family = replace(family, strata=_labels(sets))
        return family if self._overfit(family, sets) > 1 else None

    def _overfit(self, family: Family, sets: Floats) -> float:
        design = extend_basis(intercept(sets.shape[1]), sets)
        return Fit.of(family, design, self.transform != "none").overfit

    def allow_for_sets(self) -> None:
        said = self.said
        if family := self._conditional_on(self.sets):
            self.family, said.strata, said.strata_are = family, len(self.sets) + 1, SETS
        elif self.family.conditional:
            return
        said.stratum_bias = self._overfit(self.family, self.sets)
        said.effect_bias = said.stratum_bias ** self.family.bias_power(_labels(self.sets))

    def add_components(self, found: dict[int, Any], wanted: int) -> None:
        """As many of the leading ones as leave something to test."""
        count = len(found[WHOLE])
        while count and not self._can_add(found[WHOLE][:count].astype(float)):
            count = count * 3 // 4
        self.arrays |= {f"covariates{key}": rows[:count] for key, rows in found.items()}
        self.said.components, self.too_many = count, count < wanted
        if self.too_many:
            self.said.notes.append(
                f"Only {count} of {wanted} principal components could be adjusted for: more would "
                "be too many for the samples, or leave nothing to test."
            )

    def add_marker_covariates(self) -> None:
        surveyed, genotypes = self.structure, self.genotypes
        matrix = MarkerMatrix.read(genotypes, surveyed.markers, self.threads)
        # A marker that is rare among one trait's samples must not outweigh the others.
        common = np.abs(matrix.frequencies - 0.5) <= 0.5 - LEAST_FREQUENCY
        if (common & surveyed.pruned).sum() < limits.FEWEST_TO_JUDGE:
            return
        matrix = matrix if common.all() else matrix.take(common)
        markers, pruned = surveyed.markers[common], surveyed.pruned[common]
        names, codes = chromosomes_of(genotypes, markers)
        places = to_numpy(genotypes.variants["position"])[markers]
        parts, keys, cuts = parts_of(matrix, codes, places)
        self.null.plan.parts = dict(zip(names, keys.tolist(), strict=True))
        self.null.plan.cuts, term = cuts.tolist(), self.polygenic
        term.markers, term.parts, term.matrix = markers, parts, matrix
        self.keys += np.setdiff1d(keys, WHOLE).tolist()
        self.said.left_out = not len(cuts) and WHOLE not in keys
        if term.related or self.structure.ancestry_pcs:
            most = self.family.informative / limits.SAMPLES_A_TERM / self.family.outcomes
            given = matrix.take(pruned), parts[pruned], self.keys, max(1, int(most))
            self.add_components(*left_out.components(*given, self.structure.relatives))
        second = second_half(parts)
        halves = left_out.heterozygosity(matrix, [~second, second])
        ancestry = extend_basis(self.null.basis[:1], self.null.covariates(WHOLE))
        one, other = (residuals(half, ancestry) for half in halves)
        z = float(one @ other) / max(float(np.linalg.norm(one) * other.std()), 1e-9)
        if z > 0 and shown(z * z) and self._can_add(np.vstack([ancestry, halves.sum(axis=0)])):
            self.said.heterozygosity = True
            excess = left_out.heterozygosity(matrix, [parts != key for key in self.keys])
            for key, own_excess in zip(self.keys, excess, strict=True):
                self._append(key, self.null.covariates(key), own_excess)

    def _append(self, key: int, rows: Floats, more: NDArray[Any]) -> None:
        self.arrays[f"covariates{key}"] = np.vstack([rows, more], dtype=np.float32)

    def add_sex(self) -> None:
        if to_numpy(self.genotypes.variants["females_only"]).any():
            self.keys.append(ON_X)
            # The direction of a cross decides which homozygote a female can be.
            turned, females = self.genotypes.reversed_cross, self.genotypes.females
            direction = [] if turned is None else [turned & females]
            sexes = np.array([*direction, self.genotypes.males])
            self._append(ON_X, self.null.covariates(WHOLE), sexes)

    def choose_scale(self, may_differ: bool) -> None:
        """Ranks, unless the residuals are normal once any unequal variances are allowed for."""
        if not isinstance(self.family, Gaussian):
            return
        if self.transform != "rank":
            self._weigh(may_differ)
        if self.transform != "none" and not (
            self.transform == "auto" and looks_normal(self.null.unrelated(WHOLE).studentised)
        ):
            scores, of_residuals = ranked(self.family.values, self.null.basis)
            if not determined(Gaussian(scores), self.null.basis):
                self.arrays["scores"] = scores
                self.said.ranked, self.said.ranked_residuals = True, of_residuals
            self._weigh(may_differ)
        own = [self.arrays.get(f"variances{key}") for key in (WHOLE, ON_X)]
        if any(it is not None and unevenness(it) > limits.UNEVEN_WEIGHTS for it in own):
            self._standardise()

    def _standardise(self) -> None:
        """Weights would let a group that hardly varies, such as a placebo arm, hide effects."""
        variances = self.arrays.get(f"variances{ON_X if ON_X in self.keys else WHOLE}")
        for name in [it for it in self.arrays if it.startswith("variances")]:
            del self.arrays[name]
        self.said.unequal_variances = False
        if self.transform == "none" or variances is None:
            return
        # Unweighted or ranked, residuals would hold a magnified copy of the components' fit.
        family = Gaussian(self.null.family.values, variances=variances)
        for key in self.keys:
            own = np.vstack([self.null.covariates(key), self.null.covariates(ON_X)[-1:]])
            left = Fit.of(family, extend_basis(self.null.basis, own)).outcomes[0].residuals[0]
            self.arrays[f"standardised{key}"] = left / left.std()
        self.said.standardised = True

    def _weigh(self, may_differ: bool) -> None:
        most = max(FEWEST_VARIANCE_TERMS, len(self.genotypes) // SAMPLES_A_VARIANCE_TERM)
        differ = self.said.unequal_variances = False
        for key in self.keys if may_differ else ():
            self.arrays.pop(f"variances{key}", None)
            if key not in (WHOLE, ON_X) and not differ:
                continue
            own = self.null.covariates(key)
            squares = self.null.unrelated(key).studentised ** 2
            squares /= max(squares.mean(), 1e-300)
            predictors = np.vstack([self.groups, own[: min(most, self.said.components)]])
            if key == WHOLE:
                differ = self.said.unequal_variances = variances_differ(squares, predictors)
            predictors = predictors[: len(predictors) * differ]
            # Males are homozygous on X, so their calls vary twice as much as females'.
            if key == ON_X and self.said.calibrated and variances_differ(squares, own[-1:]):
                predictors = np.vstack([predictors, own[-1]])
            if len(predictors):
                self.arrays[f"variances{key}"] = fitted_variances(squares, predictors)

    def stratify(self) -> None:
        """One baseline hazard or set of thresholds would misjudge the variance of a minority's
        scores, and so the SNPs that only it carries. On X the same goes for the sexes."""
        if not isinstance(self.family, StratifiedFamily):
            return
        if self.said.strata_are == SETS:
            self.arrays |= {f"strata{key}": self.family.labels for key in self.keys}
            return
        least = limits.SAMPLES_A_TERM * len(self.trait.levels)
        strata = _strata_of(self.groups, least)
        for key in self.keys:
            if self.said.components:
                components = self.null.covariates(key)[: self.said.components].T
                points = ancestry_points(components, self.structure.eigenvalues)
                strata = clusters_of(points, int(self.family.informative // least), limits.DISTINCT)
            if key == WHOLE:
                self.said.strata = len(np.unique(strata))
                self.said.strata_are = "clusters of ancestry" if self.said.components else "groups"
            own = 2 * strata + self.genotypes.males if key == ON_X else strata
            self.arrays[f"strata{key}"] = own
            self.said.sexes_apart |= key == ON_X and len(np.unique(self.genotypes.males)) > 1

    def check_imputation(self) -> None:
        """Doubt shrinks dosages towards 1, so samples that are imputed worse seem heterozygous."""
        genotypes, variants = self.genotypes, self.genotypes.variants
        if not (dosed := genotypes.has_dosages(variants)).any():
            return
        own = (fit := self.null.unrelated(WHOLE)).residuals
        self.arrays["residuals"] = (own / own.std(axis=1, keepdims=True).clip(1e-300)).astype("f")
        usable = to_numpy(variants["excluded"].is_null()) & ~to_numpy(variants["females_only"])
        if len(rows := np.flatnonzero(usable & dosed)) < limits.FEWEST_TO_JUDGE:
            return
        snps = locate(genotypes, evenly(rows, IMPUTATION_PROBES))
        each = (genotypes.probabilities(snps[at : at + 1])[0] for at in range(len(snps)))
        doubts = (np.array([[one + 4 * two - (one + 2 * two) ** 2]]) for one, two in each)
        scores, information = fit.products(doubts).standardised()
        z = scores[..., 0] / np.sqrt(np.maximum(information[..., 0, 0], 1e-12))
        self.said.counts_only = bool(np.abs(np.median(z, axis=0)).max() > limits.UNEVEN_IMPUTATION)

    def finished(self) -> NullModel:
        said, mixed = self.said, self.said.adjustment is Adjustment.MIXED
        if said.components and not mixed:
            said.adjustment = Adjustment.PCS
        if said.reason is Reason.UNCHECKED:
            reasons = {
                Reason.INBRED: mixed and self.structure.inbred,
                Reason.RELATIVES: mixed and self.polygenic.related,
                Reason.ANCESTRY: said.components or self.too_many,
                Reason.POLYGENIC: mixed,
                Reason.NO_STRUCTURE: self.structure.checked,
            }
            said.reason = next((why for why, holds in reasons.items() if holds), said.reason)
        if not (said.components or said.heterozygosity or mixed):
            self.null.plan.parts, self.null.plan.cuts = {}, []
        elif self.null.plan.cuts:
            said.notes.append(
                "Most SNPs lie on one chromosome or have no map, so ancestry and kinship come from "
                "all but the tested eighth of them. Both are rough, and long LD can cost a hit "
                "power. If you can, give the whole mapped genome, and narrow it with qc.regions."
            )
        return replace(self.null)


def _labels(rows: Floats) -> Integers:
    """The levels of which these are the `indicators`."""
    return np.arange(1, len(rows) + 1) @ rows.astype(np.int64)


def _strata_of(rows: Floats, least: int) -> Integers:
    """Groups of fewer than the `least` samples share a stratum, and keep their own terms."""
    sizes = np.bincount(groups := _labels(rows))
    ranks = np.argsort(np.argsort(-sizes, kind="stable"))
    return np.asarray(ranks[groups].clip(max=min((sizes >= least).sum(), MOST_CLUSTERS)))
