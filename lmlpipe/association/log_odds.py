"""From the mixed model's one step on a binary trait to likelihood ratios and odds ratios.

That step is linear in the risk, so its tail is too light for a rare genotype among few cases, it
misjudges a large odds ratio, and it takes the curve of an additive effect for dominance. But it
does say how many cases each genotype would have if the samples were independent. A logistic model
with the null's log odds as an offset is fitted to those cases, and its likelihood ratio is scaled
by the share of the information that the relatives and covariates leave. The smaller of that and the
score statistic is the test.
"""

import numpy as np

from lmlpipe.association import models
from lmlpipe.association.calls import Calls
from lmlpipe.association.fits import ModelFits
from lmlpipe.association.small_samples import EMPTY_CELL
from lmlpipe.genotypes.matrix import Genotypes
from lmlpipe.stats.arrays import Floats
from lmlpipe.structure.mixed import Whitening

BINS = 16
# One step is close enough for a smaller codominant statistic.
LEAST_REFINED = 3.0
MOST_STEPS = 40
LONGEST_STEP = 1.5
DOMINANCE = np.array([-0.5, 1, -0.5])
DOSE = np.arange(3.0)


class RiskBins:
    """The samples, in bins of about equal log odds under the null model."""

    def __init__(self, genotypes: Genotypes, fit: Whitening) -> None:
        included, self.dominance = fit.weights > 0, fit.dominance
        low, high = np.quantile(fit.predictor[included], [0.002, 0.998])
        bins = np.digitize(fit.predictor, np.linspace(low, high, BINS + 1)[1:-1])
        members = [included & (bins == one) for one in np.unique(bins[included])]
        self.masks = np.array([genotypes.mask(one) for one in members])
        self.risks = np.array([np.mean(1 / (1 + np.exp(-fit.predictor[one]))) for one in members])

    def refine(self, fits: ModelFits, products: Floats, calls: Calls, unit: float) -> ModelFits:
        """`fits` come from the (k, 3, 3) `products` of a working trait in that `unit`."""
        explained, effects, variances = (
            fits.explained.copy(),
            fits.effects * unit,
            fits.variances * unit**2,
        )
        rows = np.flatnonzero(explained[:, models.CODOMINANT] > LEAST_REFINED)
        counts = calls.take(rows).count(self.masks).mT.astype(float)
        for model in range(1, len(models.MODELS)):
            effect = models.EFFECTS_OF[model].start
            usable = ~np.isnan(effects[rows, effect, 0])
            own, offset = rows[usable], _OffsetModel(counts[usable], self.risks)
            coding = models.CODING[:, effect]
            share = 1 / (variances[own, effect, 0] * offset.information(coding))
            cases = offset.cases(effects[own, effect] * coding, coding)
            ratio, slope, variance = offset.trend(cases, coding)
            explained[own, model] = ratio * share
            effects[own, effect, 0], variances[own, effect, 0] = slope, variance / share

        # With two genotypes, the codominant test is any of the others.
        single = rows[fits.df[rows, models.CODOMINANT] == 1]
        others = np.where(fits.df[single, 1:-1] > 0, explained[single, 1:-1], 0)
        explained[single, models.CODOMINANT] = others.max(axis=1)
        for effect, same in (0, models.OVERDOMINANT), (1, models.RECESSIVE):
            own = single[~np.isnan(effects[single, effect, 0])]
            for values in effects, variances:
                values[own, effect] = values[own, models.EFFECTS_OF[same].start]

        both = fits.df[rows, models.CODOMINANT] == 2
        own, offset = rows[both], _OffsetModel(counts[both], self.risks)
        shifts = np.column_stack([np.zeros(len(own)), effects[own, :2, 0]])
        cases = offset.within_bounds(offset.linear_cases(shifts))
        ratio, fitted, spread = offset.saturated(cases)
        plain = 1 / offset.weights
        scores = (offset.centred(shifts) ** 2 * offset.weights).sum(axis=1)
        explained[own, models.CODOMINANT] *= ratio / scores
        contrast = np.linalg.inv(products[own, :2, :2]) @ DOMINANCE[1:] @ DOMINANCE[1:] * unit**2
        departure = np.maximum(ratio - offset.trend(cases, DOSE)[0], 0)
        explained[own, -1] = departure * (plain @ DOMINANCE**2) / contrast
        effects[own, :2, 0] = fitted[:, 1:] - fitted[:, :1]
        variances[own, :2, 0] *= (spread[:, 1:] + spread[:, :1]) / (plain[:, 1:] + plain[:, :1])
        # Near an empty cell it is the likelihood ratio that is too large.
        explained = np.minimum(explained, fits.explained)
        factors = self._variance_factors(fits, products)
        variances *= factors[:, : len(models.EFFECTS), None]
        parts = fits.explained[:, models.ADDITIVE], fits.explained[:, -1]
        codominant = (sum(parts) + 1e-12) / (parts[0] + parts[1] / self.dominance + 1e-12)
        factors = np.column_stack([codominant, factors[:, 2:]])
        return ModelFits(explained / factors, fits.df, effects, variances)

    def _variance_factors(self, fits: ModelFits, products: Floats) -> Floats:
        """(k, 7) for each effect and then for dominance, by how far it is from additive."""
        coding = models.CODING[1:]
        covariances = coding.T @ products[:, :2, :2] @ coding
        squares = np.einsum("kii->ki", covariances)
        additive = covariances[:, -1] ** 2 / np.maximum(squares * squares[:, -1:], 1e-300)
        additive = np.column_stack([np.minimum(additive, 1), np.zeros(len(products))])
        factors = additive + (1 - additive) * self.dominance
        return np.where(fits.df[:, -1:] > 0, factors, 1)


