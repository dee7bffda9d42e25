"""Every constant that chooses a method. The workflow reads this, so it imports nothing."""

# A term that the data must show (heterozygosity, unequal variances, the polygenic term among the
# unrelated) joins the model below this p-value.
SHOWN = 1e-3
# From this likelihood ratio, unrelated samples get denser markers, and families a variance.
WORTH_A_TERM = 2.7
# With so many pairs of relatives that they could inflate a statistic by this share, the polygenic
# term is used whether it shows or not.
RELATIVES_INFLATE = 0.01
# Families of up to this size may have been sampled for their cases, which their pairs allow for.
# The pairs of a larger one, such as a cross, are too rough for that; its markers serve alone.
SAMPLED_FAMILY = 20
# Components take at most one coefficient for so many informative samples.
SAMPLES_A_COMPONENT = 10
# Fewer markers than this show nothing, nor do fewer residuals.
FEWEST_TO_JUDGE = 20
# A trait or exposure is ancestry if that leaves less than this share of its deviance or variance,
ANCESTRY_LEAVES = {"categorical": 0.05, "quantitative": 0.01, "exposure": 0.1}
# or if the trait's many levels hold all but this share of the first component.
WITHIN_LEVELS = 0.1
# A variance ratio serves all SNPs if theirs differ by less than a share of n over this, since exact
# variances cost n squared each. They are never used if their matrices would have more entries.
SAMPLES_FOR_EXACT, MOST_ENTRIES = 250_000, 12_000**2
# Beyond this unevenness of its weights, a trait is standardised instead.
UNEVEN_WEIGHTS = 1.4
# Imputation quality goes with the trait if the median SNP shows that by so many standard errors.
UNEVEN_IMPUTATION = 1.5
# Each sign that a trait is not normal is seen in a normal sample about this often.
FALSE_ALARM = 0.002
# An outlier too mild to call for ranks still calls for the saddlepoint, if it is this unlikely.
MILD_OUTLIER = 0.05
# Ranks make an interaction whose chi-squared is about n times the two factors' R². Beyond this, an
# interaction must show in the trait's own units too.
NEGLIGIBLE_BEND = 0.25
# The scan takes a p-value below this from the tail's rule, and likewise all in a small study.
TAIL, SMALL_STUDY = 2e-4, 2000
# A window of haplotypes does so below this one.
WINDOW_TAIL = 0.01
# Beyond this deviance, a table's test of dominance allows for its empty cell.
TELLING_DEVIANCE = 3.84
# A statistic is divided only by a larger factor; this one changes a p-value of 1e-5 by a third.
NEGLIGIBLE_FACTOR = 1.03
