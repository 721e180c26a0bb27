"""Where the makers of an extension publish its wheels, and for which stacks."""

from collections.abc import Iterator
from dataclasses import dataclass

from msgspec import field
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envkit._base.settings.vendor import mirror_in
from envkit._base.versions import bound_of, minor_of
from envkit._model.documents import Record


@dataclass(frozen=True)
class WheelStack:
    """What a prebuilt wheel must have been built for, besides its Python and its platform."""

    cuda: Version
    torch: Version | None
    has_gpu: bool

    @property
    def has_cxx11_abi(self) -> bool:
        """PyTorch changed over in 2.7, and for CUDA 12.6 one release sooner."""
        first = Version("2.6" if self.cuda >= Version("12.6") else "2.7")
        return bool(self.torch and self.torch >= first)


class WheelHost(Record, frozen=True, kw_only=True):
    """A server that is not a package index."""

    title: str
    variable: str  # names a mirror
    address: str

    @property
    def in_use(self) -> str:
        return (mirror_in(self.variable) or self.address).rstrip("/")


class MakersWheels(Record, frozen=True, kw_only=True):
    """One package's wheels. Below the host, they are listed on a `page`, or each is a `file`."""

    host: WheelHost
    page: str = ""
    file: str = ""
    cuda_tags: tuple[str, ...] = ()  # besides the stack's own; any of the same major will do
    # The PyTorch releases that have wheels. Each entry holds until the next.
    releases: dict[Version, SpecifierSet] = field(default_factory=dict)

    def releases_for(self, torch: Version | None) -> list[Version]:
        return [release for release, served in self.releases.items() if torch and torch in served]

    def cover(self, torch: Version, wanted: SpecifierSet) -> bool:
        """Return whether a release within these limits should have a wheel for that PyTorch."""
        bound = min(filter(None, map(bound_of, wanted)), default=None)
        earlier = sorted(release for release in self.releases if bound and release <= bound)
        releases = [*wanted.filter(self.releases)] or earlier[-1:]
        return any(torch in self.releases[release] for release in releases)

    def paths(self, stack: WheelStack, python: Version, version: Version | None) -> Iterator[str]:
        """Yield the places to look, with the nearest CUDA first."""
        torch, own = stack.torch or Version("0"), f"{stack.cuda.major}{stack.cuda.minor}"
        tags = (tag for tag in self.cuda_tags if tag.startswith(str(stack.cuda.major)))
        below_first = sorted(tags, key=lambda tag: (tag > own, abs(int(tag) - int(own))))
        for cuda in dict.fromkeys([own, *below_first]):
            yield (self.page or self.file).format(
                cuda=cuda,
                torch=torch,
                minor=minor_of(torch),
                digits=str(torch).replace(".", ""),
                python=f"{python.major}{python.minor}",
                abi=str(stack.has_cxx11_abi).upper(),
                version=version,
            )
