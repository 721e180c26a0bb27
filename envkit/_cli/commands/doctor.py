from argparse import Namespace

from envkit._cli import doctor_report, output
from envkit._cli.findings_view import findings_json, print_findings
from envkit._cli.patient import patient_from
from envkit._doctor.diagnose import diagnose
from envkit._doctor.examine import examine
from envkit._errors import UsageError
from envkit._findings import has_errors
from envkit._machine.model import host_platform
from envkit._prefix.locate import active_prefix, existing_prefix
from envkit._recipes.catalog import bundled_catalog
from envkit._settings.conda import read_conda_settings


def execute(arguments: Namespace) -> int:
    if arguments.json and arguments.markdown:
        raise UsageError("`--json` and `--markdown` are two forms of one report.", "Choose one.")
    if arguments.build:
        return _for_a_source_build(arguments)
    prefix, machine = patient_from(arguments)
    examination = examine(prefix, machine, arguments.cuda_root)
    findings = diagnose(bundled_catalog(), examination)
    if arguments.json:
        output.print_json({"prefix": str(prefix), "findings": findings_json(findings)})
    elif arguments.markdown:
        output.print_text(doctor_report.markdown_report(examination, findings))
    else:
        doctor_report.print_report(examination, findings)
    return int(has_errors(findings))


def _for_a_source_build(arguments: Namespace) -> int:
    from envkit._source_build.diagnose import build_findings

    prefix = None  # people build with the system's tools too
    if any((arguments.name, arguments.prefix, active_prefix())):
        prefix = existing_prefix(read_conda_settings(), arguments.name, arguments.prefix)
    findings = build_findings(prefix, arguments.platform or host_platform(), arguments.cuda_root)
    if arguments.json:
        output.print_json({"prefix": prefix and str(prefix), "findings": findings_json(findings)})
    elif arguments.markdown:
        output.print_text(doctor_report.build_markdown_report(prefix, findings))
    else:
        print_findings(findings)
        output.print_text(doctor_report.verdict(findings))
    return int(has_errors(findings))
