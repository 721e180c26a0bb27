"""The platforms that the data covers, under conda's names. `--help` imports this."""

_MARKER_NAMES = ("os_name", "sys_platform", "platform_system", "platform_machine")
_MARKER_VALUES = {
    "linux-64": ("posix", "linux", "Linux", "x86_64"),
    "win-64": ("nt", "win32", "Windows", "AMD64"),
    "osx-64": ("posix", "darwin", "Darwin", "x86_64"),
}
PLATFORMS = tuple(_MARKER_VALUES)


def marker_values(platform: str, python: str | None = None, extra: str = "") -> dict[str, str]:
    """What a requirement's marker sees there. `python` is a full version."""
    values = dict(zip(_MARKER_NAMES, _MARKER_VALUES.get(platform, ()), strict=False), extra=extra)
    if python:
        values |= {
            "python_version": ".".join(python.split(".")[:2]),
            "python_full_version": python,
            "implementation_version": python,
            "implementation_name": "cpython",
            "platform_python_implementation": "CPython",
        }
    return values
