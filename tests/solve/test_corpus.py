"""What the commands plan against one frozen index. The cases are data, in tests/cases/plans."""

import json
import os
import shlex
import textwrap
from datetime import datetime, time, timezone

import pytest
from ruamel.yaml import YAML
from support.changes import publish_changes
from support.packages import Channel, Index
from support.projects import write_project
from support.server import serve
from support.tools import PYTHONS, ROOT
from support.user import User

PLANS = ROOT / "tests/cases/plans"
INDEX = PLANS / "index.yaml"
CASES = [
    pytest.param(path, name, case, id=name.replace(" ", "-"))
    for path in sorted({*PLANS.glob("*.yaml")} - {INDEX})
    for name, case in YAML(typ="safe").load(path).items()
]
# Every case is for one machine, whichever runs the tests.
MACHINE = ("--gpu=8.6", "--driver=580")


@pytest.fixture(scope="module")
def frozen_mirror(stacks_mirror, tmp_path_factory):
    root, rows = tmp_path_factory.mktemp("frozen") / "mirror", YAML(typ="safe").load(INDEX)
    publish_changes(stacks_mirror.root, root)
    for name, version, uploaded, *requires in rows["wheels"]:
        Index(root / "simple").add(name, version, requires=requires, uploaded=uploaded)

    channel = Channel(root / "conda-forge")
    for path in channel.root.glob("*/repodata.json"):
        listed = json.loads(path.read_text())
        channel.records += [*listed["packages"].values(), *listed["packages.conda"].values()]
    for subdir, packages in rows["conda"].items():
        for name, version, uploaded, *depends in packages:
            channel.add(name, version, depends=depends, subdir=subdir)
            built = datetime.combine(uploaded, time(), timezone.utc)
            channel.records[-1]["timestamp"] = int(built.timestamp()) * 1000
    channel.add("last", "1")  # writes the index once more, with the last row's time
    with serve(root) as server:
        yield server


@pytest.fixture
def user(user, frozen_mirror):
    user.use_mirror(frozen_mirror.url)
    return user


@pytest.fixture(scope="module")
def environment_after(frozen_mirror, shared_cache, tmp_path_factory):
    """Cases with the same steps share an environment, since a dry run leaves it as it was."""
    built = {}

    def build(steps, files):
        key = (*steps, *files.items()) if " -f " in steps[0] else (*steps,)
        if key not in built:
            builder = User(tmp_path_factory.mktemp("builder"), shared_cache, frozen_mirror.url)
            project, prefix = project_of(builder, files), builder.home / "env"
            for command, *arguments in map(shlex.split, steps):
                if command == "create":
                    arguments += [*MACHINE, "--no-verify"]
                builder.envkit(command, "-p", prefix, *arguments, cwd=project)
            built[key] = prefix
        return built[key]

    return build


@pytest.fixture(scope="module")
def unfrozen(frozen_mirror):
    """The real Python and what comes with it, whose versions are those of the day of fetching."""
    return {record["name"] for record in json.loads((PYTHONS / "records.json").read_text())}


def project_of(user, files):
    (folder := user.home / "project").mkdir()
    return write_project(folder, files)


def described(package):
    """A package of a new environment, of a change, or of two platforms."""
    if "after" in package:
        return f"{package['name']} {package['before']} -> {package['after']}"
    if "there" in package:
        return f"{package['name']} {package['version']} -> {package['there']}"
    return f"{package['name']} {package['version']}"


def summary(done, unfrozen):
    """Return what a command decided, without the wording in which it said so."""
    report = json.loads(done.stdout)

    def listed(packages, source=None):
        frozen = (package for package in packages if package["name"] not in unfrozen)
        return sorted(described(package) for package in frozen if package.get("source") == source)

    decided = {
        "status": done.returncode,
        "error": report.get("error", {}).get("code"),
        "frameworks": [
            f"{release['framework']} {release['version']}"
            for release in report.get("frameworks", ())
        ],
        "stack": [f"{part} {value}" for part, value in report.get("stack", {}).items()],
        "conda": listed(report.get("packages", ()), "conda"),
        "pip": listed(report.get("packages", ()), "pip"),
        "kept": sorted(report.get("kept", ())),
        "lost_pins": sorted(
            f"{pin['requested']} -> {pin['version']}" for pin in report.get("lost_pins", ())
        ),
        "findings": sorted({finding["code"] for finding in report.get("findings", ())}),
    }
    for platform, differences in report.get("differences", {}).items():
        decided[platform] = listed(differences)
    return {key: value for key, value in decided.items() if value}


def record(path, name, decided):
    """Replace the end of one case. The rest of the file keeps its comments and its layout."""
    lines = ["  expected:"]
    for key, value in decided.items():
        # A line may break between the items of a list, and not inside one.
        items = [item.replace(" ", "\0") for item in value] if isinstance(value, list) else None
        text = f"    {key}: [{', '.join(items)}]" if items else f"    {key}: {value}"
        lines += textwrap.wrap(text, 100, subsequent_indent=" " * 6, break_on_hyphens=False)
    expected = "\n".join(lines).replace("\0", " ")
    cases = path.read_text().strip().split("\n\n")
    [index] = (index for index, case in enumerate(cases) if f"{name}:" in case.splitlines())
    cases[index] = cases[index].partition("\n  expected:")[0] + f"\n{expected}"
    path.write_text("\n\n".join(cases) + "\n")


@pytest.mark.parametrize(("path", "name", "case"), CASES)
def test_plan(user, environment_after, unfrozen, path, name, case):
    files, (command, *arguments) = case.get("files", {}), shlex.split(case["command"])
    if "environment" in case:
        arguments += ["-p", environment_after(case["environment"], files)]
    if command != "export":  # which installs nothing anyway
        arguments.append("--dry-run")
    project = project_of(user, files)
    done = user.envkit(command, *arguments, *MACHINE, "--json", cwd=project, status=None)
    for named in case.get("refusal_names", ()):
        assert named in done.stderr
    decided = summary(done, unfrozen)
    if os.getenv("RECORD_PLANS"):
        record(path, name, decided)
        pytest.skip("The plan was recorded, and not compared.")
    assert decided == case["expected"], done.stdout
