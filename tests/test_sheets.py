import gzip
import zipfile

import openpyxl
import pandas as pd
import pytest

from lmlpipe.errors import InputError
from lmlpipe.io.cells import Column
from lmlpipe.io.sheets import read_sheet

CLEAN = "IID,status,age\n007,case,41\n1E5,control,52\nNA,case,63\n33-16,control,41\n"
ROWS = [line.split(",") for line in CLEAN.splitlines()]
SAVED_AS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "spaces": CLEAN.replace(",", " "),
    "aligned": "  " + CLEAN.replace(",", "   ").replace("\n", " \n  "),
    "padded": CLEAN.replace(",", " , "),
    "quoted": "".join(",".join(f'"{cell}"' for cell in row) + "\n" for row in ROWS),
    "header of spaces above tabs": CLEAN.replace(",", " ", 2).replace(",", "\t"),
    "hash": "#" + CLEAN,
    "letter case": CLEAN.replace("IID,status,age", "iid,Status,AGE"),
    "no final newline": CLEAN.rstrip(),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n"),
    "title": "Asthma study, second wave\n" + CLEAN,
    "padded title": "Asthma study,,\nExported,May,\n" + CLEAN,
    "title as wide as the table": "My asthma study\n\n" + CLEAN.replace(",", " "),
    "title of as many words": "My asthma study\n" + CLEAN.replace(",", "\t"),
    "comments": "# made, with, care\n" + CLEAN + "# the end\n",
    "excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "trailing separators": CLEAN.replace("\n", ",\n").replace("age,", "age"),
    "row names": "IID status age\n" + "".join(f"{n} {' '.join(ROWS[n])}\n" for n in range(1, 5)),
    "repeated header": CLEAN.replace("NA,", "IID,status,age\nNA,"),
    "tassel": "<Phenotype>\ntaxa,factor,data\n" + CLEAN,
    "metadata": "##SAMPLE=<ID=a,b>\n" * 300 + CLEAN,
    "sections": "[Header]\nVersion,2,0\nContent,,chip\n[Data],,\n" + CLEAN,
    "totals": CLEAN + "Total,,197\nSource: our clinic\n",
}


def table(path):
    sheet = read_sheet(path)
    positions = [sheet.index(name) for name in ROWS[0]]
    return [[cells[at] for at in positions] for _, cells in sheet.rows]


@pytest.mark.parametrize("form", SAVED_AS)
def test_text_as_people_save_it(tmp_path, form):
    (tmp_path / "sheet.txt").write_bytes(SAVED_AS[form].encode())
    assert table(tmp_path / "sheet.txt") == ROWS[1:]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("word", ["Besançon", "Ødegård", "5 µg ± 1°", "Š\u2019é"])
def test_encodings(tmp_path, encoding, word):
    (tmp_path / "sheet.csv").write_bytes(CLEAN.replace("007", word).encode(encoding))
    assert table(tmp_path / "sheet.csv")[0][0] == word


@pytest.mark.parametrize("word", ["≥65", "B6\u00d7D2", "\u22121", "½", "µ", "é", "→", "Ã©"])
def test_valid_utf_8_is_always_utf_8(tmp_path, word):
    (tmp_path / "sheet.csv").write_bytes(CLEAN.replace("007", word).encode())
    assert table(tmp_path / "sheet.csv")[0][0] == word


def test_merged_cells_and_a_chart_sheet_give_what_the_user_sees(tmp_path):
    book = openpyxl.Workbook()
    for row in (["A study"], ["id", "Measured"], [None, "status", "age", "bmi"]):
        book.active.append(row)
    for row in (["a", "case", 41, 20], ["b", None, "NA"], ["c", "control", 52, 22]):
        book.active.append(row)
    for cells in ("A1:D1", "A2:A3", "B2:D2", "B4:B5", "C5:D5"):
        book.active.merge_cells(cells)
    book.create_sheet("sums")["C4"] = "=1+1"
    chart = openpyxl.chart.BarChart()
    chart.add_data(openpyxl.chart.Reference(book.active, 3, 4, 3, 6))
    book.create_chartsheet("chart", 0).add_chart(chart)
    book.save(tmp_path / "sheet.xlsx")
    assert read_sheet(tmp_path / "sheet.xlsx").names == ["id", "status", "age", "bmi"]
    assert [cells for _, cells in read_sheet(tmp_path / "sheet.xlsx").rows] == [
        *(["a", "case", "41", "20"], ["b", "case", "NA", "NA"], ["c", "control", "52", "22"])
    ]


