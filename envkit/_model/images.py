"""What NVIDIA's container images hold, from `recipes/images.yaml`."""

import functools

from packaging.version import Version

from envkit._base.files import RECIPES
from envkit._model.documents import Record, read_data


class Image(Record, frozen=True, kw_only=True):
    version: Version  # of its framework
    python: Version | None = None
    cuda: Version | None = None


@functools.cache
def ngc_images() -> dict[str, dict[str, Image]]:
    """Return the images of each series by their month, such as "23.10"."""
    return read_data(RECIPES / "images.yaml", dict[str, dict[str, Image]])
