"""Exact likelihood-ratio tests of a categorical phenotype, adjusted for covariates."""

import numpy as np
from numpy.typing import NDArray

from lmlpipe.association import models
from lmlpipe.association.calls import Calls
from lmlpipe.association.models import Method, Note
from lmlpipe.association.null_model import NullModel
from lmlpipe.association.small_samples import bartlett_factors, overfit
from lmlpipe.errors import InputError
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.genotypes.packing import unpack
from lmlpipe.stats.arrays import Counts, Flags, Floats, Records
from lmlpipe.stats.logit import Fit, Logit, NotConvergedError, Point, firth_test
from lmlpipe.stats.strata import Strata, StratifiedLogit
from lmlpipe.stats.sweep import COLLINEAR, eliminate, sweep
from lmlpipe.stats.tails import chi_squared_tail

# Mutant alleles for each of PLINK's codes, where the wild allele is allele 2 and allele 1.
MUTANT_ALLELES = np.array([[2, -1, 1, 0], [0, -1, 1, 2]], dtype=np.int8)


class LogitTest:
    """Fits each SNP's null model and five genetic models on the samples that have a call."""

    def __init__(self, genotypes: Genotypes, null: NullModel) -> None:
        self.genotypes, self.basis, self.outcomes = genotypes, null.basis, null.outcomes
        self.levels, basis = null.phenotype.astype(np.int64), null.basis
        self.snp_bytes = 8 * genotypes.words
        self.null = Logit(basis, self.levels, self.outcomes)
        try:
            fit = self.null.fit(self.null.at(np.zeros((self.outcomes, len(basis)))))
        except NotConvergedError:
            fit = None
        if fit is None or fit.log_likelihood > -0.5:
            raise InputError("The covariates alone separate the phenotype's levels.")
        self.null_point = self.null.at(fit.coefficients)
        self.strata = Strata.of(basis, null.strata)
        self._start = fit.coefficients
        if self.strata:
            self._start = self.strata.coefficients(self.null.predictors(fit.coefficients))
        self._overfit = overfit(self.null, self.null_point) if null.calibrated else None

    def divisors(self, tables: Counts) -> Floats:
        """(k, 6) by how much the statistics of SNPs with these tables are too large."""
        if self._overfit is None:
            return np.ones((len(tables), len(models.MODELS) + 1))
        return bartlett_factors(tables, self._overfit)

    def __call__(self, calls: Calls) -> Records:
        results = models.empty_results(len(calls), self.outcomes)
        for index, divisors in enumerate(self.divisors(calls.tables)):
            one = slice(index, index + 1)
            codes = unpack(calls.packed[one].view(np.uint8))[0, self.genotypes.columns]
            genotypes = MUTANT_ALLELES[int(calls.snps["wild_is_allele1"][index])][codes]
            try:
                self._test(genotypes, divisors, results[one])
            except (NotConvergedError, np.linalg.LinAlgError):
                models.add_note(results[one], Note.NOT_CONVERGED)
        return results

    def _test(self, genotypes: NDArray[np.int8], divisors: Floats, result: Records) -> None:
        called = genotypes >= 0
        genotypes, covariates = genotypes[called], len(self.basis)
        present = np.flatnonzero(np.bincount(self.levels[called]))
        levels, outcomes = np.searchsorted(present, self.levels[called]), len(present) - 1
        start = np.vstack([np.zeros(covariates), self._start])[present]
        null_model = (
            StratifiedLogit(self.strata.among(called), levels, outcomes)
            if self.strata
            else Logit(self.basis.compress(called, axis=1), levels, outcomes)
        )
        null = null_model.fit(null_model.at(start[1:] - start[0]))

        counts = np.bincount(genotypes, minlength=3)
        models.add_note(result, Note.TWO_GENOTYPES, not counts.all())
        allowed = models.genotype_df(counts[None])[0] * outcomes
        statistics, df = np.zeros(len(allowed)), np.zeros_like(allowed)
        effects, variances = np.full((2, len(models.EFFECTS), self.outcomes), np.nan)
        by_firth, penalised = np.zeros(len(allowed), dtype=bool), np.full(len(divisors), np.inf)
        for model in np.flatnonzero(allowed):
            rows = np.arange(len(models.EFFECTS))[models.EFFECTS_OF[model]]
            coded = models.CODING.T[rows].take(genotypes, axis=1)
            rows, coded = rows[coded.any(axis=1)], coded[coded.any(axis=1)]
            fit, used = _extend(null, null_model.extended(coded))
            statistics[model] = 2 * (fit.log_likelihood - null.log_likelihood)
            df[model] = used.sum()
            effect, variance = fit.coefficients[:, covariates:].T, fit.variances[:, covariates:].T
            if np.isnan(variance[used]).any():
                models.add_note(result, Note.SEPARATION)
                if self.outcomes > 1:
                    continue
                by_firth[model], kept = True, used[:, 0]
                basis = self.basis.compress(called, axis=1)
                full_rank = np.vstack([basis[_independent(basis)], coded[kept]])
                firth = firth_test(full_rank, levels, df[model])
                penalised[model], effect[kept, 0], variance[kept, 0] = firth
                if df[model] == 2:
                    full_rank[-2] = genotypes
                    penalised[-1] = firth_test(full_rank, levels, 1)[0]
            # An effect keeps its meaning only beside all the others, and against the controls.
            if used.all() and present[0] == 0:
                places = np.ix_(rows, present[1:] - 1)
                effects[places], variances[places] = effect, variance
        # The penalty rewards a lone case among samples of low risk; never let it gain.
        statistics = np.minimum(models.with_dominance(statistics[None]), penalised) / divisors
        tails = chi_squared_tail(statistics, models.with_dominance(df[None]))
        models.set_tests(result, tails, Method.LIKELIHOOD_RATIO)
        result["method"][0, by_firth] = Method.FIRTH
        models.set_effects(result, effects[None], np.sqrt(variances)[None])
        models.add_note(result, Note.COLLINEAR, bool((df < allowed).any()))


def _extend(null: Fit, model: Logit) -> tuple[Fit, Flags]:
    """Fit a model that adds predictors, and say which (added, outcomes) are not collinear."""
    outcomes, covariates = null.coefficients.shape
    start = np.zeros((outcomes, model.columns))
    start[:, :covariates] = null.point.coefficients
    point = Point(start, null.point.probabilities, null.point.log_likelihoods)
    equations = model.equations(point)
    used = eliminate(equations.copy(), start.size, COLLINEAR * model.design.shape[1])
    return model.fit(point, equations), used.reshape(-1, outcomes)[covariates:]


def _independent(basis: Floats) -> Flags:
    return np.asarray(sweep((basis @ basis.T)[None], 0, len(basis), COLLINEAR * basis.shape[1])[0])
