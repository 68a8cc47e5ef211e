"""Rows come out the same from every format, and damage costs only the row that it is in."""

import csv
import gzip
import io
import json
import zipfile
from datetime import datetime
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from mtjudge import InputError
from mtjudge.tables import limits, read_rows, stem

KNOWN = {"id", "the_text", "system"}.__contains__
TYPED = [
    {"ID": "007", "The Text": 'Où, dit-il;\n"l\u2019école" | €\t?', "Note": None},
    {"ID": "8", "The Text": "no", "Note": "1.10"},
]
ROWS = [dict(zip(("id", "the_text", "note"), row.values(), strict=True)) for row in TYPED]


def delimited(rows, separator=","):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator="\n")
    writer.writerows([rows[0], *(row.values() for row in rows)])
    return text.getvalue()


TEXTS = {
    "t.jsonl": "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in TYPED),
    "t.json": json.dumps(TYPED, ensure_ascii=False, indent=2),
    "wrapped.json": json.dumps({"v": 1, "golden": TYPED}, ensure_ascii=False, indent=2),
    "t.yaml": yaml.dump(TYPED, allow_unicode=True, width=999),
    "wrapped.yml": yaml.dump({"rows": TYPED}, allow_unicode=True, width=999),
    "t.csv": delimited(TYPED),
    "t.tsv": delimited(TYPED, "\t"),
}


def read(name, data=None, **options):
    if data is not None:
        Path(name).write_bytes(data.encode() if isinstance(data, str) else data)
    return list(read_rows(Path(name), **{"known": KNOWN} | options))


def values(name, data=None, **options):
    return [row for _, row in read(name, data, **options)]


def salvage(name, data):
    """The ids that were read, and the lines that were not."""
    skipped = {}
    return [row["id"] for row in values(name, data, skip=skipped.__setitem__)], skipped


def refusal(name, data=None):
    with pytest.raises(InputError) as caught:
        read(name, data)
    return str(caught.value)


def workbook(*sheets, edit=lambda sheet: None):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    edit(sheet)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def with_sheet(xml):
    saved = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(workbook([]))) as old, zipfile.ZipFile(saved, "w", 8) as new:
        for name in old.namelist():
            new.writestr(name, xml if name.endswith("sheet2.xml") else old.read(name))
    return saved.getvalue()


def sheet_xml(more):
    rows = "".join(
        f'<row><c t="inlineStr"><is><t>{text}</t></is></c></row>' for text in ("id", "a_x000D_\nb")
    )
    return (
        '<worksheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main">'
        f'<dimension ref="A1:XFD1048576"/><sheetData>{rows}{more}</sheetData></worksheet>'
    )


@pytest.mark.parametrize("name", TEXTS)
def test_every_way_of_saving_text_gives_the_same_rows(name):
    text = TEXTS[name]
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"):
        for line_end in ("\n", "\r\n", "\r"):
            saved = f"\n\n{text}\n\n".replace("\n", line_end).encode(encoding)
            assert values(name, saved) == ROWS, (encoding, line_end)
    assert values(name, text.replace("The Text", "THE-TEXT").replace("ID", "id")) == ROWS
    assert values(name, f"```\n{text}\n```\n") == ROWS
    assert values(name, f"# Golden set, 2026\n\n{text}", titles=True) == ROWS
    assert values(name, gzip.compress(text.encode())) == ROWS
    assert values(f"{name.upper()}.GZ", gzip.compress(text.encode("utf-16"))) == ROWS


def saved_as(text, encoding):
    return f'id,the_text\n1,Plain\n2,"{text}"\n'.encode(encoding)


