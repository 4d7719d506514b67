"""A synthetic LORELEI pack."""

import pytest

from softgaz.corpus import NIL, Mention, Sentence
from softgaz.formats.corpora.lorelei import read_lorelei_pack
from softgaz.utils.errors import InputError
from support import EDL_HEADER, write_lorelei_pack


def test_read_lorelei_pack_aligns_links_and_counts_drops(tmp_path, capsys):
    documents = {
        "IL_1": "Bank of Kigali opens\nየአፍሪካ Ada",
        "IL_2": "not annotated",
        "ENG_1": "Paris",
    }
    annotations = [
        ("IL_1:8-13", "5", "GPE", "NAM"),  # nested
        ("IL_1:0-13", "NIL00012", "ORG", "NAM"),
        ("IL_1:0-13", "NIL00012", "ORG", "NAM"),  # repeated
        ("IL_1:22-25", "3|4", "GPE", "NAM"),  # starts inside a token
        ("IL_1:27-29", "9", "PER", "NOM"),
        ("IL_1:15-25", "9", "PER", "NAM"),  # crosses segments
        ("IL_9:0-1", "9", "PER", "NAM"),
        ("ENG_1:0-4", "1", "GPE", "NAM"),
    ]
    write_lorelei_pack(tmp_path, documents, annotations)
    assert read_lorelei_pack(tmp_path) == [
        Sentence(("Bank", "of", "Kigali", "opens"), (Mention(0, 3, "ORG", NIL),)),
        Sentence(("የአፍሪካ", "Ada"), (Mention(0, 1, "LOC", "3|4"),)),
    ]
    report = capsys.readouterr().err
    for note in (
        "kept 2",
        "1 widened",
        "2 dropped: repeated",
        "1 dropped: not within",
        "1 dropped: the doc",
    ):
        assert note in report


def test_read_lorelei_pack_accepts_spreadsheet_export(tmp_path):
    write_lorelei_pack(tmp_path, {"IL_1": "Ada"}, [])
    with pytest.raises(InputError, match="no row of its"):
        read_lorelei_pack(tmp_path)
    row = '"run"\t"m"\t"Ada"\t"IL_1:0-2"\t"7"\t"PER"\t"NAM"\r\n'
    (tmp_path / "il_edl.tab").write_text(EDL_HEADER.upper() + row)
    (tmp_path / "._il_edl.tab").write_bytes(b"\0\5\26\7\xff")
    assert read_lorelei_pack(tmp_path)[0].mentions == (Mention(0, 1, "PER", "7"),)


def test_read_lorelei_pack_error_names_cause(tmp_path):
    with pytest.raises(InputError, match="not a LORELEI pack"):
        read_lorelei_pack(tmp_path)
    write_lorelei_pack(tmp_path, {"IL_1": "a"}, [("IL_1", "1", "PER", "NAM")])
    with pytest.raises(InputError, match="il_edl.tab:2: expected"):
        read_lorelei_pack(tmp_path)
