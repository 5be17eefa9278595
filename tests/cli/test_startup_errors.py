"""Errors that `firth serve` and `firth train` report before they start work."""

import socket
import sys


def test_empty_host_is_rejected(run_cli):
    assert "--host is empty" in run_cli("serve", "--host", "").stderr


def test_port_in_use_error_names_port_flag(run_cli):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        result = run_cli("serve", "--port", listener.getsockname()[1])
    assert result.exit_code == 1
    assert "--port" in result.stderr


def test_missing_extra_error_has_install_command(run_cli, topic_corpus, monkeypatch):
    monkeypatch.setitem(sys.modules, "numba", None)
    assert "pip install '.[train]'" in run_cli("train", topic_corpus, "--name", "m").stderr
