import ast
import io
import tokenize

from lmlpipe.bundle import PACKAGE
from lmlpipe.pipeline.fingerprint import _named_in, _text


def test_a_name_that_a_package_exports_lazily_leads_to_its_file(tmp_path):
    (tmp_path / "step.py").write_text("from lmlpipe import CountTable\n")
    assert set(_named_in(tmp_path / "step.py")) == {PACKAGE / "tables.py"}


def test_only_remarks_are_left_out_of_each_module():
    """By Python's own parser. A docstring may have been all that a body held."""

    def words(text):
        found = tokenize.generate_tokens(io.StringIO(text).readline)
        return [it for it in found if it.string.strip() and it.type != tokenize.COMMENT]

    for path in sorted(PACKAGE.glob("[ps]*/*.py")):
        text = path.read_text()
        bare = (it for it in ast.walk(ast.parse(text)) if isinstance(it, ast.Expr))
        docstrings = {
            (it.lineno, it.col_offset) for it in bare if isinstance(it.value, ast.Constant)
        }
        kept = [it.string for it in words(text) if it.start not in docstrings or it.string == "..."]
        assert [it.string for it in words(_text(path))] == kept, path


def test_a_remark_changes_no_fingerprint_and_a_string_does(tmp_path):
    def code(text):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.py"
        path.write_text(text)
        return _text(path)

    plain = code('def f():\n    return "#a"\n')
    assert plain == code(
        '"""It\'s."""\n\n# "\ndef f():  # x\n    """y"""\n\n    return "#a"  # z\n'
    )
    assert plain != code('def f():\n    return "#b"\n')
    assert code('f(\n    """a"""\n)\n') != code('f(\n    """b"""\n)\n')
