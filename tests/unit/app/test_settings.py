"""Parsing of the FIRTH_* environment variables."""

import pytest

import firth
from firth_app.api.settings import ServerSettings, load_settings


@pytest.mark.parametrize("text", ["a,b", " a, b,\r\n", "a\nb", '["a", "b"]', "'a','b'"])
@pytest.mark.parametrize("name", ["FIRTH_API_KEYS", "FIRTH_API_KEY"])
def test_api_keys_accept_common_list_syntaxes(monkeypatch, name, text):
    monkeypatch.setenv(name, text)
    assert [key.get_secret_value() for key in load_settings().api_keys] == ["a", "b"]


def test_default_max_open_size_is_half_of_the_memory_limit(monkeypatch):
    monkeypatch.setattr("firth_app.api.settings.get_memory_limit", lambda: 1 << 30)
    assert ServerSettings().max_open_size == 1 << 29


def test_unrelated_variables_do_not_prevent_startup(monkeypatch, caplog):
    for name in ("PORT", "API_SERVICE_HOST", "PORT_8000_TCP", "HOST"):
        monkeypatch.setenv(f"FIRTH_{name}", "x")
    monkeypatch.setenv("FIRTH_MAX_OPEN_SIZE", "4Gi")
    assert load_settings().max_open_size == 4 << 30
    assert caplog.messages == ["Warning: FIRTH_HOST is not a setting, and is ignored."]


def test_both_api_key_variables_are_an_error(monkeypatch):
    monkeypatch.setenv("FIRTH_API_KEY", "a")
    monkeypatch.setenv("FIRTH_API_KEYS", "b")
    with pytest.raises(firth.InputError, match="Both"):
        load_settings()
