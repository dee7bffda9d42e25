"""Score tests, each with a proven upper bound on what an exact fit could give.

Let p be the null model's probabilities, and q any others that match the data's sufficient
statistics. By duality, twice the divergence of q from p bounds the likelihood-ratio statistic.
One Newton step of the codominant model gives such a q, unless it takes a probability below zero.
If the step takes at most the share u from any probability, the bound is the step's score statistic
times 1 + u/3 + 2u²/3. The other four models lie within the codominant one, so it bounds them too.
"""

import numpy as np

from lmlpipe.association import models
from lmlpipe.association.absorbing import Absorber
from lmlpipe.association.adjusted import LogitTest
from lmlpipe.association.calls import Calls
from lmlpipe.association.fits import fit_models
from lmlpipe.association.models import Method
from lmlpipe.association.moments import Moments
from lmlpipe.association.small_samples import likelihood_shares
from lmlpipe.association.thresholds import ALWAYS_REFITTED
from lmlpipe.stats.arrays import Counts, Flags, Floats, Records, Words
from lmlpipe.stats.sweep import eliminate, sweep
from lmlpipe.stats.tails import chi_squared_tail

# One Newton step is a poor estimate of a log odds ratio beyond this.
LARGEST_ONE_STEP_EFFECT = 1.0
# A score test's tail is not to be trusted below this p-value.
LEAST_KEPT_P = 2e-4
# A score statistic is corrected only where the likelihood ratio falls below this share of it.
TELLING_SHARE = 0.9


