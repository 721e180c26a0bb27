"""From a failure's output to its cure."""

import json
import re

import pytest
from support.tools import ROOT

from envkit._base.remedies import Load, ProvideName
from envkit._diagnose.explain.diagnose import explain
from envkit._diagnose.explain.tracebacks import last_failure, remedy_for
from envkit._formats.project.python_file import names_used

CASES = ROOT / "tests" / "cases"
START = "Traceback (most recent call last):\n"
IN_PACKAGE = '  File "/env/lib/python3.10/site-packages/{}", line 3, in <module>\n    {}\n'


@pytest.mark.parametrize(
    "case", json.loads((CASES / "repairs.json").read_text()), ids=lambda case: case["file"]
)
def test_a_reported_failure_gets_its_cure(case):
    findings = explain([(CASES / case["file"]).read_text()])
    if case["fix_pattern"]:
        assert re.search(case["fix_pattern"], findings[0].fix)
    else:
        assert findings == []


@pytest.mark.parametrize(
    ("frames", "error", "needed"),
    [
        ([("a/b.py", "import c")], "No module named 'c.d'", ProvideName("c.d", "a/b.py")),
        (
            [("a/b.py", "np.float"), ("numpy/__init__.py", "raise AttributeError(name)")],
            "AttributeError: module 'numpy' has no attribute 'float'.",
            ProvideName("numpy.float", "a/b.py"),
        ),
        (
            [("a/b.py", "np.Inf")],
            "AttributeError: `np.Inf` was removed in the NumPy 2.0 release.",
            ProvideName("numpy.Inf", "a/b.py"),
        ),
        (
            [("a/b.py", "from scipy.misc import imread")],
            "ImportError: cannot import name 'imread'",
            ProvideName("scipy.misc.imread", "a/b.py"),
        ),
        (
            [("a/b.py", "fit = lab.training.Trainer(gpus=1)")],
            "TypeError: Trainer.__init__() got an unexpected keyword argument 'gpus'",
            ProvideName("lab.training.Trainer.__init__", "a/b.py", keyword="gpus"),
        ),
    ],
)
def test_the_name_that_a_traceback_needs(frames, error, needed):
    log = START + "".join(IN_PACKAGE.format(*frame) for frame in frames) + error + "\n"
    assert needed in remedy_for(log).remedies


def test_an_error_that_was_survived_is_not_the_cause():
    survived = f"{START}ModuleNotFoundError: No module named 'yaml'\nGoing on without it.\n"
    assert (
        remedy_for(last_failure(f"{survived}{START}ZeroDivisionError: division by zero\n")) is None
    )


def test_a_name_that_python_has_removed_comes_before_its_fallback():
    remedy = remedy_for(last_failure((CASES / "logs/105.log").read_text()))
    assert remedy.remedies[0] == ProvideName("audioop", "pydub/utils.py")


def test_the_names_that_a_file_uses_leave_out_its_own_and_the_guarded():
    source = """
import numpy as np, cv2, json
from PIL import Image
np.int = int
def load(json):
    try:
        np.bool
    except AttributeError:
        pass
    return np.float, np.int, Image.ANTIALIAS, json.read(), cv2.dnn.readNet(1).forward
"""
    used = {name for name in names_used(source) if name.count(".")}
    assert used == {"numpy.float", "PIL.Image", "PIL.Image.ANTIALIAS", "cv2.dnn.readNet"}


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (
            "ImportError: /env/site-packages/ops/_C.cpython-310.so: undefined symbol: _ZN3foo",
            Load("app", "ops/_C.cpython-310.so"),
        ),
        ("TypeError: 'type' object is not subscriptable", Load("app", "ops/types.py", "3.9")),
        ("KeyError: 'HOME'", Load("app", "ops/types.py")),
    ],
)
def test_the_file_that_stops_an_import(error, expected):
    frames = (
        IN_PACKAGE.format("app/__init__.py", "import ops"),
        IN_PACKAGE.format("ops/types.py", "x"),
    )
    assert remedy_for(f"{START}{''.join(frames)}{error}\n").remedies[0] == expected


@pytest.mark.parametrize(
    ("file", "is_named"), [("site-packages/app/__init__.py", True), ("main.py", False)]
)
def test_explain_names_a_missing_name_unless_it_may_be_a_typing_error(user, file, is_named):
    log = f'{START}  File "/env/{file}", line 1, in <module>\n    from web.urls import quote\n'
    log += (
        "ImportError: cannot import name 'quote' from 'web.urls' (/env/site-packages/web/urls.py)"
    )
    said = user.envkit("explain", stdin=log, status=int(is_named)).stdout
    assert ("web.urls.quote" in said) == is_named
