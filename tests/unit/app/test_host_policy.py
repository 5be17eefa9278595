"""Normalisation of host names, and the policy for the Host header."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from firth_app.api.host_names import normalise_host
from firth_app.api.middleware.host_validation import HostPolicy
from firth_app.api.settings import load_settings


@pytest.mark.parametrize(
    ("bind_host", "allowed", "rejected"),
    [
        (
            "127.0.0.1",
            ["localhost", "LocalHost.:8000", "localhost:", "127.0.0.1:1", "127.8.9.1", "[::1]:80", "[0:0::1]"],
            ["", "a.example", "localhost.a.example", "127.0.0.1.a.example", "localhost@a.example", "192.0.2.7"],
        ),
        ("::1", ["[::ffff:127.0.0.1]"], ["localhost:80:80", "localhost,a.example", "[localhost]", "[::1%a.example]"]),
        ("192.0.2.7", ["192.0.2.7:8000", "localhost"], ["192.0.2.8", "192.0.2.7.a.example"]),
        ("2001:DB8::7", ["[2001:db8:0::7]:8000"], ["[2001:db8::8]", "[2001:db8::7"]),
        ("Vectors.lan", ["vectors.lan:8000"], ["a.vectors.lan"]),
        ("0.0.0.0", ["0.0.0.0:8000", "192.0.2.7:8000", "[2001:db8::7]", "localhost"], ["a.example", "1.2.3.4.example"]),
        ("::", ["[::]:8000", "[2001:db8::7]:8000", "192.0.2.7"], ["a.example"]),
    ],
)
def test_default_policy_allows_only_loopback_and_bound_addresses(bind_host, allowed, rejected):
    policy = HostPolicy([], bind_host)
    assert [host for host in allowed + rejected if policy.is_allowed(host.encode(), None)] == allowed


@pytest.mark.parametrize(
    ("setting", "allowed", "rejected"),
    [
        ("API.example.:8443, replica_1,", ["api.example", "replica_1:8000", "localhost"], ["a.api.example"]),
        ('["*.example.com"]', ["a.example.com", "a.b.example.com."], ["example.com", "badexample.com"]),
        ("[2001:db8::7],2001:db8::8,[2001:db8::9]", ["[2001:db8::7]", "[2001:db8::8]", "[2001:db8::9]"], ["[::2]"]),
        ("bücher.example", ["xn--bcher-kva.example"], ["bucher.example"]),
        ("*", ["a.example", "192.0.2.7"], []),
    ],
)
def test_allowed_hosts_setting_extends_the_policy(monkeypatch, setting, allowed, rejected):
    monkeypatch.setenv("FIRTH_ALLOWED_HOSTS", setting)
    policy = HostPolicy(load_settings().allowed_hosts, None)
    assert [host for host in allowed + rejected if policy.is_allowed(host.encode(), None)] == allowed


@given(st.ip_addresses(v=6).filter(lambda address: not address.ipv4_mapped), st.integers(0, 65_535), st.text())
@pytest.mark.slow
def test_normalise_host_is_canonical_and_idempotent(address, port, text):
    assert normalise_host(f"[{address.exploded.upper()}]:{port}") == str(address)
    assert (name := normalise_host(text)) is None or normalise_host(name) == name
