"""Reading the output of gpusim's `probe_tf.py`."""

import json


def assert_compiled_within(prefix, done):
    result = json.loads(done.stdout)
    assert (result["ok"], result["xla"], result["missing"]) == (True, "ok", {})
    used = [
        *result["library_dirs"],
        *result["libdevice"],
        *(run["path"] for run in result["ptxas"]),
    ]
    assert result["libdevice"]
    assert result["ptxas"]
    assert all(path.startswith(f"{prefix}/") for path in used), used
