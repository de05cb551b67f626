"""Secrets are hidden, and other text is left as it is."""

import pytest

from updater.system.excerpt import excerpt
from updater.system.logins import Logins
from updater.system.secrets import mask_variables, redact

pytestmark = pytest.mark.usefixtures("environment")


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("https://ci:made-up@host/simple", "https://****@host/simple"),
        ("https://made-up@host/", "https://****@host/"),
        ("https://ci:made@up@host/", "https://****@host/"),
        ("https://ci:made/up@host/", "https://****@host/"),
        (f"-i https://ci:{'T0k3n' * 100}@host/ here", "-i https://****@host/ here"),
        ("https://host/f?X-Amz-Expires=3&X-Amz-Signature=abc", "https://host/f?****"),
        ("https://host/f?sv=1&sig=abc#sha256=00", "https://host/f?****#sha256=00"),
        ("(https://host/f?private_token=abc)", "(https://host/f?****)"),
        ("https://host/f?t=abc: gone", "https://host/f?****: gone"),
        ("https://host/f?YWJj==", "https://host/f?****"),
    ],
)
def test_a_login_or_query_in_any_url_is_hidden(text, shown):
    assert redact(text) == shown


@pytest.mark.parametrize(
    "text",
    [
        "https://ci:${TOKEN}@host/simple?token=${TOKEN}",
        "git+ssh://git@host/repo.git@v1",
        "git+https://host/repo.git@v1",
        "https://host:8080/scope/@name/file",
        "lib @ https://host/lib.whl; write to me@example.invalid",
        "https://host/f?raw=true&dl=1",
        "token=abc is a setting",
    ],
)
def test_text_that_is_no_secret_is_left(text):
    assert redact(text) == text


@pytest.mark.parametrize(
    ("url", "value", "text", "shown"),
    [
        ("https://ci:${X}@host/", "made/up-1", "sent made/up-1 or made%2Fup-1", "sent ${X} or ${X}"),
        ("https://host/${X}/simple", "made-up-1", "https://host/made-up-1/simple/a/", "https://host/${X}/simple/a/"),
        ("https://host/t-${X}/", "made-up-1", "https://host/t-made-up-1/a/", "https://host/t-${X}/a/"),
        ("https://host/?t=${X}", "made-up-1", "https://host/a/?t=made-up-1", "https://host/a/?t=${X}"),
        ("${X}", "https://ci:made-up-1@host/simple", "it said made-up-1", "it said ****"),
        ("${X}", "https://host/word/simple/", "https://host/word/simple/a/", "${X}/a/"),
        ("${X}", "https://host/word/simple", "https://host/word/files/a.whl", "https://host/****/files/a.whl"),
        ("${X}", "https://host/word/simple", "https://other/simple/", "https://other/simple/"),
        ("https://host/${X}", "simple", "simple-app is simple", "simple-app is simple"),
        ("https://host/${X}", "simple", "https://host/simple/simple-app/", "https://host/${X}/simple-app/"),
        ("https://${X}:p@host/", "ci", "ci is in scipy", "ci is in scipy"),
        ("https://ci:${X}@host/", "test", "pytest runs a test", "pytest runs a test"),
        ("https://ci:${X}@host/", "1.0", "lib 1.0", "lib 1.0"),
    ],
)
def test_the_value_of_a_variable_is_hidden_where_it_could_leak(environment, url, value, text, shown):
    environment["X"] = value
    Logins().register(url)
    assert redact(text) == shown


def test_a_link_to_another_host_is_masked_by_the_address_that_led_to_it(environment):
    environment["X"] = "https://host:8443/Abc+def/simple"
    assert mask_variables("https://cdn/Abc%2Bdef/a.whl: host is down", "${X}") == "https://cdn/****/a.whl: **** is down"


def test_an_excerpt_has_no_part_of_a_login():
    assert excerpt(f"-i https://ci:{'T0k3n' * 100}@host/simple lib", 21) == "-i https://host/... ..."
