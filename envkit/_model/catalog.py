"""The catalog: reading and validating `recipes/`, and finding recipes by name."""

import functools
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from msgspec import field
from msgspec.structs import replace
from packaging.version import Version

from envkit._base.errors import EnvkitError, UsageError
from envkit._base.files import RECIPES
from envkit._base.versions import minor_of
from envkit._model.companions import Companion
from envkit._model.cpu_builds import CpuBuilds
from envkit._model.dates import ImportDates
from envkit._model.documents import (
    Record,
    convert,
    inherited_rows,
    invalid_data,
    load_document,
    read_data,
)
from envkit._model.platforms import DEFAULT_PLATFORM, has_cuda, platforms
from envkit._model.releases import Build, CudnnBuild, Framework, Recipe, Release, Toolkit

BUILD_SUFFIX = "-build"
_NAME = re.compile(r"(?P<stem>[a-z]+)(?P<version>\d+\.\d+(?P<patch>(\.\d+)+(\.post\d+)?)?)?-gpu")
# As pip, conda and people write a release: `tensorflow==2.9`, `pytorch=2.5.1` or `pytorch2.5`.
_OTHER_SPELLING = re.compile(
    r"(?P<name>[a-z]+)(-gpu)?\s*((?P<operator>==?)|-)?\s*"
    r"((?P<version>\d+\.\d+(\.\d+)*(\.post\d+)?)(\.\*)?(-gpu)?)?"
)
_OTHER_FILES = (
    "companions.yaml",
    "cpu.yaml",
    "cuda.yaml",
    "dates.yaml",
    "extensions.yaml",
    "gpus.yaml",
    "images.yaml",
    "modules.yaml",
    "platforms.yaml",
    "pythons.yaml",
    "source-builds.yaml",
)
_Rows = list[dict[str, Any]]


