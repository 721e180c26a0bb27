"""Fetching a package's source, from a folder, an archive or a Git repository, into the cache."""

import contextlib
import hashlib
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import parse_qs, unquote, urldefrag, urlsplit

from envkit._base import processes
from envkit._base.errors import EnvkitError
from envkit._base.files import file_digest, local_path, unpack_archive, write_file
from envkit._base.redact import redact
from envkit._base.settings.settings import Settings
from envkit._model.packages import PipPackage
from envkit._solve.engines.engine import GO_ONLINE, failure

_COMMIT = re.compile(r"[0-9a-f]{40}")


@dataclass(frozen=True, kw_only=True)
class Source:
    """A package's source on this machine."""

    root: Path
    subdirectory: str = ""
    url: str  # with the commit, if it is a repository's
    digest: str | None = None  # of the archive, or the commit. A user's own folder has none.
    repository: str | None = None

    @property
    def folder(self) -> Path:
        return self.root / self.subdirectory


def fetch_source(package: PipPackage, settings: Settings) -> Source:
    """Return the source at a package's address, or its index's source distribution."""
    url = package.url or package.sdist
    assert url
    address, fragment = urldefrag(url)
    options = {key: values[0] for key, values in parse_qs(fragment).items()}
    subdirectory = options.get("subdirectory", "")
    suffix = f"#subdirectory={subdirectory}" if subdirectory else ""
    if address.startswith("git+"):
        repository, revision = _split_revision(address.removeprefix("git+"))
        commit, root = _checkout(repository, revision, settings)
        return Source(
            root=root,
            subdirectory=subdirectory,
            url=f"git+{repository}@{commit}{suffix}",
            digest=commit,
            repository=repository,
        )
    if (path := local_path(address)) and path.is_dir():
        return Source(root=path, subdirectory=subdirectory, url=address + suffix)
    hashes = {digest.removeprefix("sha256:") for digest in package.for_installer.hashes}
    archive = fetch_file(address, {options["sha256"]} if "sha256" in options else hashes, settings)
    digest = file_digest(archive)
    root = _cached(digest, settings, lambda folder: unpack_archive(archive, folder))
    return Source(root=root, subdirectory=subdirectory, url=address + suffix, digest=digest)


def fetch_file(url: str, hashes: set[str], settings: Settings) -> Path:
    """Return a file with one of these SHA-256 hashes. With none, the cache serves only offline."""
    path = fetch_unless_cached(url, lambda copy: file_digest(copy) in hashes, settings)
    if hashes and (digest := file_digest(path)) not in hashes:
        raise EnvkitError(
            f"Hash mismatch for {redact(url)}: its SHA-256 is {digest}.",
            "This is not the file that was listed. Try again; if it recurs, check your mirror.",
        )
    return path


def fetch_unless_cached(url: str, is_current: Callable[[Path], bool], settings: Settings) -> Path:
    """Return the file at an address, unchecked. The cache's copy serves if it is current."""
    if path := local_path(url):
        if not path.is_file():
            raise EnvkitError(f"{path} does not exist.", "Put it there, or correct the path.")
        return path
    path = settings.cache.sources / _key(url)
    if settings.offline and not path.exists():
        raise EnvkitError(f"{redact(url)} is not in the cache.", GO_ONLINE)
    if not (settings.offline or (path.exists() and is_current(path))):
        _download(url, path, settings)
    return path


def _download(url: str, path: Path, settings: Settings) -> None:
    from envkit._solve.index.client import AS_STORED, client_for  # slow to import

    with (
        contextlib.closing(client_for(url, settings.pip)) as client,
        scratch_beside(path) as folder,
    ):
        with (partial := folder / "partial").open("w+b") as file:
            client.download(url, AS_STORED, file)
        partial.replace(path)


@contextlib.contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """Yield a temporary folder from which one rename brings a file or folder to this path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        yield Path(folder)


def _key(text: str) -> str:
    return hashlib.sha256(redact(text).encode()).hexdigest()[:32]


def _cached(digest: str, settings: Settings, fill: Callable[[Path], object]) -> Path:
    """Return the cache's folder for some contents, which appears only once it is whole."""
    folder = settings.cache.sources / f"{digest}.tree"
    if not folder.exists():
        with scratch_beside(folder) as scratch:
            fill(tree := scratch / "tree")
            with contextlib.suppress(OSError):  # another run was first
                tree.rename(folder)
    return folder


def _split_revision(url: str) -> tuple[str, str]:
    parts = urlsplit(url)
    path, _, revision = parts.path.partition("@")
    return f"{parts.scheme}://{parts.netloc}{path}", unquote(revision) or "HEAD"


def _checkout(repository: str, revision: str, settings: Settings) -> tuple[str, Path]:
    """Return the commit that a revision names, and its files. Submodules wait for the build."""
    note = settings.cache.sources / _key(f"{repository}@{revision}")
    commit = note.read_text() if settings.offline and note.exists() else revision
    if _COMMIT.fullmatch(commit) and (kept := note.with_name(f"{commit}.tree")).exists():
        return commit, kept
    if settings.offline and not repository.startswith("file:"):
        raise EnvkitError(f"{redact(repository)} is not in the cache.", GO_ONLINE)

    with scratch_beside(note) as scratch:
        (folder := scratch / "tree").mkdir()
        _git(folder, repository, "init", "--quiet")
        fetch = ("fetch", "--quiet", "--no-write-fetch-head")
        try:
            _git(folder, repository, *fetch, "--depth=1", "--", "origin", f"{revision}:refs/wanted")
            revision = "refs/wanted"
        except EnvkitError:  # a server need not hand out a commit by its hash, or by part of one
            _git(folder, repository, *fetch, "--tags", "origin", "+refs/heads/*:refs/remotes/*")
        name = f"{revision}^{{commit}}"
        commit = _git(folder, repository, "rev-parse", "--verify", "--end-of-options", name)
        _git(folder, repository, "checkout", "--quiet", "--detach", commit)
        write_file(note, commit)
        return commit, _cached(commit, settings, folder.rename)


def copy_to_build(source: Source, copy: Path) -> Source:
    """Return a copy of a source, in which a repository's submodules are checked out too."""
    shutil.copytree(source.root, copy, symlinks=True)
    if source.repository and (copy / ".gitmodules").exists():
        _git(copy, source.repository, "submodule", "update", "--quiet", "--init", "--recursive")
    return replace(source, root=copy)


def _git(folder: Path, repository: str, *arguments: str) -> str:
    """Run Git with `origin` set for this call alone, so that no login is stored in the cache."""
    command = ["git", "-C", str(folder), "-c", f"remote.origin.url={repository}", *arguments]
    result = processes.run(command, env={"GIT_TERMINAL_PROMPT": "0", "GIT_LFS_SKIP_SMUDGE": "1"})
    if result.status:
        raise failure(f"fetch {redact(repository)}", result)
    return result.stdout.strip()
