"""Make an environment work from where it now is, after it was moved or unpacked.

Scripts, and some of conda's programs and libraries, hold the path at which they were installed.
This needs only the standard library of Python 2.7 or 3.5. Run it with the environment's own Python:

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

if sys.version_info < (3,):
    from pipes import quote

    fsencode = fsdecode = str
else:
    from os import fsdecode, fsencode
    from shlex import quote

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Iterator, List, Optional, Tuple

# Patterns are encoded, since Python 2 cannot read the prefix `rb`.
# Where each kind of environment says which folder it was made for.
MARKERS = (
    ("lib/python[23]*/_sysconfigdata*.py", r"""["']prefix["']:\s*["'](/.*?)["'],""".encode()),
    ("bin/activate", r"""(?m)^\s*(?:export )?VIRTUAL_ENV=["']?(/.*?)["']?\r?$""".encode()),
)
# These split a search path, or would end the strings that the path is written into.
UNUSABLE = re.compile(r"""[:;$`'"\\\x00-\x1f]""")
LONGEST_SHEBANG = 127
SHEBANG = re.compile(r"#![ \t]*(/[^\n]*/bin/)([^/\s]+)([^\n]*)\n".encode())
# Installers write this where a plain shebang cannot name Python. The shell and Python both read it.
TRAMPOLINE = re.compile(
    r"""#!/bin/sh\n'''exec' ["']?(/[^\n]*/bin/)([^/\s"']+)["']?"""
    r"""([^\n]*) "\$0" "\$@"\s*(?:#|' )'''\n""".encode()
)
SHELL_FILE = re.compile(r".*\.(sh|bash|zsh|fish|csh)$|activate$")
SHELL_SHEBANG = re.compile(r"#![^\n]*sh\b".encode())
# What decides whether a shell reads the text after it as quoted. A here-document counts as quoted.
SHELL_SYNTAX = (
    r"""(?P<document><<-?[ \t]*["'\\]?(?P<end>[A-Za-z_]\w*)["']?)|\$\(|[\\"'`()#\n]""".encode()
)
# The line of an archive's bin/activate that names the folder, which may itself hold new lines.
ACTIVATE_LINE = re.compile(
    r"(?s)(\n_envkit_old_path=[^\n]*\nexport CONDA_PREFIX=)"
    r'.*(?=\nexport PATH="\$CONDA_PREFIX/)'.encode()
)


def made_for(prefix):
    # type: (str) -> Optional[str]
    """The folder that the environment's files name, if that can be told."""
    for path, pattern in markers(prefix):
        match = re.search(pattern, read(path))
        if match:
            return fsdecode(match.group(1))
    return None


def moved_from(prefix):
    # type: (str) -> Optional[str]
    """The folder that the environment's files name, unless that still leads to them."""
    old = made_for(prefix)
    return None if not old or (os.path.exists(old) and os.path.samefile(old, prefix)) else old


def markers(prefix):
    # type: (str) -> List[Tuple[str, bytes]]
    name, pattern = MARKERS[0 if os.path.isdir(os.path.join(prefix, "conda-meta")) else 1]
    # conda links python3.1 to python3.10, and keeps files for other compilers beside its own.
    return [
        (path, pattern) for path in under(prefix, name) if not os.path.islink(os.path.dirname(path))
    ]


def changed_files(prefix, old_prefix):
    # type: (str, str) -> Iterator[Tuple[str, bytes]]
    """Each file that names the old folder, with its new contents. The markers come last."""
    unusable = UNUSABLE.search(prefix)
    if unusable:
        raise ValueError("an environment cannot work under a path with %r in it" % unusable.group())
    if re.search(r"[^ -~]", prefix) and under(prefix, "lib/python2.7/os.py"):
        raise ValueError("Python 2 cannot run its scripts under a path that is not ASCII")
    old, new = fsencode(old_prefix), fsencode(prefix)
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
        after = moved_text(path, before, old, new) if b"\0" not in before else before
        if after != before:
            yield path, after
    for path, content in postponed:
        yield path, content


def conda_files(prefix, old, new):
    # type: (str, bytes, bytes) -> Iterator[Tuple[str, bytes]]
    """The files in which conda replaced a placeholder, and the records that have their hashes."""
    for record_path in under(prefix, "conda-meta/*.json"):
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
    found = [path for name in patterns for path in under(prefix, name)]
    found += [path for path, _ in markers(prefix)]
    linked = set(filter(os.path.islink, under(prefix, "lib/python*")))
    return sorted(
        path
        for path in set(found)
        if is_regular(path) and os.path.dirname(os.path.dirname(path)) not in linked
    )


def moved_file(content, entry, old, new):
    # type: (bytes, Any, bytes, bytes) -> bytes
    if entry.get("file_mode") != "binary":
        return moved_text(entry["_path"], content, old, new)
    room = len(entry["prefix_placeholder"].encode("utf-8"))
    if len(new) > room:
        raise ValueError("%s has room for a path of only %d bytes" % (entry["_path"], room))
    return moved_binary(content, old, new, room - len(old))


