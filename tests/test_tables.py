"""A file as people save it gives the clean file's table, or an error that names the cause."""

import datetime as dt
import gzip
import io

import polars as pl
import pytest

from gpuselect import read_table
from gpuselect.selection.columns import Column
from gpuselect.tables.reading import read_new_rows
from gpuselect.tables.source import Source

TABLE = {
    "price": [1234.5, 0.25, None, -7.0, 20.0],
    "roof": ["None", "Tile, red", "Köln", None, "None"],
    "zip": ["01234", "90210", "01234", "00501", "90210"],
    "sold": ["yes", "no", "yes", "no", "no"],
}
CLEAN = """price,roof,zip,sold
1234.5,None,01234,yes
0.25,"Tile, red",90210,no
,Köln,01234,yes
-7,,00501,no
20,None,90210,no
"""


def parted(separator):
    return CLEAN.replace(",", separator).replace(f"Tile{separator}", "Tile,")


GERMAN = parted(";").replace(".", ",")
SAME = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2).rstrip(),
    "tabs": parted("\t"),
    "spaces after commas": parted(", "),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1234,5", "1.234,5"),
    "thousands spaces": GERMAN.replace("1234,5", "1\u202f234,5").replace("-7", "\u22127"),
    "thousands commas and a currency": CLEAN.replace("1234.5", '"$1,234.50"'),
    "title": "Houses sold, 2020\n\n" + GERMAN,
    "padded title": "sold,,,\n,,,\n" + CLEAN,
    "separator line": "sep=;\n" + GERMAN,
    "empty rows": CLEAN.replace("yes\n", "yes\n\n  \n,,,\n") + ",,,\n\n",
    "a row of dashes": CLEAN.replace("sold\n", "sold\n-,,---,-\n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "separators after the header alone": CLEAN.replace("\n", ",,\n", 1),
    "header's case and spaces": CLEAN.replace("sold", " Sold "),
    "accents as macOS stores them": CLEAN.replace("ö", "o\u0308"),
    **{
        f"missing as {mark}": CLEAN.replace("\n,", f"\n{mark},").replace(",,", f",{mark},")
        for mark in ["NA", "?", "N/A", "NULL", "nan", "#N/A"]
    },
    **{f"no number as {m}": CLEAN.replace("\n,", f"\n{m},") for m in ["None", "-", "."]},
}
ROWS = "".join(f"{i},{i * i},no\n" for i in range(1, 3000))
REFUSED = {
    "it is empty": "\n \n",
    r"no column 'sold'. The nearest names: 'Solde'": "a,Solde\n1,2\n",
    "Its header has '1', '2', 'no'": "1,2,no\n",
    "name 'a' 2 times": "a,a,sold\n1,2,no\n",
    "line 3002 has fewer fields than the header's 3": f"a,b,sold\n{ROWS}\n1,2\n",
    "line 2 has more fields": f"a,b,sold\n1,2,5,no\n{ROWS}",
    "quote that is not closed": f'a,b,sold\n{ROWS}1,"2,no\n3,4,no\n',
    "row 3000 of the column 'b' has '12kg' among numbers": f"a,b,sold\n{ROWS}1,12kg,no\n",
    "row 1 of the column 'a' has 'm'": f"a,b,sold\nm,kg,\n{ROWS}",
    "Move the unit": "a,b,sold\n" + ROWS.replace(",no", " kg,no"),
    "'1,234', which may be 1234 or 1.234": 'a,sold\n"1,234",no\n5,no\n',
    "'1.234', which may be 1.234 or 1234": "a;sold\n1.234;no\n5;no\n",
    "'2.500', which may be": "a\tsold\n2.500\tno\n5\tno\n",
    "'01/02/2024'. Give --dates": "a,sold\n01/01/2024,no\n01/02/2024,no\n",
    "'soon' among dates": "a,sold\n2024-01-01,no\n2024-01-02,no\nsoon,no\n",
    "'1,5', and others have another decimal mark": "a;sold\n1,5;no\n2.5;no\n",
    "holds totals": "a,b,sold\nx,1,no\ny,2,no\nz,4,no\nx,8,no\nTotal,15,\n",
    "last row holds totals": f"a,b,sold\n{ROWS}4498500,8995500500,\n",
    "both 'no' and 'No.'": "a,sold\n1,no\n2,yes\n3,No.\n",
    "the target has 'None' among numbers": "a,sold\n1,None\n2,1\n3,2\n",
    "not utf-8 text": CLEAN.encode("cp1252"),
    "Give its --encoding": CLEAN.encode("utf-16"),
}


