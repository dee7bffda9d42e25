"""What the columns of the log-linear tables mean, for their page."""

ABOUT = {
    "models": {
        "probability": "its posterior probability",
        "log_evidence": "its log marginal likelihood, by Laplace's approximation",
        "laplace_error": "how far that lies from an importance-sampling estimate",
        "parameters": "their number, with the intercept",
        "deviance, df": "its lack of fit, and the cells less the parameters",
    },
    "edges": {
        "probability": "that the two are associated given all the other variables",
        "mc_error": "the standard error due to sampling the graphs",
        "r_hat": "near 1 if the chains agree",
    },
    "terms": {
        "probability": "that the model has the term",
        "estimate, sd": "its posterior mode and standard deviation in the best model",
        "lower, upper": "the 95% interval",
        "averaged_estimate, averaged_sd": "the same, over the models that have the term",
    },
    "sensitivity": {
        "half_scale, probability, double_scale": "the posterior probability with the prior's "
        "scale halved, as set, and doubled",
    },
    "clustering": {
        "t_multi_view, t_gamma, t_single_view": "how often the two variables shape the same "
        "clusters of subjects, by three summaries of the clustering",
        "same_view": "the share of sweeps in which they are clustered together",
        "same_group": "the share in which dependence also links them",
    },
    "chains": {
        "moves, graphs": "changes of graph, and distinct graphs, after warm-up",
        "best_model, best_share": "its most visited model, and the share of its time there",
        "largest_gap": "its largest difference from another chain in an edge's probability",
    },
}
