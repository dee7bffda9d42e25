"""Every constant that chooses a trait's model or a SNP's test.

Filters, the effort of a search, sizes of blocks and tolerances lie beside their code. The workflow
reads this, so it imports nothing.
"""

# Whatever the data must show (a component, heterozygosity, unequal variances, a trait that is not
# normal, the polygenic term among the unrelated) changes the model below this p-value.
SHOWN = 1e-3
# What does no harm if it is not needed (denser markers, a variance for families, a more exact
# p-value) is taken below this one.
HINTED = 0.05
# A statistic is divided only by a larger factor; this one changes a p-value of 1e-5 by a third.
NEGLIGIBLE_FACTOR = 1.03
# Fewer samples than this show nothing, nor do fewer markers in half of the genome.
FEWEST_TO_JUDGE = 20
# A coefficient, such as a component's or a table's cell's, is well determined by so many samples.
SAMPLES_A_TERM = 10

# The genome is known from so many markers, of which so many survive pruning,
FEWEST_MARKERS, FEWEST_PRUNED = 1000, 500
# or from a map of so many places, markers or megabases: in a cross LD is long, and few survive.
FEWEST_PLACES = 200
# Inbred lines lack this share of the expected heterozygotes.
INBRED = 0.5
# A chromosome with a larger share of the markers is left out in segments, or the rest could not
# stand for the genome.
LARGEST_PART = 2 / 3
# Markers with this r², which is 23 cM in an F2, are left out together.
LINKED_R2 = 0.4

# A component replicates if the other half's markers vary along it this much more than at random.
LEAST_EXCESS = 0.15
# Families of up to this share of the samples could be too many for components to hold.
SMALL_FAMILY = 0.02
# Where components replicate without end, as in a deep pedigree, or hold this share of the markers'
# variance, as in hybrids of a few parents, the polygenic term serves
LARGEST_SHARE = 0.85
# all but those that are so many times the usual one.
STANDS_OUT = 1.5

# Ancestries with this Fst get a baseline hazard or thresholds of their own.
DISTINCT = 0.01

# A trait is ancestry if that leaves this share of its deviance, or of its variance.
DEVIANCE_LEFT, VARIANCE_LEFT = 0.05, 0.01
# An exposure is ancestry if that leaves this share of it; so are levels, of the first component.
LITTLE_LEFT = 0.1

# With so many pairs of relatives that they could inflate a statistic by this share, the polygenic
# term is used whether it shows or not. Pairs of rare cases inflate it many times more.
RELATIVES_INFLATE = 0.01
# Families of up to this size may have been sampled for their cases, which their pairs allow for.
# The pairs of a larger one, such as a cross, are too rough for that; its markers serve alone.
SAMPLED_FAMILY = 20
# A variance ratio serves all SNPs if theirs differ by less than a share of n over this, since exact
# variances cost n squared each. They are never used if their matrices would have more entries.
SAMPLES_FOR_EXACT, MOST_ENTRIES = 250_000, 12_000**2
# Beyond this unevenness of its weights, a trait is standardised instead.
UNEVEN_WEIGHTS = 1.4
# Imputation quality goes with the trait if the median SNP shows that by so many standard errors.
UNEVEN_IMPUTATION = 1.5
# Ranks make an interaction whose chi-squared is about n times the two factors' R². Beyond this, an
# interaction must show in the trait's own units too.
NEGLIGIBLE_BEND = 0.25
# The mean absolute deviation over the standard one: 0.80 if normal, over this with no middle.
HOLLOW = 0.83

# The scan takes a p-value below this from the tail's rule, and likewise all in a small study,
TAIL, SMALL_STUDY = 2e-4, 2000
# and all within this factor of the selection's threshold.
MARGIN = 20

# From this imputation r², a SNP's likeliest genotypes are in the proportions of its true ones.
AS_IF_TYPED = 0.99
