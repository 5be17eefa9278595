"""`firth serve` validates its settings before it starts."""

import pytest


@pytest.mark.parametrize(
    ("name", "text", "phrase"),
    [
        ("API_KEYS", "", "set but empty"),
        ("API_KEYS", "sécret", "only ASCII"),
        ("API_KEY", "Bearer s3cr3t", "with no space"),
        ("SECRET", "sécret", "Did you mean FIRTH_API_KEYS"),
        ("MAX_OPEN_SIZE", "1,024MB", "such as 500MB"),
        ("APIKEYS", "sécret", "Did you mean FIRTH_API_KEYS"),
        ("API_TOKEN", "sécret", "Did you mean FIRTH_API_KEYS"),
        ("CORS_ORIGIN", "https://a.example", "Did you mean FIRTH_CORS_ORIGINS"),
        ("ALLOWED_HOSTS", "https://a.example", "without a scheme"),
        ("TRUSTED_HOSTS", "a.example", "Did you mean FIRTH_ALLOWED_HOSTS"),
        ("CORS_ORIGINS", "a.example", "such as https://"),
        ("RATE_LIMIT", "10 a second", "such as 100/second"),
        ("MAX_OPEN_SIZE", "lots", "FIRTH_MAX_OPEN_SIZE"),
        ("REQUIRED_MODELS", "m@", "not a REF"),
        ("TRUSTED_PROXIES", "proxy", "FIRTH_TRUSTED_PROXIES"),
    ],
)
def test_invalid_setting_prevents_startup(run_cli, monkeypatch, name, text, phrase):
    monkeypatch.setenv(f"FIRTH_{name}", text)
    result = run_cli("serve", "--port", 0)
    assert result.exit_code == 1
    assert phrase in result.stderr
    assert "sécret" not in result.output


def test_url_as_allowed_host_is_a_usage_error(run_cli):
    result = run_cli("serve", "--port", 0, "--allowed-host", "https://a.example")
    assert result.exit_code == 2
    assert "without a scheme" in result.stderr