@dataclass(frozen=True, kw_only=True)
class Catalog:
    """The contents of a `recipes/` folder."""

    folder: Path
    releases: tuple[Release, ...]
    toolkits: Mapping[Version, Toolkit]
    cudnn: tuple[CudnnBuild, ...]
    ptx_drivers: Mapping[Version, str]
    cards: Mapping[str, Version]
    cuda_libraries: tuple[str, ...]  # how their names begin, without `lib`

    @functools.cached_property
    def frameworks(self) -> dict[str, Framework]:
        """The frameworks by name, with those that are likeliest to be a project's own first."""
        found = {release.framework.name: release.framework for release in self.releases}
        ranked = sorted(
            found.values(),
            key=lambda known: (known.auxiliary, known.pins_its_cuda, known.incidental),
        )
        return {framework.name: framework for framework in ranked}

    @functools.cached_property
    def companions(self) -> dict[str, Companion]:
        """The companions by name. They are read at first use, as `list` needs none."""
        path = self.folder / "companions.yaml"
        rows = read_data(path, dict[str, dict[str, Any]])
        return {
            name: convert({"name": name, **row}, Companion, f"{path}: {name}")
            for name, row in rows.items()
        }

    @functools.cached_property
    def dates(self) -> ImportDates:
        return read_data(self.folder / "dates.yaml", ImportDates)

    @functools.cached_property
    def cpu_builds(self) -> CpuBuilds:
        return read_data(self.folder / "cpu.yaml", CpuBuilds)

    def releases_on(self, platform: str, framework: str | None = None) -> list[Release]:
        """Return a platform's releases, or one framework's, oldest first within a framework.

        A platform with no CUDA has those of Linux that it can run.
        """
        table = platform if has_cuda(platform) else DEFAULT_PLATFORM
        listed = [
            release
            for release in self.releases
            if release.platform == table and framework in (None, release.framework.name)
        ]
        if table == platform:
            return listed
        builds = ((release, (*self.cpu_builds.of(release, platform),)) for release in listed)
        return [replace(release, platform=platform, builds=own) for release, own in builds if own]

    def companion_named(self, package: str) -> Companion | None:
        """Return the companion that a package is, under any of its names."""
        return self._companions_by_name.get(package)

    @functools.cached_property
    def _companions_by_name(self) -> dict[str, Companion]:
        return {name: known for known in reversed(self.companions.values()) for name in known.names}

    def is_recipe_name(self, text: str) -> bool:
        """Return whether a word is meant for a recipe and not a package, even if mistyped."""
        stems = "|".join(framework.recipe for framework in self.frameworks.values())
        names = "|".join(self._frameworks_by_spelling)
        return bool(re.fullmatch(rf"(?i)({names})\d+\.\d.*|({stems})\d*-[cg]pu", text))

    def asks_for_cpu(self, words: Collection[str]) -> bool | None:
        """Return whether the recipes among some words end in `-cpu`, or None if they don't say."""
        endings = {word.lower()[-4:] for word in words if self.is_recipe_name(word)}
        if endings >= {"-cpu", "-gpu"}:
            raise UsageError(
                "An environment is for the CPU or for the GPU, and these recipes name both.",
                "Give them all the same ending.",
            )
        return "-cpu" in endings if endings & {"-cpu", "-gpu"} else None

    def recipe_spelling(self, text: str) -> str:
        """Return the data's name for a recipe in another spelling, and any other text as it is.

        The data's names all end in `-gpu`, since a stack's request decides on the build.
        """
        word = text.strip().lower()
        if self.is_recipe_name(word):  # which the package tensorflow-cpu is not
            word = word.removesuffix("-cpu")
        match = _OTHER_SPELLING.fullmatch(word)
        framework = match and self._frameworks_by_spelling.get(match["name"])
        if not (match and framework) or (match["operator"] and not match["version"]):
            return text
        return f"{framework.recipe}{match['version'] or ''}-gpu"

    @functools.cached_property
    def _frameworks_by_spelling(self) -> dict[str, Framework]:
        return {
            name: framework
            for framework in self.frameworks.values()
            for name in (framework.recipe, framework.name, framework.title.lower().replace(" ", ""))
        }

    def titles(self, conjunction: str) -> str:
        """Return the frameworks as a phrase, such as "TensorFlow, JAX or PyTorch"."""
        *others, last = (framework.title for framework in self.frameworks.values())
        return f"{', '.join(others)} {conjunction} {last}" if others else last

    def find_frameworks(
        self, packages: Collection[str], recipe: str | None = None
    ) -> list[tuple[Framework, str]]:
        """Return the frameworks among some packages, each with the package that stands for it.

        That of `recipe` comes first, and then the likeliest to be meant for the GPU.
        """
        ranked = []
        for framework in self.frameworks.values():
            names = [name for name in framework.distributions if name in packages]
            names += sorted(filter(framework.has_part, packages))
            if names:
                rank = (
                    not re.match(rf"{framework.recipe}[\d-]", recipe or ""),
                    framework.auxiliary,
                    not any(re.search("gpu|cuda", name) for name in names),
                    names[0].endswith(("-cpu", "-intel")),
                    framework.incidental,
                )
                ranked.append((rank, (framework, names[0])))
        return [found for _, found in sorted(ranked, key=lambda pair: pair[0])]

    def nearest_release(self, framework: str, version: Version, platform: str) -> Release:
        """Return the last release that is no later, on that platform or the framework's first."""
        known = [release for release in self.releases if release.framework.name == framework]
        for wanted in (platform, *platforms()):
            if there := [release for release in known if release.platform == wanted]:
                break
        earlier = [release for release in there if release.version.release <= version.release]
        return earlier[-1] if earlier else there[0]

    def nearest_toolkit(self, version: Version) -> Toolkit | None:
        """Return the toolkit of that major that best describes a version, as 11.2 does 11.5."""
        rows = [row for row in self.toolkits.values() if row.version.major == version.major]
        earlier = [row for row in rows if row.version <= version]
        return earlier[-1] if earlier else next(iter(rows), None)

    def toolkit_up_to(self, version: Version) -> Toolkit | None:
        """Return the last toolkit that is no later than a version, whatever its major."""
        earlier = [known for known in self.toolkits if known <= version]
        return self.toolkits[max(earlier)] if earlier else None

    def nearest_cudnn(self, version: Version) -> CudnnBuild | None:
        """Describe a cuDNN version by the last package of its major that is no later."""
        rows = {row.version: row for row in self.cudnn if row.version.major == version.major}
        earlier = [known for known in rows if known.minor <= version.minor]
        return rows[max(earlier)].at(version) if earlier else None

    def recipes(
        self, platform: str, framework: str | None = None, python: Version | None = None
    ) -> list[Recipe]:
        """Return one recipe for each minor version, oldest first, standing for its best patch.

        That is one with a wheel for `python`, if the minor has any.
        """

        def lacks_python(release: Release) -> bool:
            offered = (known for build in release.builds for known in build.python)
            return python is not None and minor_of(python) not in offered

        best: dict[str, Release] = {}
        for release in self.releases_on(platform, framework):
            held = best.get(release.recipe)
            if not (held and (release.avoid or lacks_python(release) > lacks_python(held))):
                best[release.recipe] = release
        return [Recipe(name, release) for name, release in best.items()]

    def patches(self, platform: str, framework: str | None = None) -> list[Recipe]:
        """Return one recipe for each published version, oldest first."""
        return [
            Recipe(f"{release.framework.recipe}{release.version}-gpu", release)
            for release in self.releases_on(platform, framework)
        ]

    def candidates(self, name: str, platform: str, python: Version | None = None) -> list[Recipe]:
        """Return the recipes that a name may mean, newest first: one, or all for `tf-gpu`."""
        found: list[Recipe] = []
        match = _NAME.fullmatch(self.recipe_spelling(name).lower())
        by_stem = {framework.recipe: framework for framework in self.frameworks.values()}
        if match and (framework := by_stem.get(match["stem"])):
            if platform in framework.without_gpu:
                raise no_gpu_build(self, framework, platform)
            if match["patch"]:
                pool = self.patches(platform, framework.name)
            else:
                pool = self.recipes(platform, framework.name, python)
            found = [
                recipe
                for recipe in reversed(pool)
                if recipe.name == match[0] or not match["version"]
            ]
        if not found:
            raise UsageError(
                f"There is no recipe named {name!r} for {platform}.",
                f"Nearest: {', '.join(self._nearest_names(name, platform))}. "
                "`envkit list` shows them all.",
            )
        return found

    def _nearest_names(self, name: str, platform: str) -> list[str]:
        word = re.sub("[^a-z]|[cg]pu", "", name.lower())
        numbers = [int(number) for number in re.findall(r"\d{1,4}", name)]
        pool = self.patches(platform) if len(numbers) > 2 else self.recipes(platform)

        import difflib  # which only a mistake needs

        def distance(recipe: Recipe) -> tuple[float, list[int]]:
            framework = recipe.release.framework
            likeness = max(
                difflib.SequenceMatcher(None, word, known).ratio()
                for known in (framework.name, framework.recipe)
            )
            pairs = zip(numbers, recipe.release.version.release, strict=False)
            return -likeness, [abs(wanted - known) for wanted, known in pairs]

        pool.reverse()  # among equals, the newest first
        return [recipe.name for recipe in sorted(pool, key=distance)[:3]]


