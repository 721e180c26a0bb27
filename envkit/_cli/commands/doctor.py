from argparse import Namespace

from envkit._cli import doctor_report, output
from envkit._cli.findings_view import findings_json
from envkit._cli.patient import patient_from
from envkit._doctor.diagnose import diagnose
from envkit._doctor.examine import examine
from envkit._errors import UsageError
from envkit._findings import has_errors
from envkit._recipes.catalog import bundled_catalog


def execute(arguments: Namespace) -> int:
    if arguments.json and arguments.markdown:
        raise UsageError("`--json` and `--markdown` are two forms of one report.", "Choose one.")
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
