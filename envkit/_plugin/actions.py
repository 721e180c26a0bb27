"""What envkit does within conda's own commands."""

import contextlib
import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from conda.base.context import context

from envkit._hooks.files import SCRIPTS


def check(prefix: str, verbose: bool) -> int:
    from envkit._cli.findings_view import print_findings
    from envkit._doctor.diagnose import findings_for

    findings = findings_for(Path(prefix))
    if any(finding.code == "framework-missing" for finding in findings):
        print("GPU: there is no TensorFlow, JAX or PyTorch to check.\n")
    elif problems := [finding for finding in findings if finding.severity != "info"]:
        print("GPU: envkit found these problems:\n")
        print_findings(findings if verbose else problems)
    else:
        print("GPU: envkit found nothing wrong.\n")
    return 0


def fix(prefix: str, arguments: Namespace, confirm: Callable[[str], None]) -> int:
    from envkit._cli.fix_report import plan_text
    from envkit._doctor.diagnose import findings_for
    from envkit._findings import has_errors
    from envkit._fix.plan import Repair
    from envkit._fix.repair import repair

    def agreed(plan: Repair) -> bool:
        print(plan_text(plan))
        confirm("Repair the GPU stack?")  # which raises for no
        return True

    # `conda doctor --fix` runs every fixer, and a sound environment needs no hooks of ours.
    findings = findings_for(Path(prefix))
    if all(each.severity == "info" or each.code == "framework-missing" for each in findings):
        return 0
    if not repair(Path(prefix), agreed).is_empty:
        print("Activate the environment again. `conda envkit fix --undo` takes this back.")
    return int(has_errors(findings_for(Path(prefix))))


def after_change(command: str) -> int:
    prefix = Path(context.target_prefix)
    if context.dry_run or not (prefix / SCRIPTS / "layout.py").exists():
        return 0
    from envkit._cli.findings_view import print_findings
    from envkit._doctor.diagnose import findings_for
    from envkit._hooks.install import build_layout
    from envkit._machine.model import Machine, host_platform

    build_layout(prefix)
    # With no GPU in view, as a change of packages cannot have broken the driver.
    findings = findings_for(prefix, Machine(platform=host_platform()))
    if errors := [finding for finding in findings if finding.severity == "error"]:
        with contextlib.redirect_stdout(sys.stderr):  # stdout may be conda's JSON
            print(f"envkit: warning: the GPU stack in {prefix} is now broken.\n")
            print_findings(errors)
    return 0
