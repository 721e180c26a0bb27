#!/usr/bin/env python
"""Print one JSON line on what TensorFlow makes of this environment (Python 3.6+).

Exit status 0 means that a GPU was seen and, unless --no-xla is given, that XLA
compiled a function needing libdevice and launched it.
"""

import argparse
import ctypes
import json
import os
import re
import subprocess
import sys
import tempfile

CUDA_LIBRARY = re.compile(
    r"/.*/lib(?:cudart|cublas|cufft|curand|cusolver|cusparse|cudnn|nvrtc)\w*\.so[.\d]*$"
)


def load_cudnn8_parts():
    """cuDNN 8 opens its sub-libraries on first use, and aborts if one is missing."""
    cudnn = ctypes.CDLL("libcudnn.so.8")
    for part in ("OpsInfer", "OpsTrain", "CnnInfer", "CnnTrain", "AdvInfer", "AdvTrain"):
        if getattr(cudnn, "cudnn{}VersionCheck".format(part))():
            raise RuntimeError("cuDNN's {} sub-library has the wrong version".format(part))


def examine(report, xla):
    """Runs in a child process, as TensorFlow aborts on some broken set-ups."""
    import tensorflow as tf

    report(tensorflow=tf.__version__)
    gpus = tf.config.experimental.list_physical_devices("GPU")
    with open("/proc/self/maps") as maps:
        found = (CUDA_LIBRARY.search(line.rstrip()) for line in maps)
        libraries = sorted({match.group() for match in found if match})
    report(gpus=len(gpus), library_dirs=sorted({os.path.dirname(path) for path in libraries}))
    if gpus and any("/libcudnn.so.8" in path for path in libraries):
        load_cudnn8_parts()
    if not (gpus and xla):
        return

    def needs_libdevice(x):
        return tf.pow(tf.sin(x), x) + tf.exp(x)

    try:
        function = tf.function(needs_libdevice, jit_compile=True)
    except TypeError:  # before TensorFlow 2.5
        function = tf.function(needs_libdevice, experimental_compile=True)
    report(xla="error")
    tf.config.set_soft_device_placement(False)
    with tf.device("/GPU:0"):
        function(tf.constant([1.0, 2.0, 3.0])).numpy()
    report(xla="ok")


def run_child(results_path, xla):
    with open(results_path, "a") as results:

        def report(**facts):
            print(json.dumps(facts), file=results, flush=True)

        try:
            examine(report, xla)
        except Exception as error:
            report(error="{}: {}".format(type(error).__name__, " ".join(str(error).split())[-400:]))


def read_events(log):
    events = {"module": [], "ptxas": [], "libdevice": [], "launch": []}
    for line in log:
        kind, *fields = line.rstrip("\n").split("\t")
        events[kind].append(dict(field.split("=", 1) for field in fields))
    return events


def probe(xla, verbose):
    result = {"ok": False, "tensorflow": None, "gpus": 0, "xla": "skipped", "error": None}
    with tempfile.NamedTemporaryFile("r") as results, tempfile.NamedTemporaryFile("r") as log:
        command = [sys.executable, os.path.abspath(__file__), "--child", results.name]
        env = dict(os.environ, GPUSIM_LOG=log.name, NO_GCE_CHECK="true", TF_CPP_MIN_LOG_LEVEL="0")
        env.setdefault(
            "TF_CPP_VMODULE", "dso_loader=1"
        )  # newer releases only name missing libraries so
        child = subprocess.run(
            command + ([] if xla else ["--no-xla"]),
            env=env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        for line in results:
            result.update(json.loads(line))
        events = read_events(log)
    output = child.stdout.decode(errors="replace")
    if verbose:
        sys.stderr.write(output)
    if child.returncode and not result["error"]:
        last = re.findall(r"^.*\bF .*$", output, re.M) or output.splitlines() or [""]
        result["error"] = "exit status {}: {}".format(child.returncode, last[-1][-400:])

    missing = re.findall(r"Could not load dynamic library '([^']+)'; dlerror: ([^;\n]*)", output)
    result.update(
        missing={
            name: why for name, why in missing if "nvinfer" not in name
        },  # TensorRT is optional
        libdevice=sorted({event["path"] for event in events["libdevice"]}),
        ptxas=[event for event in events["ptxas"] if event["arch"]],
        modules=events["module"],
        launches=[event["kernel"] for event in events["launch"]],
    )
    compiled = result["xla"] == "ok" and bool(result["launches"])
    result["ok"] = bool(result["gpus"]) and not result["error"] and (compiled or not xla)
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-xla", action="store_true", help="only list the GPUs")
    parser.add_argument("--verbose", action="store_true", help="copy TensorFlow's output to stderr")
    parser.add_argument("--child", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        return run_child(args.child, not args.no_xla)
    result = probe(not args.no_xla, args.verbose)
    print(json.dumps(result))
    return 0 if result["ok"] else 1


if __name__ == "__main__":
    sys.exit(main())