@pytest.fixture
def write(tmp_path):
    def write(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


def columns_of(path, target="sold", **options):
    return read_table(path, target=target, **options).to_dict(as_series=False)


def workbook(**sheets):
    book, file = pytest.importorskip("openpyxl").Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize("name", SAME)
def test_a_variant_gives_the_clean_table(name, write):
    assert columns_of(write(SAME[name])) == TABLE


@pytest.mark.parametrize("cause", REFUSED)
def test_a_doubtful_file_is_refused_with_its_cause(cause, write):
    with pytest.raises(ValueError, match=f"table.csv: .*{cause}"):
        columns_of(write(REFUSED[cause]))


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("a;sold\n1,5;2,5\n3,5;4,5\n", {}, [1.5, 3.5]),
        ("a;b;sold\n1.234;0,5;no\n", {}, [1234]),
        ("a;b;sold\n1.234;0.5;no\n", {}, [1.234]),
        ("a,sold\n1.234,no\n", {}, [1.234]),
        ("a;sold\n1.234;no\n", {"decimal": ","}, [1234]),
        ("a;sold\n1,234;no\n", {"decimal": ","}, [1.234]),
        ('a,sold\n"1,23,456",no\n', {}, [123456]),
        ("a,sold\n12.5%,no\n50 %,no\n", {}, [0.125, 0.5]),
        ("a,sold\n1,no\n2,no\n3+,no\n1,no\n3+,no\n", {}, ["1", "2", "3+", "1", "3+"]),
        ("a,sold\n12345678901234567,no\n", {}, ["12345678901234567"]),
        ("a,sold\n007,no\n", {"types": {"a": "number"}}, [7]),
        ("a,sold\n01/02/2024,no\n", {"dates": "day-first"}, [dt.datetime(2024, 2, 1)]),
        ("a,sold\n01/02/2024,no\n", {"dates": "month-first"}, [dt.datetime(2024, 1, 2)]),
        ('a,sold\n"two\nlines",no\n#1,no\n', {}, ["two\nlines", "#1"]),
        ('a\tsold\n"Hi" she said\tno\n', {}, ['"Hi" she said']),
        ("Mass, kg;a;sold\n1,5;2,5;3,5\n", {}, [2.5]),
        ("a,sold\n(12.5),no\n", {}, [-12.5]),
        ("a\nx, y\nz\n", {"target": "a"}, ["x, y", "z"]),
        ("a,b,sold\n1,1,y\n2,2,n\n3,3,y\n4,4,n\n10,10,y\n", {}, [1, 2, 3, 4, 10]),
        ("a,b,b,sold\n1,2,3,no\n", {"types": {"b": "ignore"}}, [1]),
        ("*,a,sold\n2,3,no\n", {}, [3]),
        ("a,sold\nNone,no\n,no\n", {}, ["None", None]),
        ("a:sold\n1:no\n", {"separator": ":"}, [1]),
        ("a,sold\né,no\n".encode("utf-16"), {"encoding": "utf-16"}, ["é"]),
        (",a,sold\n0,5,sold\n1,6,no\n", {}, [5, 6]),
        ('a\n1\n\n""\nNA\n', {"target": "a"}, [1, None, None]),
        ("a,b\n+1,1\n-1,2\n", {"target": "a"}, ["+1", "-1"]),
    ],
)
def test_a_column_is_read_as_it_was_meant(content, options, expected, write):
    assert columns_of(write(content), **options)["a"] == expected


def test_every_format_gives_the_same_table(write):
    rows, parquet = [list(TABLE), *zip(*TABLE.values(), strict=True)], io.BytesIO()
    pl.DataFrame(TABLE).write_parquet(parquet)
    for name, content in {
        "table.TSV.GZ": gzip.compress(parted("\t").encode()),
        "table.parquet": parquet.getvalue(),
        "table.xlsx": workbook(notes=[["A note"]], houses=[["Houses"], [], *rows]),
    }.items():
        assert columns_of(write(content, name)) == TABLE
        with pytest.raises(ValueError, match=r"not a whole gzip|cannot be read as"):
            columns_of(write(content[:-30], name))


def test_a_workbook_keeps_its_numbers_and_asks_which_sheet(write):
    rows = [["a", "sold"], [1.23456789e-12, True], ["NA", False], [1.234, True]]
    path = write(workbook(old=rows[:2], new=rows), "table.xlsx")
    expected = {"a": [1.23456789e-12, None, 1.234], "sold": ["TRUE", "FALSE", "TRUE"]}
    assert columns_of(path, sheet="new") == expected
    with pytest.raises(ValueError, match="--sheet one of 'old', 'new'"):
        columns_of(path)


def test_a_path_names_one_local_file(write, tmp_path):
    write("sold\nother\n", "table1.csv")
    assert columns_of(write(CLEAN, "table[1].csv")) == TABLE
    for path in tmp_path / "*.csv", tmp_path / "*.parquet", f"file://{tmp_path}/table1.csv":
        with pytest.raises(OSError, match=r"No such file|Invalid"):
            columns_of(path)


def test_new_rows_are_read_with_the_types_that_were_learnt(write):
    columns = [
        Column("id", "id"),
        Column("zip", "category", ("01234", "9021A")),
        Column("region", "category", ("EU", "NA")),
        Column("size", "number"),
    ]
    path = write("Size,note,note,region,zip\n007,x,,NA,1234\n,,,,\n1.5,3,,eu,?\n")
    table, notes = read_new_rows(Source(str(path)), columns)
    assert table.rows() == [(None, "01234", "NA", 7), (None, None, "EU", 1.5)]
    assert notes == ["Skipped the empty rows between others: 1."]
    assert "'zip' are new" in read_new_rows(Source(str(write("zip\n5\n"))), columns[:2])[1][0]
    with pytest.raises(ValueError, match="'size' has 'big', and needs a number"):
        read_new_rows(Source(str(write("size\nbig\n"))), columns[3:])