def no_gpu_build(catalog: Catalog, framework: Framework, platform: str) -> EnvkitError:
    """Return the error for a platform on which no release of a framework can use a GPU."""
    others = dict.fromkeys(recipe.release.framework.title for recipe in catalog.recipes(platform))
    return EnvkitError(
        f"{framework.title} cannot use a GPU on {platform}: {framework.without_gpu[platform]}.",
        f"`envkit list --platform {platform}` shows what can: {', '.join(others)}.",
        "cpu-only-build",
    )


def is_cpu_recipe(name: str | None) -> bool:
    return (name or "").endswith("-cpu")


def is_build_recipe(name: str | None) -> bool:
    return (name or "").lower().endswith(BUILD_SUFFIX)


def build_recipe(catalog: Catalog, name: str, platform: str) -> Recipe:
    """Return a recipe such as `tf2.15-build`, which builds what `tf2.15-gpu` installs."""
    stem = name.lower().removesuffix(BUILD_SUFFIX)
    if not re.fullmatch(r"tf([\d.]+(post\d+)?)?", stem):
        raise UsageError(
            f"There is no recipe named {name!r}: only TensorFlow has build recipes.",
            "They are named as in tf2.15-build.",
        )
    try:
        recipe = catalog.candidates(f"{stem}-gpu", platform)[0]
    except UsageError as error:
        message, step = (
            text.replace("-gpu", BUILD_SUFFIX) for text in (error.message, error.next_step)
        )
        raise UsageError(message, step) from error
    return Recipe(recipe.name.replace("-gpu", BUILD_SUFFIX), recipe.release)