class _OffsetModel:
    """k logistic models of (k, 3, bins) samples, in which each genotype shifts the log odds."""

    def __init__(self, counts: Floats, risks: Floats) -> None:
        self.counts, self.risks, self.sizes = counts, risks, counts.sum(axis=2)
        self.expected, self.weights = counts @ risks, counts @ (risks * (1 - risks))

    def centred(self, values: Floats) -> Floats:
        means = (values * self.weights).sum(axis=1) / self.weights.sum(axis=1)
        return np.asarray(values - means[:, None])

    def information(self, coding: Floats) -> Floats:
        return np.asarray((self.centred(coding) ** 2 * self.weights).sum(axis=1))

    def linear_cases(self, shifts: Floats) -> Floats:
        """(k, 3) cases for which one Newton step from the null would give these shifts."""
        return self.expected + self.centred(shifts) * self.weights

    def within_bounds(self, cases: Floats) -> Floats:
        """No genotype is left with no cases, or with no controls."""
        least = np.minimum(self.expected, EMPTY_CELL)
        most = np.maximum(self.expected, self.sizes - EMPTY_CELL)
        return np.clip(cases, least, most)

    def cases(self, shifts: Floats, coding: Floats) -> Floats:
        """`linear_cases`, drawn towards the null until a trend in `coding` has a finite slope."""
        excess = self.linear_cases(shifts) - self.expected
        total, score = self.expected.sum(axis=1), excess @ coding
        reach = []
        for order in np.argsort(coding), np.argsort(-coding):
            sizes = self.sizes[:, order]
            filled = np.clip(total[:, None] - (sizes.cumsum(axis=1) - sizes), 0, sizes)
            reach.append(np.abs(filled @ coding[order] - self.expected @ coding))
        room = np.maximum(np.where(score < 0, *reach) - EMPTY_CELL, 0)
        return self.expected + excess * np.minimum(room / (np.abs(score) + 1e-300), 1)[:, None]

    def trend(self, cases: Floats, coding: Floats) -> tuple[Floats, Floats, Floats]:
        """The likelihood ratio of a slope in `coding`, the slope, and its variance."""
        shifts, slopes = np.zeros(cases.shape), np.zeros(len(cases))
        for _ in range(MOST_STEPS):
            fitted, weights = self._at(shifts)
            total, errors = weights.sum(axis=1), cases - fitted
            centred = coding - (weights @ coding / total)[:, None]
            information = (centred**2 * weights).sum(axis=1)
            slope = (centred * errors).sum(axis=1) / information
            step = (errors.sum(axis=1) / total)[:, None] + slope[:, None] * centred
            longest = np.abs(step * (self.sizes > 0)).max(axis=1)
            part = LONGEST_STEP / np.maximum(longest, LONGEST_STEP)
            shifts, slopes = shifts + step * part[:, None], slopes + slope * part
            if longest.max(initial=0) < 1e-6:
                break
        return self._ratio(cases, shifts), slopes, 1 / information

    def saturated(self, cases: Floats) -> tuple[Floats, Floats, Floats]:
        """The likelihood ratio of a shift for each genotype, the shifts, and their variances."""
        shifts = np.zeros(cases.shape)
        for _ in range(MOST_STEPS):
            fitted, weights = self._at(shifts)
            step = np.clip((cases - fitted) / weights, -LONGEST_STEP, LONGEST_STEP)
            shifts += step
            if np.abs(step).max(initial=0) < 1e-6:
                break
        return self._ratio(cases, shifts), shifts, 1 / weights

    def _at(self, shifts: Floats) -> tuple[Floats, Floats]:
        odds = np.exp(shifts)[:, :, None] * (self.risks / (1 - self.risks))
        cases = self.counts * odds / (1 + odds)
        return cases.sum(axis=2), (cases / (1 + odds)).sum(axis=2)

    def _ratio(self, cases: Floats, shifts: Floats) -> Floats:
        """Against no shift; bounds can have moved the total of the cases by a fraction of one."""
        normalisers = self.counts * np.log1p(np.expm1(shifts)[:, :, None] * self.risks)
        return np.asarray(2 * np.maximum((cases * shifts - normalisers.sum(axis=2)).sum(axis=1), 0))
