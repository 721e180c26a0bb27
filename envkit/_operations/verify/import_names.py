"""Try import statements in turn. An environment's own Python, from 2.7, runs this.

    import_names.py REPORT SECONDS FILE [--stop]

FILE holds a list of pairs in JSON: a module, or several as in `import a, b`, and a name in it or
null. Each pair adds a line of JSON to REPORT, with any error and the sources that were read for it.
The script ends early if an import crashes or takes longer than SECONDS, and with `--stop` at the
first that fails.
"""

import gc
import importlib
import json
import os
import sys
import traceback
import types

if sys.version_info < (3,):
    import signal
else:
    import faulthandler


def exit_after(seconds):
    # type: (float) -> None
    """Unlike a signal's handler or a timer, either way also ends a wait inside native code."""
    if sys.version_info < (3,):
        signal.setitimer(signal.ITIMER_REAL, seconds)
    else:
        faulthandler.dump_traceback_later(seconds, exit=True)


def can_import(module):
    # type: (str) -> bool
    """Return False if there is no such module. One that is there and fails raises."""
    try:
        importlib.import_module(module)
    except ImportError as error:
        # Python 2 names only its last part, and only in the message.
        in_python_2 = "No module named " + module.rpartition(".")[2]
        if getattr(error, "name", None) != module and str(error) != in_python_2:
            raise
        return False
    return True


def has(module, name):
    # type: (object, str) -> bool
    """A module may refuse a name that it has removed with an ImportError of its own."""
    try:
        return hasattr(module, name)
    except ImportError as error:
        if error.name or error.__context__ or "removed" not in str(error):
            raise
        return False


def look_up(module, name):
    # type: (str, str | None) -> None
    """Raise unless a name exists. One with dots is followed as far as it leads through modules."""
    modules = [importlib.import_module(part) for part in module.split(", ")]
    found = modules[-1]  # type: object
    for part in name.split(".") if name else ():
        if not isinstance(found, types.ModuleType):
            return
        if not (has(found, part) or can_import(module + "." + part)):
            raise ImportError("cannot import name '{}' from '{}'".format(part, module))
        module += "." + part
        found = getattr(found, part, None)


def outcome_of(module, name):
    # type: (str, str | None) -> dict[str, str | None]
    try:
        look_up(module, name)
    except BaseException as error:  # some packages exit when they lack something
        traceback.print_exc()
        summary = "{}: {}".format(type(error).__name__, error)
        if getattr(error, "__cause__", None):
            summary += " ({})".format(error.__cause__)
        return {"error": summary, "traceback": traceback.format_exc()}
    return {"error": None}


def new_sources(known):
    # type: (set[str]) -> list[str]
    """Return the files of the modules that are not yet known, and add those modules."""
    files = []
    for name, module in list(sys.modules.items()):
        # Any question to a lazy module, which has a class of its own, would load it.
        if name not in known and type(module) is types.ModuleType:
            files.append(vars(module).get("__file__"))
        known.add(name)
    return [file for file in files if isinstance(file, str) and file.endswith(".py")]


def main(report_path, seconds, list_path, stops):
    # type: (str, float, str, bool) -> None
    with open(list_path) as listed:
        pairs = json.load(listed)
    imported = {}  # type: dict[str, dict[str, str | None]]
    known = set()  # type: set[str]
    for module, name in pairs:
        exit_after(seconds)
        if module not in imported:
            imported[module] = outcome_of(module, None)
        outcome = imported[module] if imported[module]["error"] else outcome_of(module, name)
        sources = new_sources(known) if sys.version_info >= (3,) else []
        with open(report_path, "a") as report:
            report.write(json.dumps(dict(outcome, sources=sources)) + "\n")
        if outcome["error"] and stops:
            break


if __name__ == "__main__":
    # envkit's modules, beside this file, must not stand in for the environment's.
    sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
    sys.dont_write_bytecode = False  # the user's first import is then the quicker
    gc.set_threshold(1000000)  # looking for garbage among new modules is a sixth of an import
    arguments = sys.argv[1:]
    del sys.argv[1:]  # some packages read the command line as they are imported
    main(arguments[0], float(arguments[1]), arguments[2], "--stop" in arguments)
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)  # a framework can hang as it shuts down
