"""What the columns of a Bayesian network's tables mean, for its page."""

ESS_SHARE = "the share of the equivalent sample sizes tried at which the two are joined"
ARCS = {
    "from, to": "the two variables",
    "in_best": "whether the best network has the arc",
    "directed": "whether every equivalent network points it this way",
    "imposed": "whether you required the arc, or forbade its reverse",
    "bootstrap": "the share of bootstrap replicates that join the two, in either direction",
    "bootstrap_directed": "the share in which the arrow points this way",
    "ess": "the equivalent sample sizes (the prior's weight) at which the two are joined",
    "ess_share": ESS_SHARE,
}
INTERVAL = {"lower, upper": "the 95% credible interval"}
ABOUT = {
    "arcs": ARCS,
    "target": {
        "relation": "in this network. Two variables share a child if both point to a third",
        "bootstrap": "the share of bootstrap replicates that join it to the phenotype",
        "bootstrap_blanket": "the share in which it is in the phenotype's Markov blanket: its "
        "parents, its children and their other parents",
        "ess_share": ESS_SHARE,
    },
    "separations": {
        "a, b, given": "the two variables asked about, and those held fixed",
        "d_separated": "whether the graph makes the two independent",
        "expected_to_be_associated": "whether you listed the pair as one you expect to be tied",
        "as_expected": "if so, whether the graph agrees",
    },
    "queries": {
        "model": "the single network, or a multiDAG",
        **INTERVAL,
        "interval": "exact, or the number of draws that it rests on",
        "subjects": "how many match the evidence",
        "meaning": "what the probability must not be taken for",
    },
    "multidags": {
        "variable, level, n": "a context, and its subjects",
        "ess, log_score": "its equivalent sample size, and its best network's score",
        "root_log_score": "the score of the variable that defines the contexts",
        "total": "the multiDAG's score",
        "log_bayes_factor": "that, less the single network's; above 0 it favours the multiDAG",
        "bif": "the file of the context's network",
    },
    "multidag_arcs": {
        "variable, level": "the context",
        **ARCS,
        "in_every_context": "whether all contexts join the two",
    },
    "parameters": {
        "parents": "the levels of the variable's parents",
        "count": "the subjects with this level and those parents",
        "probability": "the posterior mean of this level, given those parents",
        **INTERVAL,
    },
}
