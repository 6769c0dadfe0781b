"""Tables as spreadsheets save them."""

import csv
import io

import numpy as np
import pytest

GRAPH = """graph m(city: str[n], net_income: f32[n, 1], visits: i64[n]) -> (name, total) {
  name = city
  total = net_income[:, 0] + f32(visits)
}"""
CLEAN = 'visits,note,city,net income\n3,,Zürich,1.5\n0,"two\nlines","a, ""b""",\n-2,x,,1e3\n'
EXPECTED = [["Zürich", 'a, "b"', ""], [4.5, np.nan, 998]]


def run(ingot, content, *words, graph=GRAPH, name="t.csv", status=0):
    (ingot.folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    words = words or (name, "-o", "out")
    return ingot("run", ingot.write("m.ingot", graph), "--engine", "interpreter", *words, status=status)


def outputs(ingot):
    return [np.load(path).tolist() for path in sorted(ingot.folder.glob("out/*"))]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("utf-16"),
        f"\n{CLEAN},,,\n\n,,,\n",
        CLEAN.replace("1.5\n", " +1.50 ,\n\n").replace("3,", '"3.0",', 1).replace("visits,", "visits ,"),
        CLEAN.encode().replace(b",x,", b",\xe9,"),
        'visits;city;net income\n3;Zürich;1,500\n0;"a, ""b""";\n-2;;1,0E+03\n',
        '\nvisits;city;net income\n3;Zürich;1.500\n0;"a, ""b""";\n-2;;1000.0\n',
        'visits\tcity\tnet income\n3\tZürich\t1.5\n0\t"a, ""b"""\t\n-2\t\t1000\n',
    ],
)
def test_ways_to_save_it(ingot, content):
    run(ingot, content)
    np.testing.assert_equal(outputs(ingot), EXPECTED)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("visits;city;net income\n3;Oslo;1,5\n4;Oslo;1.250\n", "row 3, column 'net income': the '.' in '1.250' may"),
        ("visits;city;net income\n3;Oslo;-1,250\n", "may start a fraction or group thousands"),
        ("visits;city;net income\n3;a;1,5\n3;a;1.5\n3;a;1,250\n", "row 4, column 'net income': the ','"),
        ("visits;city;net income\n3;Oslo;1.250,5\n", "'1.250,5' is not a number"),
        ("sep=;\n" + CLEAN, "'sep='"),
        (CLEAN.encode("cp1252"), "row 2, column 'city': the text is not in UTF-8"),
        (b"PK\3\4", "workbook"),
        ("", "empty"),
        (CLEAN.replace("city", "City"), "no column 'city'"),
        (CLEAN.replace("note", "city"), "2 columns are called 'city'"),
        (CLEAN.replace("1e3", '"1,000"'), "row 4, column 'net income': '1,000' is not a number"),
        (CLEAN.replace("1e3", "1,000"), "row 4 has 5 cells, and the header has 4"),
        (CLEAN.replace("1e3", "1e39"), "f32 cannot hold 1e39"),
        (CLEAN.replace("-2,", "2.5,"), "row 4, column 'visits': i64 cannot hold 2.5"),
        (CLEAN.replace("-2,", ","), "the cell is empty"),
        (CLEAN + '1,"open', "row 5 has a quotation mark"),
        ("visits, city, net income\n3, Oslo, 1\n", "starts with a space"),
        ("1,2,3\n4,5,6\n", "the first row holds numbers"),
    ],
)
def test_the_cause_is_named(ingot, content, message):
    assert message in run(ingot, content, status=1).stderr


def test_a_matrix_takes_all_the_columns_or_those_that_are_listed(ingot):
    graph = "graph m(x: f32[n, 2]) -> y { y = x * 1 }"
    run(ingot, "\ta\tb\n0\t1\tTRUE\n1\t3\t4\n", graph=graph, name="t.tsv")
    assert outputs(ingot) == [[[1, 1], [3, 4]]]
    assert "--input x=t.csv:A,B,C" in run(ingot, "a,b,c\n1,2,3\n", graph=graph, status=1).stderr
    run(ingot, "a,b,c\n1,2,3\n", "--input", "x=t.csv:c,a", "-o", "out", graph=graph)
    assert outputs(ingot) == [[[3, 1]]]


def test_a_blank_line_in_one_column_is_a_gap(ingot):
    run(ingot, 'x\r\n1\r\n\r\n3\r\n""\r\n\r\n', graph="graph m(x: f32[n]) -> y { y = x * 1 }")
    np.testing.assert_equal(outputs(ingot), [[1, np.nan, 3, np.nan]])


def test_a_gap_is_the_string_that_the_models_table_lists(ingot):
    run(ingot, 'x\na\n""\n', graph='graph m(x: str[n]) -> y { y = index_of(x, ["a", "b", "nan"]) }')
    assert outputs(ingot) == [[0, 2]]


def test_strings_stay_text_in_the_output(ingot):
    cells = {"=1+1": "'=1+1", "@A1": "'@A1", " +x": "' +x", "-5": "-5", 'a,"b"\nc': 'a,"b"\nc', "é": "é"}
    table = io.StringIO()
    csv.writer(table).writerows([["city", "net_income", "visits"], *([cell, 0.5, 1] for cell in cells)])
    printed = run(ingot, table.getvalue(), "t.csv", "--output-format", "csv").stdout
    assert list(csv.reader(io.StringIO(printed))) == [["name", "total"], *([cell, "1.5"] for cell in cells.values())]
