"""Make an environment work from where it now is, after it was moved or unpacked.

Scripts, and some of conda's programs and libraries, hold the path at which they were installed.
This file needs only the standard library of Python 3.5. Run it with the environment's own Python:

    PREFIX/bin/python PREFIX/etc/envkit/relocate.py

It can be run again after an interruption, or after another move.
"""

import glob
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Iterator, List, Optional, Tuple

# Where each kind of environment says which folder it was made for.
MARKERS = (
    ("lib/python3*/_sysconfigdata*.py", rb"""["']prefix["']:\s*["'](/.*?)["'],"""),
    ("bin/activate", rb"""(?m)^\s*(?:export )?VIRTUAL_ENV=["']?(/.*?)["']?\r?$"""),
)
# These split a search path, or would end the strings that the path is written into.
UNUSABLE = re.compile(r"""[:;$`'"\\\x00-\x1f]""")
LONGEST_SHEBANG = 127
SHEBANG = re.compile(rb"#![ \t]*(/[^\n]*/bin/)([^/\s]+)([^\n]*)\n")
# Installers write this where a plain shebang cannot name Python. The shell and Python both read it.
TRAMPOLINE = re.compile(
    rb"""#!/bin/sh\n'''exec' ["']?(/[^\n]*/bin/)([^/\s"']+)["']?"""
    rb"""([^\n]*) "\$0" "\$@"\s*(?:#|' )'''\n"""
)


def made_for(prefix):
    # type: (str) -> Optional[str]
    """The folder that the environment's files name, if that can be told."""
    for path, pattern in markers(prefix):
        match = re.search(pattern, read(path))
        if match:
            return os.fsdecode(match.group(1))
    return None


def moved_from(prefix):
    # type: (str) -> Optional[str]
    """The folder that the environment's files name, unless that still leads to them."""
    old = made_for(prefix)
    return None if not old or (os.path.exists(old) and os.path.samefile(old, prefix)) else old


def markers(prefix):
    # type: (str) -> List[Tuple[str, bytes]]
    name, pattern = MARKERS[0 if os.path.isdir(os.path.join(prefix, "conda-meta")) else 1]
    paths = glob.glob(os.path.join(glob.escape(prefix), name))
    # conda links python3.1 to python3.10, and keeps files for other compilers beside its own.
    return [(path, pattern) for path in sorted(paths) if not os.path.islink(os.path.dirname(path))]


def changed_files(prefix, old_prefix):
    # type: (str, str) -> Iterator[Tuple[str, bytes]]
    """Each file that names the old folder, with its new contents. The markers come last."""
    if UNUSABLE.search(prefix):
        raise ValueError("an environment cannot work under a path with %r in it" % unusable(prefix))
    old, new = os.fsencode(old_prefix), os.fsencode(prefix)
    last = {path for path, _ in markers(prefix)}
    postponed, seen = [], set()
    for path, content in conda_files(prefix, old, new):
        seen.add(path)
        if path in last:
            postponed.append((path, content))
        else:
            yield path, content
    for path in sorted(loose_files(prefix), key=last.__contains__):
        before = read(path) if path not in seen and os.path.getsize(path) < 2**20 else b""
        after = moved_script(before, old, new) if b"\0" not in before else before
        if after != before:
            yield path, after
    yield from postponed


def unusable(path):
    # type: (str) -> str
    return "".join(UNUSABLE.findall(path)[:1])


def conda_files(prefix, old, new):
    # type: (str, bytes, bytes) -> Iterator[Tuple[str, bytes]]
    """The files in which conda replaced a placeholder, and the records that have their hashes."""
    for record_path in sorted(glob.glob(os.path.join(glob.escape(prefix), "conda-meta", "*.json"))):
        record, is_changed = json.loads(read(record_path).decode("utf-8")), False
        for entry in (record.get("paths_data") or {}).get("paths", ()):
            path = os.path.join(prefix, entry["_path"])
            if entry.get("prefix_placeholder") and is_regular(path):
                before = read(path)
                after = moved_file(before, entry, old, new)
                if after != before:
                    entry["sha256_in_prefix"], is_changed = hashlib.sha256(after).hexdigest(), True
                    yield path, after
        if is_changed:
            yield record_path, json.dumps(record, indent=2).encode("utf-8")


