"""Try import statements in turn. An environment's own Python, from 3.5, runs this.

    import_names.py REPORT SECONDS FILE [--stop]

FILE holds a list of pairs in JSON: a module, or several as in `import a, b`, and a name in it or
null. Each pair adds a line of JSON to REPORT. The script ends early if an import crashes or takes
longer than SECONDS, and with `--stop` at the first that fails.
"""

import faulthandler
import importlib
import json
import os
import sys
import traceback


def error_of(module, name):
    # type: (str, str | None) -> str | None
    try:
        imported = [importlib.import_module(part) for part in module.split(", ")][-1]
        if name and not hasattr(imported, name):
            try:
                importlib.import_module(module + "." + name)
            except ImportError as error:
                if error.name != module + "." + name:
                    raise
                return "ImportError: cannot import name '{}' from '{}'".format(name, module)
    except BaseException as error:  # some packages exit when they lack something
        traceback.print_exc()
        cause = " ({})".format(error.__cause__) if error.__cause__ else ""
        return "{}: {}{}".format(type(error).__name__, error, cause)
    return None


def main(report_path, seconds, list_path, stops):
    # type: (str, float, str, bool) -> None
    with open(list_path) as listed:
        pairs = json.load(listed)
    broken = {}  # type: dict[str, str | None]
    for module, name in pairs:
        # Unlike a signal or a timer, this also ends a wait inside native code.
        faulthandler.dump_traceback_later(seconds, exit=True)
        if module not in broken:
            broken[module] = error_of(module, None)
        error = broken[module] or error_of(module, name)
        with open(report_path, "a") as report:
            report.write(json.dumps({"error": error}) + "\n")
        if error and stops:
            break


if __name__ == "__main__":
    # envkit's modules, beside this file, must not stand in for the environment's.
    sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
    sys.dont_write_bytecode = False  # the user's first import is then the quicker
    arguments = sys.argv[1:]
    del sys.argv[1:]  # some packages read the command line as they are imported
    main(arguments[0], float(arguments[1]), arguments[2], "--stop" in arguments)
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)  # a framework can hang as it shuts down
