"""A network in the Bayesian Interchange Format."""

import re
from collections.abc import Callable, Sequence
from itertools import product

from lmlpipe.bayesnet.network import BayesianNetwork
from lmlpipe.tables import CountTable

PUNCTUATION = re.compile(r'(?:[\s,;|(){}\[\]"\\]|/(?=[/*]))+')
# bnlearn reads any such level, but only letters, digits and _ in the name of a variable.
NOT_IN_A_NAME = re.compile(r"\W+")
# pgmpy takes a name such as "table1" for the start of a table of numbers.
KEYWORD_AND_NUMBER = re.compile(r"(table|default)(?=[0-9eE.+-])")


def bif_names(table: CountTable) -> dict[str, tuple[str, list[str]]]:
    """For each variable, its name and its levels as the format can hold them."""
    names = _distinct_words(table.variables, NOT_IN_A_NAME, str.lower)
    return {
        variable: (name, _distinct_words(levels, PUNCTUATION, str))
        for variable, name, levels in zip(table.variables, names, table.levels, strict=True)
    }


def to_bif(network: BayesianNetwork) -> str:
    """The graph and the posterior means of its probability tables, at full precision."""
    names = bif_names(network.table)
    lines = ["network lmlpipe {", "}"]
    for name, levels in names.values():
        kind = f"  type discrete [ {len(levels)} ] {{ {', '.join(levels)} }};"
        lines += [f"variable {name} {{", kind, "}"]
    for variable, (name, levels) in names.items():
        parents = [names[parent] for parent in network.dag.parents(variable)]
        given = f" | {', '.join(parent for parent, _ in parents)}" if parents else ""
        lines.append(f"probability ( {name}{given} ) {{")
        rows = network.probability_table(variable).reshape(-1, len(levels)).tolist()
        for states, row in zip(product(*(states for _, states in parents)), rows, strict=True):
            start = f"({', '.join(states)})" if parents else "table"
            lines.append(f"  {start} {', '.join(map(repr, row))};")
        lines.append("}")
    return "\n".join([*lines, ""])


def _distinct_words(
    texts: Sequence[str], barred: re.Pattern[str], compared_as: Callable[[str], str]
) -> list[str]:
    """Names that need no change keep their spelling; a changed one gives way to them."""
    words = [
        KEYWORD_AND_NUMBER.sub(r"\1_", "_".join(filter(None, barred.split(text)))) or "_"
        for text in texts
    ]
    taken = set()
    for index in sorted(range(len(words)), key=lambda index: words[index] != texts[index]):
        while compared_as(words[index]) in taken:
            words[index] += "_"
        taken.add(compared_as(words[index]))
    return words