class ScreenedTest:
    """Score tests for all SNPs, and exact fits for those that could reach `ALWAYS_REFITTED`."""

    def __init__(self, exact: LogitTest) -> None:
        self.exact = exact
        chances = exact.null_point.probabilities
        losses = -2 * exact.null_point.log_likelihoods
        residuals = exact.null.observed - chances
        basis, self.absorb = exact.basis, None
        if (strata := exact.strata) and exact.outcomes == 1:
            basis, weights = strata.pooled, chances[0] * (1 - chances[0])
            self.absorb = Absorber(exact.genotypes, strata.codes, basis, residuals[0], weights)
            products = [strata.sums(exact.basis) / strata.scales, exact.basis @ basis.T]
            self._to_basis = np.hstack(products).T / len(losses)
        self.moments = Moments(exact.genotypes, basis, residuals, losses, chances)
        self.snp_bytes = self.moments.snp_bytes + (self.absorb.snp_bytes if self.absorb else 0)
        self.largest_chances = np.r_[1 - chances.sum(axis=0).min(), chances.max(axis=1)]
        self.largest_covariates = np.abs(exact.basis[1:]).max(axis=1)
        self.longest_covariates = np.linalg.norm(exact.basis[1:], axis=0).max()

    def __call__(self, calls: Calls) -> Records:
        results = self.screen(calls)
        best = np.fmax(np.fmax.reduce(results["neg_log10_p"], axis=1), results["dominance"])
        refit = (results["reach"] >= -np.log10(ALWAYS_REFITTED)) | (best > -np.log10(LEAST_KEPT_P))
        results[refit] = self.exact(calls.take(np.flatnonzero(refit)))
        return results

    def screen(self, calls: Calls) -> Records:
        """Score tests alone. `reach` is infinite where only an exact fit will do."""
        moments, tables = self.moments, calls.tables
        counts, first = tables.sum(axis=1), moments.covariates
        wm, mm, missing = calls.masks()
        matrices, means, sums = self._adjusted(wm, mm, missing)
        deviance, expected = sums[:, -1], self._expected(tables, sums)
        fits = fit_models(matrices[:, first:, first:], counts, moments.tolerance)
        bound, too_far = self._bound(matrices, means, deviance, counts > 0)

        # Where a rare genotype's step is too long, let q be its data: that costs its null deviance.
        again = np.flatnonzero(too_far[:, 1] | too_far[:, 2])
        wm_apart, mm_apart = (
            wm[again] * too_far[again, 1, None],
            mm[again] * too_far[again, 2, None],
        )
        matrices, means, sums = self._adjusted(
            wm[again] ^ wm_apart, mm[again] ^ mm_apart, missing[again] | wm_apart | mm_apart
        )
        rest = sums[:, -1]
        staying = (counts[again] > 0) & ~(too_far[again] & [False, True, True])
        bound[again] = deviance[again] - rest + self._bound(matrices, means, rest, staying)[0]

        results = models.empty_results(len(calls), moments.outcomes)
        statistics = fits.explained / self.exact.divisors(tables)
        shares = likelihood_shares(tables, expected)
        statistics *= np.where((shares < TELLING_SHARE) & (statistics > 2 * fits.df), shares, 1)
        models.set_tests(results, chi_squared_tail(statistics, fits.df), Method.SCORE)
        large = np.abs(fits.effects) > LARGEST_ONE_STEP_EFFECT
        errors = np.sqrt(np.where(large, np.nan, fits.variances))
        models.set_effects(results, np.where(large, np.nan, fits.effects), errors)
        irregular = (
            (fits.df[:, :-1] != models.genotype_df(counts) * moments.outcomes).any(axis=1)
            | (tables.sum(axis=2) == 0).any(axis=1)
            | large[:, -1].any(axis=1)
        )
        bound = np.where(irregular, np.inf, np.maximum(bound, fits.explained[:, 0]))
        results["reach"] = chi_squared_tail(bound, np.full(len(bound), moments.outcomes))
        return results

    def _adjusted(
        self, wm: Words, mm: Words, left_out: Words
    ) -> tuple[Floats, Floats | None, Floats]:
        """Cross-products given the covariates, any strata's means, and the residual's raw row."""
        matrices = self.moments.cross_products(wm, mm, left_out)
        sums = matrices[:, -1].copy()
        means = self.absorb(matrices, wm, mm, left_out) if self.absorb else None
        eliminate(matrices, self.moments.covariates, self.moments.tolerance)
        return matrices, means, sums

    def _expected(self, tables: Counts, sums: Floats) -> Floats:
        """(k, levels, 3) the null model's counts, from the residual's row of cross-products."""
        first, outcomes = self.moments.covariates, self.moments.outcomes
        excess = np.empty(tables.shape)
        excess[:, 1:, 1:] = sums[:, first:-1].reshape(-1, 2, outcomes).mT
        excess[:, 1:, 0] = sums[:, : first : first // outcomes] - excess[:, 1:, 1:].sum(axis=2)
        excess[:, 0] = -excess[:, 1:].sum(axis=1)
        return np.asarray(tables - excess)

    def _bound(
        self, matrices: Floats, means: Floats | None, deviance: Floats, present: Flags
    ) -> tuple[Floats, Flags]:
        """Finish the Newton step: (k,) bounds, and (k, 3) where the step is too long."""
        first, outcomes = self.moments.covariates, self.moments.outcomes
        sweep(matrices, first, first + 2 * outcomes, self.moments.tolerance)
        covariates = matrices[:, :first, -1]
        if means is not None:
            intercepts = means[..., -1] - (means[..., :-1] @ matrices[:, :-1, -1:])[..., 0]
            covariates = (np.hstack([intercepts, covariates])[:, None] @ self._to_basis)[:, 0]
        covariates = covariates.reshape(-1, outcomes, len(self.exact.basis))
        # Each level's predictor moves by its genotype's shift, give or take the covariates' slack.
        shifts = np.zeros((len(matrices), 3, outcomes + 1))
        shifts[:, 1:, 1:] = matrices[:, first:-1, -1].reshape(-1, 2, outcomes)
        shifts[:, :, 1:] += covariates[:, None, :, 0]
        slack = np.zeros((len(matrices), 1, outcomes + 1))
        slack[:, 0, 1:] = np.minimum(
            np.abs(covariates[:, :, 1:]) @ self.largest_covariates,
            np.linalg.norm(covariates[:, :, 1:], axis=2) * self.longest_covariates,
        )
        # A level loses the share sum(p[other] * (shift[other] - shift[level])) of its probability.
        leads = (shifts + slack)[:, :, None, :] - (shifts - slack)[:, :, :, None]
        leads = np.maximum(leads, 0) * (1 - np.eye(outcomes + 1))
        lost = (leads @ self.largest_chances).max(axis=2) * present
        most = lost.max(axis=1)
        score = deviance - matrices[:, -1, -1]
        return np.where(most > 1, np.inf, score * (1 + most / 3 + 2 * most**2 / 3)), lost > 1
