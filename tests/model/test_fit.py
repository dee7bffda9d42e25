"""What a fit holds on to."""

import gc
import weakref

import numpy as np

from lmlpipe.model.families.multinomial import Multinomial
from lmlpipe.model.fit import Fit
from lmlpipe.stats.basis import intercept


def test_a_fit_is_freed_with_no_collection_of_garbage():
    random = np.random.default_rng(1)
    fit = Fit.of(Multinomial(random.integers(2, size=50).astype(float)), intercept(50))
    gc.disable()
    try:
        fit.test(random.normal(size=(1, 50)))
        alive = weakref.ref(fit)
        del fit
        assert alive() is None
    finally:
        gc.enable()