@pytest.mark.parametrize(
    "text",
    [
        "Que veut dire «\xa0déjà été\xa0»\xa0?",
        "Où est «\xa0l\u2019œuf\xa0»\xa0?",
        "È già là, però?",
        "¿Qué año, señor?",
        "„Gruß“",
        "Hääyö",
        "½ ÷ ¾ ± 2°?",
    ],
)
def test_western_text_is_read_with_one_notice_that_shows_a_line(text, caplog):
    for _ in range(2):
        assert values("t.csv", saved_as(text, "cp1252"))[1]["the_text"] == text
    assert caplog.messages == [
        f"{Path.cwd()}/t.csv:3: the file is not Unicode, so it is read as Windows-1252. "
        f'If its letters come out wrong, save it as UTF-8.\n  2,"{text}"'
    ]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Kto to mówi?\nCzy będę mogła wrócić?", "Czy bêdê mog³a wróciæ?"),
        ("Jaký je?\nKdo napsal tuto větu včera?", "Kdo napsal tuto vìtu vèera?"),
    ],
)
def test_the_notice_shows_a_line_that_a_wrong_encoding_garbles(text, shown, caplog):
    read("t.csv", saved_as(text, "cp1250"))
    assert caplog.messages[0].endswith(f'\n  {shown}"')


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("text", ["{[<^>]}", "é", "Ã© \ufffd", "你好😀", "Привет", "känns sökt"])
def test_unicode_is_read_as_it_is_with_no_notice(text, encoding, caplog):
    assert values("t.csv", saved_as(text, encoding))[1]["the_text"] == text
    assert not caplog.messages


@pytest.mark.parametrize("texts", [["Où?", "Là", "Déjà"], ["你好", "谢谢", "再见"]])
@pytest.mark.parametrize("line", [1, 2, 3])
def test_one_damaged_byte_in_utf_8_costs_only_its_row(texts, line):
    rows = [f'{{"id": "{text}"}}\n'.encode() for text in texts]
    rows[line - 1] = rows[line - 1][:9] + b"\xe9" + rows[line - 1][10:]
    ids, skipped = salvage("t.jsonl", b"".join(rows))
    assert (ids, list(skipped)) == (texts[: line - 1] + texts[line:], [line])
    assert refusal("t.jsonl").startswith(f"t.jsonl:{line}: the text is not UTF-8")


@pytest.mark.parametrize(
    ("name", "lines"),
    list(zip(TEXTS, [[1, 2], [2, 7], [4, 9], [1, 4], [2, 5], [2, 4], [2, 4]], strict=True)),
)
def test_each_row_has_its_line(name, lines):
    assert [line for line, _ in read(name, TEXTS[name])] == lines


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("top", ["", "sep={0}\n", "ID\n{0}{0}\nBy: Ann, Bo; Cy{0}2026{0}\n\n"])
def test_the_separator_and_the_header_are_found(separator, top):
    text = top.format(separator) + delimited(TYPED, separator) + f"{separator * 2}\n"
    assert values("t.csv", text) == values("t.txt", text) == ROWS


@pytest.mark.parametrize(
    ("name", "text", "rows"),
    [
        ("t.csv", 'id\nWell, no\n"a\nb"', [{"id": "Well, no"}, {"id": "a\nb"}]),
        ("t.csv", 'id, x\n1, "a, b"\n2', [{"id": "1", "x": "a, b"}, {"id": "2", "x": None}]),
        ("t.csv", ",id\n0,a\n\ufeff,id\n,b", [{"column_1": "0", "id": "a"}, {"id": "b"}]),
        ("t.csv", "Title\na;b;c\n1;2;3\n", [{"a": "1", "b": "2", "c": "3"}]),
        ("t.csv", "id,x\n1," + "y" * 200_000, [{"id": "1", "x": "y" * 200_000}]),
        ("t.tsv", 'id\tx\n1\t"Hi" in French?', [{"id": "1", "x": '"Hi" in French?'}]),
        ("t.json", '["a", "b"]', [{"text": "a"}, {"text": "b"}]),
        ("t.json", '{"system": "s", "v": 1, "prompts": ["a"]}', [{"system": "s", "text": "a"}]),
        ("t.json", '{"id": 1, "x": [{"ID": 1.50}]}', [{"id": "1", "x": [{"id": "1.50"}]}]),
        ("t", '{"id": NaN, "x": true}', [{"id": None, "x": True}]),
        ("t.yaml", "id: 007\n---\nid: no\nx: true", [{"id": "007"}, {"id": "no", "x": True}]),
        ("t.yaml", "- &a {id: 1, x: ~}\n- {<<: *a, id: 2}", [{"id": n, "x": None} for n in "12"]),
        ("t.yaml", r'["\ud83d\ude00"]', [{"text": "😀"}]),
    ],
    ids=lambda value: str(value)[:20],
)
def test_other_shapes(name, text, rows):
    assert values(name, text) == rows