def loose_files(prefix):
    # type: (str) -> List[str]
    """The files that pip, venv and activation hooks write a path into, with no record of it."""
    patterns = ("bin/*", "etc/conda/*activate.d/*", "lib/python*/site-packages/*.pth")
    found = [
        path for name in patterns for path in glob.glob(os.path.join(glob.escape(prefix), name))
    ]
    found += [path for path, _ in markers(prefix)]
    linked = set(
        filter(os.path.islink, glob.glob(os.path.join(glob.escape(prefix), "lib/python*")))
    )
    return sorted(
        path
        for path in set(found)
        if is_regular(path) and os.path.dirname(os.path.dirname(path)) not in linked
    )


def moved_file(content, entry, old, new):
    # type: (bytes, Any, bytes, bytes) -> bytes
    if entry.get("file_mode") != "binary":
        return moved_script(content, old, new)
    room = len(entry["prefix_placeholder"].encode("utf-8"))
    if len(new) > room:
        raise ValueError("%s has room for a path of only %d bytes" % (entry["_path"], room))
    return moved_binary(content, old, new, room - len(old))


def moved_binary(content, old, new, spare):
    # type: (bytes, bytes, bytes, int) -> bytes
    """Each string keeps its place, as conda left `spare` zeros after it for each path in it."""
    result = bytearray(content)
    for match in re.finditer(re.escape(old) + rb"[^\0]*", content):
        start, end = match.span()
        string = replacer(old, new)(match.group())
        stop = start + max(len(string), end - start)
        # Without the zeros, it is some other string that happens to hold the same letters.
        is_padded = not content[end : max(stop + 1, end + spare)].strip(b"\0")
        if string != match.group() and is_padded and stop <= len(content):
            result[start:stop] = string.ljust(stop - start, b"\0")
    return bytes(result)


def moved_script(content, old, new):
    # type: (bytes, bytes, bytes) -> bytes
    """A text with the new folder in it, and with a first line that the kernel can still run."""
    content = replacer(old, new)(content)
    first = TRAMPOLINE.match(content) or SHEBANG.match(content)
    if not first or first.group(1) != new + b"/bin/":
        # An activate script names the folder with no quotes, if the old one needed none.
        unquoted = rb"(?m)^(\s*(?:export |setenv |set -gx )?VIRTUAL_ENV[= ])%s$" % re.escape(new)
        return re.sub(unquoted, lambda match: b'%s"%s"' % (match.group(1), new), content)
    folder, program, options = first.groups()
    line = b"#!" + folder + program + options
    if re.search(rb"\s", folder) or len(line) > LONGEST_SHEBANG:
        line = b"#!/usr/bin/env " + program
        if program.startswith(b"python"):
            form = b"""#!/bin/sh\n'''exec' "%s"%s "$0" "$@" #'''"""
            line = form % (folder + program, options)
    return line + b"\n" + content[first.end() :]


def replacer(old, new):
    # type: (bytes, bytes) -> Callable[[bytes], bytes]
    """Replaces only whole paths, also after `-I`, and never inside the new one."""
    either = b"|".join(map(re.escape, sorted((old, new), key=len, reverse=True)))
    pattern = re.compile(rb"(?:(?<![\w.])|(?<=-[A-Za-z])|(?<=-isystem))(?:%s)(?![\w.-])" % either)
    return lambda text: pattern.sub(lambda _: new, text) if old in text else text


def is_regular(path):
    # type: (str) -> bool
    return os.path.isfile(path) and not os.path.islink(path)


def read(path):
    # type: (str) -> bytes
    with open(path, "rb") as file:
        return file.read()


def main():
    # type: () -> None
    here = os.path.dirname(os.path.abspath(__file__))
    prefix = os.path.dirname(os.path.dirname(here))
    old = made_for(prefix)
    # All are worked out before the first is written, so that a refusal changes nothing.
    for path, content in list(changed_files(prefix, old)) if old and old != prefix else ():
        with open(path + ".envkit-draft", "wb") as draft:
            draft.write(content)
        shutil.copymode(path, draft.name)
        os.replace(draft.name, path)
    subprocess.check_call([sys.executable, "-I", "-S", os.path.join(here, "layout.py")])
    print("The environment now works from %s" % prefix)


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        sys.exit("envkit: cannot relocate the environment: %s" % error)
