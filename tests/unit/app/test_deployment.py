"""The Dockerfile, the compose file and the proxy configuration agree with the server's settings."""

import yaml

from firth_app.api.settings import ServerSettings
from tests.support.paths import PROJECT_ROOT


def test_compose_binds_loopback_and_forwards_settings():
    services = yaml.safe_load((PROJECT_ROOT / "docker-compose.yml").read_text())["services"]
    ports = [port for service in services.values() for port in service.get("ports", ())]
    assert [port.partition(":")[0] for port in ports] == ["127.0.0.1"] * 2
    forwarded = ServerSettings.model_fields.keys() - {
        "bind_host",
        "drain_seconds",
        "shutdown_seconds",
        "workers_directory",
    }
    for name in ("api", *services["proxy"]["depends_on"]):
        assert services[name]["volumes"] == ["store:/store:ro"]
        assert name == "api" or f"{name}:8000" in (PROJECT_ROOT / "deploy/Caddyfile").read_text()
        assert name in services[name]["environment"]["FIRTH_ALLOWED_HOSTS"].split(",")
        assert {f"FIRTH_{setting.upper()}" for setting in forwarded} <= services[name]["environment"].keys()


def test_runtime_images_disable_onnxruntime_telemetry():
    runtime_stage = (PROJECT_ROOT / "Dockerfile").read_text().partition(" AS runtime\n")[2].partition("\nFROM ")[0]
    assert "ORT_DISABLE_TELEMETRY=1" in runtime_stage