def test_a_sheet_is_read_as_it_is_shown():
    def edit(sheet):
        sheet["A5"].number_format, sheet["B6"].number_format = "000", "0%"
        sheet.merge_cells("C5:C6")

    rows = [["Golden set"], [], ["ID", "The Text", "Note"], [], [7, 7.0, "both"], ["007", 0.15]]
    rows += [[0.1 + 0.2, datetime.fromisoformat("2026-01-31"), True], ["x", " ", "#N/A"]]
    assert read("t.xlsx", workbook([["Read me"]], rows, edit=edit)) == [
        (5, {"id": "007", "the_text": "7", "note": "both"}),
        (6, {"id": "007", "the_text": "15%", "note": "both"}),
        (7, {"id": "0.3", "the_text": "2026-01-31", "note": True}),
        (8, {"id": "x", "the_text": None, "note": None}),
    ]
    assert values("t.xlsx", with_sheet(sheet_xml(""))) == [{"id": "a\nb"}]


def test_parquet_is_read_across_batches_with_numbers_as_text():
    rows = [{"ID": float(n), "Talk": [{"Role": "user", "N": n}], "X": True} for n in range(2500)]
    table = pa.Table.from_pylist(rows).append_column("f", pa.array([0.1] * 2500, pa.float32()))
    table = table.append_column("nan", pa.array([float("nan")] * 2500))
    pq.write_table(table, "t.parquet", row_group_size=1100)
    assert read("t.parquet") == [
        (
            n + 1,
            {"id": f"{n}", "talk": [{"role": "user", "n": f"{n}"}]}
            | {"x": True, "f": "0.1", "nan": None},
        )
        for n in range(2500)
    ]


CELLS = st.text("ab ,;|\t\n\"'\\{}[]#:\0é😀\u2028\x85").filter(str.strip)


@settings(max_examples=60)
@given(st.lists(CELLS, min_size=1, max_size=4), st.sampled_from(",;\t|"), st.booleans())
def test_any_text_survives(tmp_path_factory, texts, separator, plain):
    folder = tmp_path_factory.getbasetemp()
    rows = [{"id": str(n), "the_text": text} for n, text in enumerate(texts)]
    assert values(folder / "t.csv", delimited(rows, separator)) == rows
    assert values(folder / "t.json", json.dumps({"data": rows}, ensure_ascii=plain)) == rows
    assert values(folder / "t.yaml", yaml.dump(rows, default_style='"')) == rows


@given(st.sampled_from(sorted(TEXTS)), st.integers(0, 250), st.binary(max_size=4), st.booleans())
def test_damage_gives_rows_or_a_message(tmp_path_factory, name, at, noise, lenient):
    data, skip = TEXTS[name].encode(), (lambda *_: None) if lenient else None
    path = tmp_path_factory.getbasetemp() / name
    try:
        json.dumps(
            read(path, data[:at] + noise + data[at + 2 :], skip=skip), ensure_ascii=False
        ).encode()
    except InputError as error:
        assert str(error).startswith(f"{path}:")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    ("name", "whole", "last"),
    [("t.jsonl", '\n{"id": "é"}\n', '{"id": "你好"}'), ("t.csv", "id,x\né,a\n", '"你好",')],
)
def test_a_file_cut_anywhere_in_its_last_row_loses_that_row(name, whole, last, encoding):
    data = (whole + last).encode(encoding)
    for end in range(len(whole.encode(encoding)) + 1, len(data)):
        ids, skipped = salvage(name, data[:end])
        assert (ids, list(skipped)) == (["é"], [3]), end


