"""What envkit does within conda's own commands."""

import contextlib
import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from conda.base.context import context

from envkit._base.prefix import SCRIPTS


def check(prefix: str, verbose: bool) -> int:
    """Print the GPU section of `conda doctor`."""
    from envkit._cli.output import print_findings
    from envkit._model.catalog import bundled_catalog
    from envkit._operations.diagnose import doctor

    findings = doctor(Path(prefix)).findings
    if any(finding.code == "framework-missing" for finding in findings):
        print(f"GPU: there is no {bundled_catalog().titles('or')} to check.\n")
    elif problems := [finding for finding in findings if finding.severity != "info"]:
        print("GPU: envkit found these problems:\n")
        print_findings(findings if verbose else problems)
    else:
        print("GPU: envkit found nothing wrong.\n")
    return 0


def fix(prefix: str, arguments: Namespace, confirm: Callable[[str], None]) -> int:
    """Repair the GPU stack for `conda doctor --fix`."""
    from envkit._base.findings import has_errors
    from envkit._base.settings.settings import read_settings
    from envkit._cli.fix import plan_text
    from envkit._cli.progress import make_progress
    from envkit._model.target import SearchPaths
    from envkit._operations import fix as operation
    from envkit._operations.diagnose import doctor
    from envkit._operations.fix_plan import FixPlan
    from envkit._solve.solver import Solver

    def confirm_plan(plan: FixPlan) -> None:
        print(plan_text(plan))
        confirm("Repair the GPU stack?")  # which raises for no

    # `conda doctor --fix` runs every fixer, and a sound environment needs no hooks of ours.
    findings = doctor(Path(prefix)).findings
    if all(found.severity == "info" or found.code == "framework-missing" for found in findings):
        return 0
    solver = Solver(read_settings(), progress=make_progress())
    fixed = operation.fix(Path(prefix), None, SearchPaths(), solver, confirm_plan)
    if fixed.changed:
        print("Activate the environment again. `conda envkit fix --undo` takes this back.")
    return int(has_errors(fixed.findings))


def after_change(command: str) -> int:
    """Renew the layout after conda has changed an environment, and warn if that broke it."""
    prefix = Path(context.target_prefix)
    if context.dry_run or not (prefix / SCRIPTS / "layout.py").exists():
        return 0
    from envkit._base.host import host_platform
    from envkit._cli.output import print_findings
    from envkit._formats.pinned import mend_pinned
    from envkit._install.layout import build_layout
    from envkit._model.machine import Machine
    from envkit._operations.diagnose import doctor

    mend_pinned(prefix)
    build_layout(prefix)
    # The GPU is left out, since a change of packages cannot have broken the driver.
    findings = doctor(prefix, Machine(platform=host_platform())).findings
    if errors := [finding for finding in findings if finding.severity == "error"]:
        with contextlib.redirect_stdout(sys.stderr):  # stdout may be conda's JSON
            print(f"envkit: warning: the GPU stack in {prefix} is now broken.\n")
            print_findings(errors)
    return 0
