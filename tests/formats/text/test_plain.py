"""Plain rows are counted without parsing, and converted by Arrow. Nothing may depend on that."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dataspot.errors import DataError
from dataspot.formats.text import csv_pass, dialect

USUAL = ["7", str(2**53 + 1), "0.5", "true", "2026-03-01", "2026-03-01 10:00", "x", ""]
USUAL += ["2026-03-01T10:00:00.5+01:00"]
ODD = ["-0", "+7", "07", " 7", '"7"', '""', "NA", "9" * 16, "9" * 19, "1e5", "1e400", "1.234", "."]
ODD += ["0x1", "tRue", "2026-02-29", "0000-01-01", "2026/03/01", "2026-03-01 10:00Z", " "]
ODD += ["2026-03-01 10:00:00.1234567", '"a\nb"', '"a', '"a" ', '"a\\"b"', "1,5", "1;5", "\n"]
OPTIONS = [{}, {"null_values": "NA"}, {"decimal_mark": ","}, {"escape": "\\"}, {"quote": "none"}]
OPTIONS += [{"empty_rows": "keep"}, {"trim": True}, {"date_formats": "%Y-%d-%m"}]


def outcome(csv, text, options):
    try:
        dataset = csv(text, **options)
        because = [dataset.because(name) for name in dataset.schema.names]
        values = [
            batch.cast(dataset.schema).to_struct_array().to_string()
            for batch in dataset.batches(dataset.schema.names)
        ]
        return dataset.layouts[0].unit_rows, dataset.schema, because, values
    except DataError as error:
        return str(error)


@settings(max_examples=150)
@given(
    st.lists(st.sampled_from(USUAL), min_size=1, max_size=2),
    st.lists(st.sampled_from(USUAL + ODD), min_size=2, max_size=2),
    st.sampled_from(",;"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(OPTIONS),
)
def test_the_result_is_that_of_parsing_every_row(csv, piece_bytes, usual, odd, mark, end, options):
    piece_bytes(150)
    rows = [usual] * (400 // (len("".join(usual)) + len(usual)))
    table = [["ab", "cd"], *rows, odd, *rows]
    text = "".join(mark.join(row[: len(usual)]) + end for row in table)
    quick = outcome(csv, text, options)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(csv_pass, "plain_rows", lambda *arguments: None)
        assert quick == outcome(csv, text, options)


def test_plain_rows_are_parsed_once(csv, piece_bytes, monkeypatch):
    piece_bytes(1000)
    parsed, parse = [], dialect.Dialect.parse
    monkeypatch.setattr(
        dialect.Dialect, "parse", lambda *given: parsed.append(len(given[1])) or parse(*given)
    )
    text = "id,at,note\n" + "".join(f'{n},2026-03-01 10:00,"a, b"\n' for n in range(2000))
    dataset = csv(text)
    assert sum(parsed) <= 1000
    assert dataset.layouts[0].ascending == {"id"}
    assert dataset.column("id") == list(range(2000))
    assert sum(parsed) <= 1000 + len(text)


def test_a_plain_row_may_be_longer_than_a_piece(csv, piece_bytes):
    piece_bytes(1000)
    notes = ["x"] * 500 + ["y" * 300] + ["x"] * 500
    assert csv("id,note\n" + "".join(f"1,{note}\n" for note in notes)).column("note") == notes
