"""One way in which the data and the index disagree."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Difference:
    """`field` is a row's key, `version` for a whole release, or `toolkit` for one in cuda.yaml."""

    framework: str
    platform: str
    version: str
    field: str
    recorded: str | None
    published: str | None

    def __str__(self) -> str:
        return f"{self.framework} {self.version} ({self.platform}): {self._fault()}"

    def _fault(self) -> str:
        if self.field == "version":
            return "new release" if self.published else "yanked, or not on the index"
        if self.field == "toolkit":
            return f"built against CUDA {self.published}, which cuda.yaml lacks"
        return (
            f"{self.field} is {self.recorded or 'empty'} in the data, "
            f"but {self.published or 'empty'} in the wheels"
        )
