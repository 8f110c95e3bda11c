"""The cache of the parser's tables only ever saves time."""

from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import lark
import pytest

from bcast.frontend.parse_tables import cached_parser


class Words(lark.Transformer):
    start = "".join


def read(word):
    return cached_parser(f'!start: "{word}"+', Words()).parse(word * 2)


@pytest.fixture
def builds(tmp_path, monkeypatch):
    """Starts with an empty cache, and counts how often a grammar is read."""
    monkeypatch.setenv("BCAST_CACHE_DIR", str(tmp_path))
    with mock.patch("lark.lark.load_grammar", wraps=lark.lark.load_grammar) as load:
        yield lambda: load.call_count


def test_tables_follow_the_text_of_the_grammar(builds):
    assert [read(word) for word in "abab"] == ["aa", "bb", "aa", "bb"]
    assert builds() == 2


@pytest.mark.parametrize("kept", [0, 70, 300])
def test_damaged_tables_are_replaced(builds, tmp_path, capsys, kept):
    read("a")
    (tables,) = (tmp_path / "grammar").iterdir()
    tables.write_bytes(tables.read_bytes()[:kept])
    assert (read("a"), read("a"), builds()) == ("aa", "aa", 2)
    assert capsys.readouterr() == ("", "")


def test_a_cache_that_cannot_be_written(builds, tmp_path):
    (tmp_path / "grammar").touch()
    assert (read("a"), read("a"), builds()) == ("aa", "aa", 2)


def test_concurrent_runs_leave_one_file(builds, tmp_path):
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(read, "a" * 8)) == {"aa"}
    assert len(list((tmp_path / "grammar").iterdir())) == 1