class _ReleaseRow(Record, frozen=True, kw_only=True):
    """The keys of a row that are not those of its first build."""

    versions: dict[Version, date]
    other_builds: _Rows = field(default_factory=list)
    compiler: str | None = None
    bazel: str | None = None
    avoid: str | None = None


class _CudaFile(Record, frozen=True, kw_only=True):
    library_names: tuple[str, ...] = ()
    toolkits: _Rows
    ptx_drivers: dict[Version, str] = field(default_factory=dict)
    cudnn: tuple[CudnnBuild, ...]


@functools.cache
def bundled_catalog() -> Catalog:
    """Return the data that envkit ships with."""
    return read_catalog(RECIPES)


def read_catalog(folder: Path) -> Catalog:
    """Read and validate a `recipes/` folder."""
    path = folder / "cuda.yaml"
    cuda = read_data(path, _CudaFile)
    rows = inherited_rows(cuda.toolkits, f"{path}: toolkits", ("version", "driver", "wheels"))
    toolkits = [convert(row, Toolkit, where) for row, where in rows]
    cards = convert(load_document(folder / "gpus.yaml"), dict[Version, list[str]], "gpus.yaml")
    catalog = Catalog(
        folder=folder,
        releases=tuple(
            release for file in framework_files(folder) for release in read_releases(file)
        ),
        # Before minor-version compatibility, the driver shipped with a toolkit was its floor.
        toolkits={
            toolkit.version: replace(toolkit, driver_floor=toolkit.driver_floor or toolkit.driver)
            for toolkit in toolkits
        },
        cudnn=cuda.cudnn,
        ptx_drivers=cuda.ptx_drivers,
        cards={card: capability for capability, names in cards.items() for card in names},
        cuda_libraries=cuda.library_names,
    )
    for release in catalog.releases:
        _check_references(release, catalog, path)
    return catalog


def framework_files(folder: Path) -> list[Path]:
    """Return the files of a `recipes/` folder that each describe a framework."""
    return sorted(path for path in folder.glob("*.yaml") if path.name not in _OTHER_FILES)


def read_releases(path: Path) -> list[Release]:
    """Read every release in one framework's file, oldest first."""
    head = read_data(path, dict[str, Any])
    tables = convert(head.pop("releases", None), dict[str, _Rows], f"{path}: releases")
    framework = convert({"distributions": [head.get("framework")], **head}, Framework, path)
    releases = [
        release
        for platform, rows in tables.items()
        for release in _read_table(framework, platform, rows, f"{path}: releases.{platform}")
    ]
    return sorted(releases, key=lambda release: release.version)


def _read_table(framework: Framework, platform: str, rows: _Rows, table: str) -> Iterator[Release]:
    if platform not in platforms():
        raise invalid_data(table, f"expected one of {', '.join(platforms())}")
    own_keys = {*_ReleaseRow.__struct_fields__}
    for first, where in inherited_rows(rows, table, ("versions", "other_builds", "avoid")):
        row = convert({key: first.pop(key) for key in own_keys & {*first}}, _ReleaseRow, where)
        builds = tuple(
            convert(first | differences, Build, f"{where}.builds[{number}]")
            for number, differences in enumerate([{}, *row.other_builds])
        )
        for version, day in row.versions.items():
            yield Release(
                framework=framework,
                platform=platform,
                version=version,
                released=day,
                builds=builds,
                compiler=row.compiler,
                bazel=row.bazel,
                avoid=row.avoid,
            )


def _check_references(release: Release, catalog: Catalog, cuda_file: Path) -> None:
    for build in release.builds:
        if build.source == "vendor" and not (release.framework.vendor and build.local):
            raise invalid_data(release, "a maker's build needs `local`, and its file `vendor`")
        if build.cuda and build.cuda not in catalog.toolkits:
            raise UsageError(
                f"{release} was built against CUDA {build.cuda}, which the data lacks.",
                f"Add that toolkit to {cuda_file}.",
            )
        for version in (build.ptx_version, build.elementwise and build.elementwise.ptx_version):
            if version and version not in catalog.ptx_drivers:
                raise UsageError(
                    f"{release} has PTX {version}, which the data lacks.",
                    f"Add that version to `ptx_drivers` in {cuda_file}.",
                )
