import subprocess
import sys
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clusterflow import credentials
from clusterflow.credentials import conceal, hand_to_child_processes, redact, remember, reveal, scrub
from clusterflow.errors import InputError
from clusterflow.job import Job

URL = "postgresql://ann:hunter2@db/shop"


@pytest.fixture(autouse=True)
def nothing_known(monkeypatch):
    monkeypatch.setattr(credentials, "_addresses", {})


@given(st.text("zé@:/#?&%' \\*", min_size=1).filter(lambda text: text != "***"), st.sampled_from(["", "?user=a@b"]))
def test_any_password_is_masked_and_reaches_the_driver_whole(password, query):
    masked = conceal(f"postgresql://ann@corp:{password}@db:5432/shop{query}")
    assert masked == conceal(masked) == f"postgresql://ann@corp:***@db:5432/shop{query}"
    url = urlsplit(reveal(masked))
    assert (unquote(url.username), unquote(url.password), url.hostname) == ("ann@corp", password, "db")


@pytest.mark.parametrize("password", ["p@ss?x=SECRET", "123/x?a=SECRET", "1?user=SECRET", "p@s?sslmode=SECRET"])
@pytest.mark.parametrize("query", ["", "?sslmode=require&application_name=a@b"])
def test_a_password_that_looks_like_the_rest_of_a_url(password, query):
    masked = conceal(f"postgresql://ann:{password}@db/shop{query}")
    assert masked == f"postgresql://ann:***@db/shop{query}"
    assert unquote(urlsplit(reveal(masked)).password) == password


@pytest.mark.parametrize("password", ["hunter2", "a@b:c", "a&b", "a=b"])
def test_a_password_in_a_parameter(password):
    masked = conceal(f"postgresql://db:5432/shop?password={password}&sslmode=require")
    assert masked == "postgresql://db:5432/shop?password=***&sslmode=require"
    assert parse_qs(urlsplit(reveal(masked)).query) == {"password": [password], "sslmode": ["require"]}


@pytest.mark.parametrize(
    "address",
    [
        "postgresql:/ann:hunter2@db",
        "ann:hunter2@db/shop",
        "jdbc:postgresql://db/shop?user=ann&password=hunter2",
        "host=db Password = 'my hunter2' user=ann",
        "Server=db;Password=hunter2",
        f"env:{URL}",
    ],
)
def test_mistyped_addresses_are_masked_too(address):
    assert "hunter2" not in repr(Job(source=address))


@pytest.mark.parametrize(
    "address",
    [
        "postgresql://ann@db:5432/shop?user=a@b",
        "postgresql://[::1]:5432/shop?user=a@b",
        "s3://bucket/12:30/a@b.csv",
        "file:///C:/a@b.csv",
        "C:\\data\\a@b.csv",
        "out/has_password=true/what?",
    ],
)
def test_an_address_with_no_password_is_left_alone(address):
    assert conceal(address) == reveal(address) == address


def test_an_earlier_runs_password_is_left_to_the_driver():
    assert reveal("postgresql://ann:***@db/shop") == "postgresql://ann@db/shop"
    assert reveal("postgresql://db/shop?user=ann&password=***") == "postgresql://db/shop?user=ann"


def test_references(monkeypatch):
    for reference in ("env:SHOP_URL", "secret:shop"):
        with pytest.raises(InputError, match=reference.partition(":")[2]):
            reveal(reference)
    monkeypatch.setenv("SHOP_URL", URL + "\n")
    remember("secret:shop", URL)
    assert reveal("env:SHOP_URL") == reveal("secret:shop") == URL


def test_messages_lose_every_spelling_of_a_known_password():
    conceal("postgresql://ann:p@db/other")
    conceal("postgresql://ann:p%40ss word@db/shop")
    assert scrub('bad "p@ss word", "p%40ss%20word" or p%40ss word; stop') == 'bad "***", "***" or ***; stop'
    assert (
        redact(f"cannot open {URL} now\nmail ann@corp") == "cannot open postgresql://ann:***@db/shop now\nmail ann@corp"
    )


def test_child_processes_can_reveal(monkeypatch):
    monkeypatch.setenv("CLUSTERFLOW_CREDENTIALS", "")
    code = f"from clusterflow.credentials import reveal; print(reveal({conceal(URL)!r}))"
    hand_to_child_processes()
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == URL
