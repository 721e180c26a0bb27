"""What a run or a saved model has recorded of the environment that made it."""

import contextlib
import json
import re
import zipfile
import zlib
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

from envkit._base.errors import UsageError
from envkit._base.text import decode
from envkit._base.versions import parse_version
from envkit._formats.project.draft import MAX_BYTES, Draft, locate
from envkit._formats.project.pip_spec import parse_pip_spec
from envkit._formats.project.pyproject import minor_entry
from envkit._formats.project.requirements import RequirementsReader
from envkit._formats.project.yaml_file import YamlValue
from envkit._model.project import Location
from envkit._model.spec import Cutoff

# The keys under which MLflow's flavours and saved models state a package's version.
_VERSION_KEYS = {
    "_diffusers_version": "diffusers",
    "keras_version": "keras",
    "lgb_version": "lightgbm",
    "mlflow_version": "mlflow",
    "onnx_version": "onnx",
    "peft_version": "peft",
    "pytorch": "torch",
    "pytorch_version": "torch",
    "sentence_transformers": "sentence-transformers",
    "sklearn_version": "scikit-learn",
    "transformers": "transformers",
    "transformers_version": "transformers",
    "xgb_version": "xgboost",
}
# The Keras inside TensorFlow had version numbers of its own.
_TF_KERAS = {"2.1.6-tf": ">=1.9,<1.13", "2.2.4-tf": ">=1.13,<2.2", "2.3.0-tf": "==2.2.*"}
_TF_KERAS |= {"2.4.0": ">=2.3,<2.5"}
# transformers requires no framework, so the weights tell which one it ran on.
_WEIGHTS = {
    "pytorch_model*.bin": "torch",
    "*.safetensors": "torch",
    "tf_model*.h5": "tensorflow",
    "flax_model*.msgpack": "flax",
}


def read_wandb_metadata(path: Path, text: str, draft: Draft) -> None:
    record = _json_object(path, text)
    python = re.search(r"\d+\.\d+", str(record.get("python", "")))
    if version := parse_version(python[0] if python else None):
        draft.add(minor_entry(version, locate(path, text, "python")))
    draft.last_run = last_run(str(record.get("startedAt", "")), "the day of the recorded run")
    if script := record.get("codePath"):
        draft.scripts.append(path.parent / "code" / str(script))


def read_mlmodel(path: Path, text: str, draft: Draft) -> None:
    """The files beside it list what the model needs, so its own versions only narrow theirs."""
    model = YamlValue.parse(path, text)
    if not model["flavors"].is_mapping:
        raise model.place.error("there is no `flavors:` section", "Check that it is MLflow's file.")
    python = model["flavors"]["python_function"]["python_version"]
    if python.version:
        draft.add(minor_entry(python.version, python.place))
    for table in (model, *(flavor for _, flavor in model["flavors"].pairs)):
        for key, value in table.pairs:
            if key.text.endswith("_version"):
                _add_stated(key.text, value.text, value.place, draft)
    draft.last_run = last_run(model["utc_time_created"].text, "the day on which it was saved")


def read_python_env(path: Path, text: str, draft: Draft) -> None:
    """Read MLflow's `python_env.yaml`. Its build dependencies are only the installers."""
    environment, pip = YamlValue.parse(path, text), RequirementsReader(draft, (path,))
    if (python := environment["python"]).version:
        draft.add(minor_entry(python.version, python.place))
    for item in environment.list_at("dependencies"):
        pip.read_line(item.text, item.place)


def read_model_config(path: Path, text: str, draft: Draft) -> None:
    """Read the versions with which a model was saved, which later releases can usually load."""
    config = _json_object(path, text)
    inner = config.get("__version__")
    stated = {key: config[key] for key in config if key.endswith("_version")}
    for key, version in (stated | (inner if isinstance(inner, dict) else {})).items():
        _add_stated(key, str(version), locate(path, text, key), draft)
    names = {entry.name for entry in draft.entries}
    frameworks = [name for pattern, name in _WEIGHTS.items() if any(path.parent.glob(pattern))]
    if names & {"transformers", "diffusers"} and "torch" not in names:
        entry = parse_pip_spec([*frameworks, "torch"][0], Location(path, 1))
        draft.add(replace(entry, origin="model"))


def read_keras_archive(path: Path, draft: Draft) -> None:
    draft.files.append(path)
    try:
        with zipfile.ZipFile(path) as archive, archive.open("metadata.json") as member:
            text = decode(member.read(MAX_BYTES))
    except (OSError, KeyError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise UsageError(
            f"{path} is not an archive that Keras saved, with a metadata.json.",
            "If it is stored with Git LFS, fetch it. An HDF5 file is not read.",
        ) from error
    read_model_config(path, text, draft)


def states_a_version(text: str) -> bool:
    return any(f'"{key}"' in text for key in (*_VERSION_KEYS, "__version__") if "_version" in key)


def last_run(timestamp: str, reason: str) -> Cutoff | None:
    with contextlib.suppress(ValueError):
        return Cutoff(date.fromisoformat(timestamp[:10]), reason)
    return None


def _add_stated(key: str, text: str, place: Location, draft: Draft) -> None:
    """Add the package that a key names. A development version stands for its release."""
    version, spec = parse_version(text), None
    if key == "keras_version" and text in _TF_KERAS:
        spec = f"tensorflow{_TF_KERAS[text]}"
    elif key in _VERSION_KEYS and version:
        spec = f"{_VERSION_KEYS[key]}=={version.base_version}"
    if spec:
        draft.add(replace(parse_pip_spec(spec, place), origin="model"))


def _json_object(path: Path, text: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise Location(path, getattr(error, "lineno", 1)).error("this is not JSON") from error
    return value if isinstance(value, dict) else {}