def test_a_quoted_cell_may_hold_a_line_break(tmp_path):
    (tmp_path / "sheet.csv").write_text(CLEAN.replace("52", '"fifty,\ntwo"'))
    assert [row[2] for row in table(tmp_path / "sheet.csv")] == ["41", "fifty,\ntwo", "63", "41"]


def test_an_opendocument_workbook(tmp_path):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = [f"<table:table-row>{''.join(map(cell.format, row))}</table:table-row>" for row in ROWS]
    first = cell.format(ROWS[1][1])
    rows[1] = rows[1].replace(first, first.replace(" ", ' table:number-rows-spanned="2" ', 1))
    rows[2] = rows[2].replace(cell.format(ROWS[2][1]), "<table:covered-table-cell/>")
    with zipfile.ZipFile(tmp_path / "sheet.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<table:table table:name="a">{"".join(rows)}</table:table>')
    assert table(tmp_path / "sheet.ods") == [
        ROWS[1],
        [ROWS[2][0], ROWS[1][1], ROWS[2][2]],
        *ROWS[3:],
    ]


def test_a_formula_with_no_stored_value_is_named_where_it_is_used(tmp_path):
    book = openpyxl.Workbook()
    for row in (["id", "weight", "bmi"], ["a", 70, 24.2], ["b", 80, "=B3/3"]):
        book.active.append(row)
    book.save(tmp_path / "sheet.xlsx")
    sheet = read_sheet(tmp_path / "sheet.xlsx")
    assert Column.of(sheet, 1).numbers().tolist() == [70, 80]
    with pytest.raises(InputError, match=r"line 3.*formula with no stored value.*'bmi'"):
        Column.of(sheet, 2).numbers()


def test_gzip_and_parquet(tmp_path):
    (tmp_path / "sheet.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    frame = pd.DataFrame(ROWS[1:], columns=ROWS[0]).astype({"age": float, "status": "category"})
    frame.to_parquet(tmp_path / "sheet.parquet")
    assert table(tmp_path / "sheet.csv.gz") == table(tmp_path / "sheet.parquet") == ROWS[1:]


def test_a_workbook_with_a_cover_sheet_a_title_and_notes(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    data = book.create_sheet("data")
    for row in (["Asthma study"], [], [None, *ROWS[0]]):
        data.append(row)
    for name, status, age in ROWS[1:]:
        data.append([None, name, status, float(age), *(["recheck"] if name == "NA" else [])])
    book.save(tmp_path / "sheet.xlsx")
    assert table(tmp_path / "sheet.xlsx") == ROWS[1:]


@pytest.mark.parametrize("separator", [" ", "\t", ";"])
def test_decimal_commas_are_not_separators(tmp_path, separator):
    (tmp_path / "sheet.txt").write_text("id bmi\na 1,5\nb 2,5\nc 3,5\n".replace(" ", separator))
    assert [cells[1] for _, cells in read_sheet(tmp_path / "sheet.txt").rows] == [
        "1,5",
        "2,5",
        "3,5",
    ]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", b"", "is empty"),
        ("a.csv", b"IID,status,age\n", "no rows"),
        ("a.csv", CLEAN.replace("52", "52,5").encode(), "line 3, has 4 cells"),
        ("a.txt", CLEAN.replace("control,52", "52").replace(",", " ").encode(), "line 3, has 2"),
        ("a.csv", CLEAN.replace("1E5", '"1E5').encode(), "line 3.*quotation mark"),
        ("a.csv", CLEAN.replace("IID", "age").encode(), "no column 'IID'"),
        ("a.csv", CLEAN.replace("age", "status").encode(), "2 columns named 'status'"),
        ("a.csv", CLEAN.replace("52", '"').replace("63", '"').encode(), "line 3.*until line 4"),
        ("a.csv", gzip.compress(CLEAN.encode() * 9, mtime=0), "not text.*end in .gz"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-12], "truncated"),
        ("a.xlsx", CLEAN.encode(), "not a whole xlsx"),
        ("a.parquet", CLEAN.encode(), "cannot be read as Parquet"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_file_and_the_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        table(tmp_path / name)
