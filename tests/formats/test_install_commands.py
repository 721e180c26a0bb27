"""Every word of an install command is taken or named, however the command was typed or typeset."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from envkit._formats.project.read import read_project
from envkit._plan.project.rewrite import Rewrite, report_reading


@pytest.fixture
def read(tmp_path):
    """Return the packages that are taken, and what is said to be passed over, by severity."""

    def run(text, name="README.md"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, "utf-8")
        project, rewrite = read_project(str(tmp_path)), Rewrite([])
        report_reading(rewrite, project)
        said = {found.severity: found.evidence or found.message for found in rewrite.findings}
        return [*map(str, project.entries)], said

    return run


def fenced(command):
    return f"# Lab\n\n## Install\n\n```\n{command}\n```\n"


COMMANDS = [
    "pip install six \u201cplots>=1\u201d",
    "pip install six \u2018plots>=1\u2019",
    "pip install six \u201eplots>=1\u201c",
    "pip install six \u00abplots>=1\u00bb",
    'pip install six "plots>=1\u201d',
    'pip install six "plots>=1',
    "pip install six plots\u22651",
    "pip\u00a0install\u00a0six\u202fplots>=1",
    "pip install six\u3000plo\u200bts\uff1e\uff1d1",
    "pip\tinstall six plots >= 1",
    "pip install six, plots>=1",
    "pip install \u2013upgrade six \u2014no-cache-dir \u2013U plots>=1",
    "pip install six &quot;plots&gt;=1&quot;",
    "pip&nbsp;install six &ldquo;plots&#62;=1&rdquo;",
    "pip install six ^\n  plots^>=1",
    "pip install six ^\nMore? plots>=1",
    "pip install six `\n  'plots>=1'",
    "pip install `\n  six `\n>> plots>=1",
    "pip install six \\  # first\n  # the second\n  plots>=1 \\",
    "pip install six \\ plots>=1",
    "pip install six&&pip install plots>=1",
    "pip install six;pip install 'plots>=1; python_version > \"3\"'",
    "pip install six >log 2>&1 plots>=1",
    "(lab) me@host:~/lab$ pip install six plots>=1",
    "[me@host lab]$ pip install six plots>=1",
    "root@1f2e:/# pip install six plots>=1",
    "me@mac lab % pip install six plots>=1",
    "PS C:\\My lab> py -3.10 -m pip install six plots>=1",
    "(base) C:\\lab>.venv\\Scripts\\pip.exe install six plots>=1",
    "\u276f pip install six plots>=1",
    "\u279c  lab pip install six plots>=1",
    ">>> pip install six plots>=1",
    "In [1]: %pip install six plots>=1",
    "!{sys.executable} -m pip install six plots>=1",
    "$pip install six plots>=1",
    "sudo -H /usr/bin/pip3 --proxy there install six plots>=1",
    'CMAKE_ARGS="-DA=1 -DB=2" uv pip install six plots>=1',
    "conda run -n lab python -m pip install six plots>=1",
]
PAGES = [
    "Run `pip install six\nplots>=1` first.",
    "Run ``pip install six plots>=1``, and go on.",
    "Run <code>pip install six plots&gt;=1</code> first.",
    '<pre><code class="sh">pip install six\npip install plots&gt;=1\n</code></pre>',
    "<p>pip install six<br>pip install plots&gt;=1</p>",
    "1. **pip install six plots\\>=1**",
    "> ```\n> pip install six \\\n>   plots>=1\n> ```",
    "| Linux | pip install six plots>=1 |",
    "Install\n^^^^^^^\npip install six plots>=1",
    f"![logo](data:image/png;base64,{'A' * 2_000_000})\n\n    pip install six plots>=1",
]


@pytest.mark.parametrize("text", [*map(fenced, COMMANDS), *PAGES], ids=lambda text: text[-60:])
def test_a_command_however_it_was_written(read, text):
    assert read(text) == (["six", "plots>=1"], {})


@pytest.mark.parametrize(
    "text",
    [
        "# escape=`\nRUN pip install six `\n  plots>=1",
        "RUN pip install six \\\n\n  plots>=1",
        "#!/usr/bin/env -S docker build -t python . -f\nRUN pip install six plots>=1",
        'RUN ["python", "-m", "pip", "install", "six", "plots>=1"]',
        'RUN PIP_INSTALL="pip install" && $PIP_INSTALL six plots>=1',
    ],
)
def test_a_dockerfile_s_own_forms(read, text):
    assert read(text, "Dockerfile") == (["six", "plots>=1"], {})


@pytest.mark.parametrize(
    ("command", "severity", "word"),
    [
        ("pip install git+https://example.invalid/plots", "warning", "example.invalid/plots"),
        ("pip install dist\\plots", "warning", "plots"),
        ("pip install \u2013r plots.txt", "warning", "-r plots.txt"),
        ("pip install -e .[plots]", "warning", "-e .[plots]"),
        ("pip install $PLOTS", "warning", "$PLOTS"),
        ("pip install $(cat my plots)", "warning", "$(cat my plots)"),
        ("pip install <path to plots>", "warning", "<path to plots>"),
        ("pip install plots=1", "warning", "plots=1"),
        ("pip install six \u2013 draws plots", "warning", "draws plots"),
        ('bash -c "pip install plots"', "warning", "plots"),
        ("pip install jax[tpu] plots", "info", "jax[tpu] plots"),
        ("pip install six==1", "info", "six==1"),
        ("pip install --pre six \u2013index-url there", "info", "--pre --index-url there"),
        ("# pip install plots", "info", "plots"),
        ("pip install six  # or: pip install plots", "info", "plots"),
        ("```\nYou can pip install plots, if you like.\n```", "info", "plots"),
        ("```\n## Demo\n```\npip install plots", "info", "plots"),
    ],
)
def test_what_is_not_taken_is_named(read, command, severity, word):
    taken, said = read(fenced(f"pip install six\n{command}"))
    assert (taken, [*said]) == (["six"], [severity])
    assert word in said[severity]


def test_a_package_that_is_named_like_a_file(read):
    assert read(fenced("pip install ruamel.yaml")) == (["ruamel-yaml"], {})


def test_nothing_is_said_of_a_file_that_is_read_anyway(read):
    read("six", "requirements.txt")
    assert read(fenced("pip install -U -r ./requirements.txt")) == (["six"], {})


def test_an_address_is_named_without_its_password(read):
    _, said = read(fenced("pip install six https://me:hunter2@example.invalid/a.zip"))
    assert said["warning"].endswith("line 6: https://example.invalid/a.zip")


def test_a_long_command_is_read_to_its_end(read):
    names = [f"plots-and-charts-number-{number}" for number in range(1000)]
    assert read(fenced(f"pip install {' '.join(names)}")) == (names, {})


def test_every_guide_is_read_and_every_other_script_is_named(read):
    for number, name in enumerate(["README", "README.rst", "INSTALL.md", "docs/install.md"]):
        read(f"pip install plots{number}", name)
    read("export A=1", "env.sh")
    read("pip install six", "setup.sh")
    taken, said = read("pip install more", "scripts/install_more.sh")
    assert sorted(taken) == ["plots0", "plots1", "plots2", "plots3", "six"]
    assert said["info"].startswith("These files are not read: scripts/install_more.sh.")


NOISE = st.sampled_from(
    [*"\"'\u201c\u201d\u2013^`\\$()<[],=@*:", "--pre", "-e", "-c", "x/y", "cpu"]
)


@settings(max_examples=200, suppress_health_check=list(HealthCheck))
@given(st.lists(NOISE, max_size=4), st.lists(NOISE, max_size=4))
def test_no_noise_hides_a_package(read, before, after):
    taken, said = read(fenced(f"pip install six {' '.join(before)} plots {' '.join(after)}"))
    assert "plots" in " ".join([*taken, *said.values()])


@pytest.mark.parametrize("name", ["README.md", "Dockerfile"])
def test_apts_packages_come_from_conda_forge_or_are_named(read, name):
    command = "sudo apt-get -qq install -y ffmpeg libsndfile1 libobscure-dev && pip install six"
    taken, said = read(fenced(command) if name == "README.md" else f"RUN {command}", name)
    assert sorted(taken) == ["ffmpeg", "libsndfile", "six"]
    assert "libobscure-dev" in str(said)
