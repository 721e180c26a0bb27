"""pip requirements in conda's words."""

from packaging.requirements import Requirement
from packaging.specifiers import Specifier
from packaging.utils import canonicalize_name

# Where conda-forge's name for a package is not PyPI's.
_CONDA_NAMES = {
    "build": "python-build",
    "duckdb": "python-duckdb",
    "fastjsonschema": "python-fastjsonschema",
    "flatbuffers": "python-flatbuffers",
    "graphviz": "python-graphviz",
    "libclang": "python-clang",
    "ml-dtypes": "ml_dtypes",
    "msgpack": "msgpack-python",
    "opt-einsum": "opt_einsum",
    "tables": "pytables",
    "torch": "pytorch",
    "typing-extensions": "typing_extensions",
    "tzdata": "python-tzdata",
    "xxhash": "python-xxhash",
}
_PIP_NAMES = {conda: pip for pip, conda in _CONDA_NAMES.items()} | {
    "brotli-python": "brotli",
    "dask-core": "dask",
    "matplotlib-base": "matplotlib",
    "opencv": "opencv-python",
    "py-opencv": "opencv-python",
    "py-xgboost": "xgboost",
    "seaborn-base": "seaborn",
}


def pip_name(conda_name: str) -> str:
    return _PIP_NAMES.get(conda_name, canonicalize_name(conda_name))


def conda_spec(requirement: str) -> str:
    parsed = Requirement(requirement)
    name = canonicalize_name(parsed.name)
    clauses = ",".join(sorted(map(_clause, parsed.specifier), reverse=True))
    return f"{_CONDA_NAMES.get(name, name)} {clauses}".strip()


def _clause(specifier: Specifier) -> str:
    version = specifier.version.partition("+")[0]
    if specifier.operator in ("==", "==="):
        return version if version.endswith("*") else f"=={version}"
    return f"{specifier.operator}{version}"
