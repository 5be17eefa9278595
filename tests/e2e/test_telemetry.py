"""No dependency contacts a host that the user did not name."""

import os
import subprocess
import sys

ONNXRUNTIME_STUB = """
import os
print(os.environ.get("ORT_DISABLE_TELEMETRY"))
def disable_telemetry_events(): print("events disabled")
def SessionOptions(): raise SystemExit
"""


def test_onnxruntime_telemetry_is_disabled_before_its_import(tmp_path):
    (tmp_path / "onnxruntime.py").write_text(ONNXRUNTIME_STUB)
    script = (
        f"import os, sys; sys.path.insert(0, {str(tmp_path)!r}); import firth;"
        "print(os.environ['ORT_DISABLE_TELEMETRY']);"
        "from firth.algorithms.elmo_onnx import ElmoSession; ElmoSession({})"
    )
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "0"}
    result = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert result.stdout.splitlines() == ["1", "1", "events disabled"], result.stderr
