"""What the columns of a log-mean linear fit's tables mean, for its page."""

INTERVAL = {"lower, upper": "gamma's 95% interval"}
ABOUT = {
    "edges": {
        "a, b": "the edge's ends, each a level of a variable against its other levels",
        "missing": "whether the model lacks the edge",
        "subjects": "those who have both levels",
        **INTERVAL,
        "p_value": "of the test that gamma is 0",
    },
    "parameters": {
        "order": "how many variables the term has",
        "subjects": "those who have all its levels",
        "mu": "the fitted probability of having them all",
        "gamma": "the log-mean linear interaction; 0 where the model states an independence",
        **INTERVAL,
        "status": "whether gamma is estimated, set to zero by the model, or has no estimate",
    },
    "cells": {
        "pearson_residual": "observed less fitted, over the root of fitted",
        "adjusted_residual": "observed less fitted, over its standard error",
    },
    "baselines": {
        "deviance, df, p_value": "the test of the model's fit; a small p-value rejects it",
        "bic": "the deviance less a reward for each constraint; the lowest is best",
    },
}
