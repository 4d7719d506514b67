"""Splitting raw text into passages, sentences and tokens."""

import textwrap
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from softgaz.formats.documents.reader import DocumentReader
from softgaz.text.segmentation import TokenCache, split_sentences, split_tokens
from support import split_passages


def segment(text, known=()):
    return " | ".join(
        " ".join(t.text for t in s)
        for s in split_sentences(TokenCache(known).split_tokens(text), extended_initials=True)
    )


@pytest.mark.parametrize(
    "text, expected",
    [
        ("ሰላም፣ ዓለም። ጠ/ሚ መጡ፧ አዎ፡፡ እሺ", "ሰላም ፣ ዓለም ። | ጠ/ሚ መጡ ፧ | አዎ ፡፡ | እሺ"),
        ("አዲስ፡አበባ፡ ነው", "አዲስ አበባ ፡ ነው"),
        ("ශ්\u200dරී ලංකාවේ තිබේ. එස්. බී. ගියා෴", "ශ්\u200dරී ලංකාවේ තිබේ . | එස් . බී . ගියා ෴"),
        ("वह दिल्ली गया। क्यों? हाँ॥", "वह दिल्ली गया । | क्यों ? | हाँ ॥"),
        ("Cafe\u0301 w’u Rwanda, 3.5 (10:30)", "Cafe\u0301 w’u Rwanda , 3.5 ( 10:30 )"),
        ('J. Doe said "go." Then left.', 'J . Doe said " go . " | Then left .'),
        (
            "@ab_c #JNU👨‍👩‍👧🇮🇳👍🏽 https://x.example/a?b=1, pic.x.org/Z9",
            "@ab_c #JNU 👨‍👩‍👧 🇮🇳 👍🏽 https://x.example/a?b=1 , pic.x.org/Z9",
        ),
    ],
)
def test_segmentation_handles_scripts(text, expected):
    assert segment(text) == expected


def test_known_abbreviation_keeps_period():
    assert (
        segment("Prof. Ada of the U.S. left.", {"Prof.", "U.S."}) == "Prof. Ada of the U.S. left ."
    )


@given(
    st.text(
        st.characters(exclude_characters="፡\x1c\x1d\x1e\x1f", exclude_categories=["Cf", "Cs"])
        | st.sampled_from("a. #@'")
    )
)
def test_segmentation_loses_only_whitespace(text):
    sentences = split_sentences(TokenCache().split_tokens(text), extended_initials=True)
    tokens = [token for sentence in sentences for token in sentence]
    assert tokens == split_tokens(text)
    assert all(text[token.start : token.end] == token.text for token in tokens)
    assert "".join("".join(t.text for t in tokens).split()) == "".join(text.split())


def test_segmentation_follows_unicode_properties():
    assert segment("Ո՞վ եկավ։ Ես։ ᱥᱟᱱ᱾ ᱛᱟ") == "Ո՞վ եկավ ։ | Ես ։ | ᱥᱟᱱ ᱾ | ᱛᱟ"


def test_known_word_keeps_leading_apostrophe():
    assert segment("'Yan sanda, 'kwana'", {"’yan"}) == "'Yan sanda , ' kwana '"


PROSE = (
    "The ferry that left on Monday morning was commanded by Grace Atieno Odhiambo, who had sailed "
    "between Kisumu and Port Bell for twenty years and knew every rock on the way to Lake Victoria."
)


@pytest.mark.parametrize("width", range(40, 95, 6))
def test_unwrap_joins_lines_but_not_headline(width):
    text = f"Ferry news\n{textwrap.fill(PROSE, width)}\n\nThe end.\n"
    passages = [" ".join(passage.text.split()) for passage in split_passages(text)]
    assert passages == ["Ferry news", PROSE, "", "The end."]


@pytest.mark.parametrize(
    "text",
    [
        "Kisumu\nPort Bell\nMwanza\n",
        "Ferry captain honoured by the county of Kisumu\nFloods close the road from Mwanza to "
        "Musoma\nNew ferry is bought for the port of Entebbe\n",
        "- the ferry that left on Monday for the port of Kisumu\n- the ferry that left on "
        "Tuesday for the port of Jinja\n- no other.\n",
        "A ferry left on Monday for the port of Kisumu.\nAnother left on Tuesday for the port of "
        "Jinja.\n",
    ],
)
def test_unwrap_keeps_lists_and_headlines(text):
    assert [passage.text for passage in split_passages(text)] == text.splitlines()


WORDS = st.sampled_from(
    ["pesa", "M-PESA", "UN", "other", "B-12", "word,", "text", "#", "1", "e-mail", "ሰላም.", "\t"]
)


@given(
    st.lists(
        st.lists(
            WORDS | st.text(st.characters(categories=["L", "P", "S"]), max_size=4), max_size=5
        ),
        max_size=6,
    )
)
def test_document_reader_loses_no_character(tmp_path_factory, lines):
    text = "Juma " + "".join(" ".join(words) + "\n" for words in lines).replace("፡", "")
    (path := tmp_path_factory.getbasetemp() / "raw.txt").write_text(text, encoding="utf-8")
    tokens = [
        token for passage in DocumentReader([path]).read_passages() for token in passage.tokens
    ]
    assert "".join(token.text for token in tokens) == "".join(text.split())


@pytest.mark.parametrize(
    "text, sentences",
    [
        ("गीता जयपुर गई. वह घर पर है. मैं पटना में था. डॉ. के. राव आए.", 4),
        ("ཟླ་བ་ཡོང་། ཉི་མ་སོང་།", 2),
        ("Ré. Diop est là. 한 . 국", 2),
    ],
)
def test_segmentation_is_equal_in_nfc_and_nfd(text, sentences):
    for form in ("NFC", "NFD"):
        assert segment(unicodedata.normalize(form, text)).count("|") + 1 == sentences


def test_unwrap_keeps_long_headline():
    text = "Ferry captain is honoured in Kisumu by the governor of the county, Peter Otieno"
    text += "\nGrace Atieno spoke.\n"
    assert [passage.text for passage in split_passages(text)] == text.splitlines()


def test_inner_bom_is_not_token():
    assert segment('\ufeff"Juma \ufeffaliona \u200b') == '" Juma aliona'
