import pytest

from lmlpipe.bayesnet.notation import (
    Query,
    Relation,
    read_arc,
    read_evidence,
    read_query,
    read_relation,
)
from lmlpipe.errors import InputError
from lmlpipe.tables import CountTable

LEVELS = {
    "age": ["<=40", "(40, 60]", ">60"],
    "age, y": ["a", "a, b"],
    "1:5:A:G": ["A|A", "A|G"],
    "ER-": ["0", "1"],
}
TABLE = CountTable.from_codes([[0, 0, 0, 0]], LEVELS)


@pytest.mark.parametrize(
    ("read", "text", "expected"),
    [
        (read_arc, "ER-->age", ("ER-", "age")),
        (read_arc, " * -> age, y ", ("*", "age, y")),
        (read_evidence, "age=(40, 60],ER- = 1", {"age": "(40, 60]", "ER-": "1"}),
        (read_evidence, "age<=40", {"age": "<=40"}),
        (read_evidence, "age, y=a, b, age=<=40", {"age, y": "a, b", "age": "<=40"}),
        (read_query, "age", Query("age", {})),
        (read_query, "P(ER-|age=(40, 60])", Query("ER-", {"age": "(40, 60]"})),
        (read_query, "1:5:A:G=A|G | ER-=0", Query("1:5:A:G", {"ER-": "0"}, "A|G")),
        (read_relation, "age~ER-", Relation(("age",), ("ER-",))),
        (
            read_relation,
            "age ~ ER- | age, y, 1:5:A:G",
            Relation(("age",), ("ER-",), ("age, y", "1:5:A:G")),
        ),
    ],
)
def test_names_and_levels_may_hold_separators(read, text, expected):
    assert read(text, TABLE) == expected
    if isinstance(expected, Query | Relation):
        assert read(str(expected), TABLE) == expected


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_arc, "age-", "in quotes"),
        (read_arc, "age->sex", "no variable 'sex'"),
        (read_evidence, "age", "Write evidence as"),
        (read_evidence, "ER-=2", "no level '2'"),
        (read_evidence, "ER-=0, ER-=1", "two levels"),
        (read_query, "sex | ER-=0", "no variable 'sex'"),
        (read_query, "ER- | ER-=0", "both asked about and given"),
        (read_relation, "age, ER-", "Write an association as"),
        (read_relation, "age ~", "Write an association as"),
        (read_relation, "age ~ ER- | age", "named twice"),
    ],
)
def test_slips_are_refused_by_name(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text, TABLE)
