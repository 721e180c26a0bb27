import shlex
from argparse import Namespace

from envkit._cli import options, output
from envkit._cli.findings_view import findings_json, print_findings
from envkit._findings import has_errors
from envkit._project.era import last_commit
from envkit._project.read import read_project
from envkit._project.review import Review, Wishes, review
from envkit._recipes.catalog import Catalog, bundled_catalog


def execute(arguments: Namespace) -> int:
    project, catalog = read_project(arguments.file), bundled_catalog()
    machine = options.machine_from(arguments, catalog)
    result = review(catalog, project, machine, Wishes(last_commit=last_commit(project.files)))
    if arguments.json:
        output.print_json(
            {
                "framework": result.framework,
                "version": result.version and str(result.version),
                "cuda": result.cuda and str(result.cuda),
                "recipe": result.stack and result.stack.recipe.name,
                "findings": findings_json(result.findings),
            }
        )
    else:
        print_findings(result.findings)
        output.print_text(_verdict(result, catalog, arguments.file))
    return int(has_errors(result.findings))


def _verdict(result: Review, catalog: Catalog, path: str) -> str:
    if result.framework is None:
        return "The project's framework is undecided."
    title = catalog.frameworks[result.framework].title
    if result.version is None:
        return f"The project needs {title}, and its release is undecided."
    cuda = f" and CUDA {result.cuda}" if result.cuda else ""
    verdict = f"The project needs {title} {result.version}{cuda}."
    if result.obstacles:
        return verdict
    how = "with these changes" if result.changes else "as it is"
    return f"{verdict}\nTo build it {how}: envkit create -f {shlex.quote(path)}"
