"""What the files of an export are called."""

MAIN_FILE = "environment.yml"


def environment_file(platform: str) -> str:
    return f"environment.{platform}.yml"


def conda_lock(platform: str) -> str:
    return f"conda-{platform}.lock"


def pip_lock(platform: str) -> str:
    return f"pip-{platform}.lock"


def pip_unhashed(platform: str) -> str:
    """A file of its own, as pip wants a hash for every requirement in a run or for none."""
    return f"pip-{platform}.unhashed.txt"