@pytest.mark.parametrize(
    ("name", "top", "row"), [("t.gz", "", '{"id":%d}'), ("t.csv", "id\n", "%d")]
)
def test_a_cut_gzip_gives_the_rows_before_the_cut(name, top, row):
    data = gzip.compress((top + "".join(row % n + "\n" for n in range(2000))).encode())
    ids, skipped = salvage(name, data[: len(data) // 2])
    assert len(ids) > 500
    assert ids == [str(n) for n in range(len(ids))]
    assert skipped == {len(ids) + 1 + bool(top): "the file is cut short"}


@pytest.mark.parametrize(
    ("name", "data", "lines"),
    [
        ("t.jsonl", '[INFO] go\n{"id": 1}\n{"id": "cu\n{"id": [\n{"id": 2}\n"x"', [1, 3, 4, 6]),
        ("t.jsonl", b'{"id": 1}\n{"id": "\x81"}\n{"id": 2}', [2]),
        ("t.jsonl", '{"id": 1}\n' + '{"id": "x\n' * 3000 + '{"id": 2}', list(range(2, 3002))),
        ("t.json", '[\n {\n  "id": 1\n },\n {\n  x: [\n  {"id": 9}]\n },\n {"id": 2}\n]', [5]),
        ("t.json", '[{"id": 1},\n{"id": 2},\n', [3]),
        ("t.csv", 'id,x\n9,"open\n1,a\n9,b,c\n2,"d"\n', [2, 4]),
    ],
    ids=lambda value: str(value)[:20],
)
def test_reading_goes_on_after_a_broken_row(name, data, lines):
    ids, skipped = salvage(name, data)
    assert (ids, list(skipped)) == (["1", "2"], lines)


def test_half_a_character_is_repaired_only_where_rows_may_be_skipped():
    assert salvage("t.jsonl", r'{"id": "a\ud83d"}') == (["a\ufffd"], {})
    assert refusal("t.jsonl").startswith("t.jsonl:1: a \\u escape is half of a character.")


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("t.jsonl", 'Title\n{"id": 1}', ":1: this is not a JSON object"),
        ("t.jsonl", '{"id": 1 "x": 2}', ":1: this is not a JSON object (a comma or a closing"),
        ("t.jsonl", "{'id': 1}", ":1: this is not a JSON object (a field's name in double quotes"),
        ("t.jsonl", r'{"id": "C:\dir"}', ":1: this is not a JSON object (a backslash is not"),
        ("t.jsonl", '["a", "b"]\n["c", "d"]', ":2: this is not a JSON object"),
        ("t.csv", "id,x\n1,a,b", ":2: the header has 2 cells, and this row has 3. Put double"),
        ("t.csv", 'id,x\n1,"a\n2,b\n', ":2: a quote is not closed"),
        ("t.csv", "id,x,ID\n1,2,3", ":1: the field 'id' appears twice. Keep one."),
        ("t.csv", "id,x\n1,你好世界".encode("gbk"), ":2: the text is not UTF-8"),
        ("t.yaml", "- id: 1\n  ID: 2", ":2: the field 'id' appears twice."),
        ("t.yaml", "- id: é\n- id: \x07", ":2: holds a control character."),
        ("t.yaml", "- [a]", ":1: this is not a row"),
        ("t.xlsx", workbook([["id"], ["#N/A"]]), ":2: cell A2 holds the error #N/A."),
        ("t.xlsx", workbook([["id"], ["=1+1"]]), ":2: the formula in cell A2 has no stored value."),
        ("t.xlsx", workbook([["id"]], [["id"]]), ": the sheets 'Sheet1', 'Sheet2' all hold rows."),
        ("t.xlsx", b"PK\x03\x04", ": is not a readable XLSX workbook. Unpack"),
        ("t.xls", b"\xd0\xcf\x11\xe0", ": is an .xls workbook"),
        ("t.parquet", "version 1", ": is not a readable Parquet file. It may"),
        ("t.gz", b"\x1f\x8b" + b"x" * 20, ": the gzip data is damaged. Copy"),
        ("missing.parquet", None, ": cannot be read"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_place_and_cause(name, data, message):
    assert refusal(name, data).startswith(name + message)


def aliases(first):
    return f"- &a0 {first}\n" + "".join(f"- &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(25))


def parquet(column):
    pq.write_table(
        pa.table({"id": column}), saved := io.BytesIO(), compression="zstd", store_schema=False
    )
    return saved.getvalue()


def repeated(text, count):
    return pa.DictionaryArray.from_arrays(pa.repeat(0, count), [text])


ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
BOMBS = {
    "aliases.yaml": (lambda: aliases("[]"), "more than 20,000,000 values"),
    "long-aliases.yaml": (lambda: aliases("x" * 1000), "expands to more than"),
    "loop.yaml": (lambda: "- &a [*a]", "alias with no anchor"),
    "chain.yaml": (lambda: aliases("[" * 30 + "]" * 30), "deeper than 32 levels"),
    "flow.yaml": (lambda: "[" * 1_000_000, "deeper than 32 levels"),
    "block.yaml": (lambda: "- " * 1_000_000, "deeper than 32 levels"),
    "nested.json": (lambda: "[" * 1_000_000, "nested hundreds of levels"),
    "nested.jsonl": (lambda: '{"a":\n' * 100_000, "nested hundreds of levels"),
    "zeros.jsonl.gz": (lambda: gzip.compress(bytes(2**20)) * 20, "expands to more than"),
    "blank.csv": (lambda: "id,x" + "\n" * 1_000_000, "more than 100,000 empty rows"),
    "wide.csv": (lambda: "id" + ",x" * 5000, "more than 1,000 columns"),
    "zip.xlsx": (lambda: with_sheet(" " * 2**23), "expands to more than"),
    "blank.xlsx": (lambda: with_sheet(sheet_xml('<row r="1048576"/>')), "100,000 empty rows"),
    "entities.xlsx": (
        lambda: with_sheet(f'<!DOCTYPE w [<!ENTITY e0 "x">{ENTITIES}]>' + sheet_xml("&e9;")),
        "is not a readable XLSX workbook",
    ),
    "rows.parquet": (lambda: parquet(pa.nulls(10_000_001)), "more than 10,000,000 rows"),
    "page.parquet": (lambda: parquet(["x" * 2**23]), "expands to more than"),
    "dictionary.parquet": (lambda: parquet(repeated("x" * 10**5, 1000)), "expands to more than"),
    "list.parquet": (
        lambda: parquet(pa.ListArray.from_arrays([0, 1000], repeated("x" * 10**5, 1000))),
        "expands to more than",
    ),
}


@pytest.mark.parametrize("name", BOMBS)
def test_a_bomb_is_refused(name, monkeypatch):
    monkeypatch.setattr(limits, "ANY_FILE_MAY_EXPAND_TO", 2**22)  # Keeps the bombs small.
    make, message = BOMBS[name]
    assert message in refusal(name, make())


@pytest.mark.parametrize(
    "name", ["v1.3.jsonl.gz", "v1.3.JSON", "v1.3.gz", "v1.3", "in.csv/v1.3.parquet"]
)
def test_a_stem_keeps_the_dots_of_a_version(name):
    assert stem(Path(name)) == "v1.3"


def test_a_byte_order_mark_means_utf_8_whatever_follows():
    Path("t.csv").write_bytes(b"\xef\xbb\xbfid,x\n1,caf\xe9 cr\xe8me\n")
    assert refusal("t.csv").startswith("t.csv:2: the text is not UTF-8")