def moved_binary(content, old, new, spare):
    # type: (bytes, bytes, bytes, int) -> bytes
    """Each string keeps its place, as conda left `spare` zeros after it for each path in it."""
    result = bytearray(content)
    for match in re.finditer(re.escape(old) + r"[^\0]*".encode(), content):
        start, end = match.span()
        string = replacer(old, new)(match.group())
        stop = start + max(len(string), end - start)
        # Without the zeros, it is some other string that happens to hold the same letters.
        is_padded = not content[end : max(stop + 1, end + spare)].strip(b"\0")
        if string != match.group() and is_padded and stop <= len(content):
            result[start:stop] = string.ljust(stop - start, b"\0")
    return bytes(result)


def moved_text(path, content, old, new):
    # type: (str, bytes, bytes, bytes) -> bytes
    """A text file with the new folder in it, quoted wherever a shell would read it as code."""
    if ACTIVATE_LINE.search(content):
        return activating(content, fsdecode(new))
    moved = moved_script(content, old, new)
    is_shell = SHELL_FILE.match(os.path.basename(path)) or SHELL_SHEBANG.match(content)
    needs_quotes = re.search(r"[^\w@%+=,./\x80-\xff-]".encode(), new)
    if moved != content and is_shell and needs_quotes and not TRAMPOLINE.match(content):
        return with_quotes(moved, new)
    return moved


def activating(script, prefix):
    # type: (bytes, str) -> bytes
    """An archive's bin/activate, for this folder."""
    word = fsencode(quote(prefix))
    return ACTIVATE_LINE.sub(lambda line: line.group(1) + word, script)


def with_quotes(script, path):
    # type: (bytes, bytes) -> bytes
    """A shell script with double quotes around the path, wherever it stands outside any."""
    syntax = re.compile(re.escape(path) + b"|" + SHELL_SYNTAX)
    opened, document = [b""], None  # type: List[bytes], Optional[bytes]
    parts, copied, found = [], 0, syntax.search(script)
    while found:
        text, inside, (start, end) = found.group(), opened[-1], found.span()
        if text == {b"(": b")", b"$(": b")"}.get(inside, inside):
            opened.pop()
        elif inside == b"'":
            end = start + 1
        elif text == b"\\":
            end += 1
        elif text in (b"$(", b"`"):
            opened.append(text)
        elif inside == b'"':
            end = start + 1
        elif text in (b'"', b"'", b"("):
            opened.append(text)
        elif text == path:
            parts += [script[copied:start], b'"', path, b'"']
            copied = end
        elif text == b"#" and not script[start - 1 : start].strip():
            end = position_of(b"\n", script, end)
        elif text == b"\n" and document:
            end, document = position_of(r"(?m)^\s*%s$".encode() % document, script, end), None
        elif found.group("document") and script[start - 1 : start] != b"<":
            document = found.group("end")
        found = syntax.search(script, end)
    return b"".join(parts) + script[copied:]


def position_of(pattern, text, start):
    # type: (bytes, bytes, int) -> int
    found = re.compile(pattern).search(text, start)
    return found.start() if found else len(text)


def moved_script(content, old, new):
    # type: (bytes, bytes, bytes) -> bytes
    """A text with the new folder in it, and with a first line that the kernel can still run."""
    content = replacer(old, new)(content)
    first = TRAMPOLINE.match(content) or SHEBANG.match(content)
    if not first or first.group(1) != new + b"/bin/":
        return content
    folder, program, options = first.groups()
    line = b"#!" + folder + program + options
    if re.search(r"\s".encode(), folder) or len(line) > LONGEST_SHEBANG:
        line = b"#!/usr/bin/env " + program
        if program.startswith(b"python"):
            form = b"""#!/bin/sh\n'''exec' "%s"%s "$0" "$@" #'''"""
            line = form % (folder + program, options)
    return line + b"\n" + content[first.end() :]


def replacer(old, new):
    # type: (bytes, bytes) -> Callable[[bytes], bytes]
    """Replaces only whole paths, also after `-I`, and never inside the new one."""
    either = b"|".join(map(re.escape, sorted((old, new), key=len, reverse=True)))
    pattern = re.compile(
        r"(?:(?<![\w.])|(?<=-[A-Za-z])|(?<=-isystem))(?:%s)(?![\w.-])".encode() % either
    )
    return lambda text: pattern.sub(lambda _: new, text) if old in text else text


def under(folder, pattern):
    # type: (str, str) -> List[str]
    return sorted(glob.glob(os.path.join(re.sub(r"[*?[]", r"[\g<0>]", folder), pattern)))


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
    changes = list(changed_files(prefix, old)) if old and old != prefix else []
    activate = os.path.join(prefix, "bin", "activate")
    if not old and is_regular(activate):
        changes.append((activate, activating(read(activate), prefix)))
    for path, content in changes:
        with open(path + ".envkit-draft", "wb") as draft:
            draft.write(content)
        shutil.copymode(path, draft.name)
        os.rename(draft.name, path)
    subprocess.check_call([sys.executable, "-E", "-S", os.path.join(here, "layout.py")])
    print("The environment now works from %s" % prefix)


if __name__ == "__main__":
    try:
        main()
    except (EnvironmentError, ValueError, subprocess.CalledProcessError) as error:
        sys.exit("envkit: cannot relocate the environment: %s" % error)
