"""Run by an environment's own Python, from 3.5: compute on a device, and again on the CPU.

    operations.py REPORT FRAMEWORK DEVICE STEP...

Each step adds a line of JSON to REPORT. The script judges nothing, and stops at the first error,
since CUDA cannot be trusted afterwards.
"""

import importlib
import json
import os
import random
import sys
import traceback

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Images are NCHW and filters OIHW.
SHAPES = {
    "matmul": [(48, 64), (64, 32)],
    "convolution": [(2, 8, 12, 12), (16, 8, 3, 3)],
    "xla": [(256,)],
}  # type: dict[str, Any]


def sample(shape, generator):
    # type: (Any, random.Random) -> Any
    """Eighths, which TensorFloat-32 holds exactly."""
    if not shape:
        return generator.randint(-8, 8) / 8.0
    return [sample(shape[1:], generator) for _ in range(shape[0])]


def needs_libdevice(maths, power, x):
    # type: (Any, Any, Any) -> Any
    """On a GPU, XLA takes each of these functions from libdevice."""
    return power(maths.exp(x), maths.cos(x)) * maths.sin(x)


class TensorFlow:
    def __init__(self):
        # type: () -> None
        self.tf = importlib.import_module("tensorflow")  # type: Any
        self.version = self.tf.__version__
        self.release = tuple(int(part) for part in self.version.split(".")[:2])
        self.v1 = self.tf.compat.v1 if self.release >= (1, 14) else self.tf

    def session(self):
        # type: () -> Any
        # Without soft placement, an operation runs where it is put or not at all.
        config = self.v1.ConfigProto(allow_soft_placement=False, device_count={"CPU": 2})
        return self.v1.Session(config=config)

    def find(self, kind):
        # type: (str) -> tuple[Any, str]
        if kind == "gpu" and not self.tf.test.is_built_with_cuda():
            raise RuntimeError("TensorFlow was not built with CUDA.")
        device_lib = importlib.import_module("tensorflow.python.client.device_lib")
        found = [
            each for each in device_lib.list_local_devices() if each.device_type == kind.upper()
        ]
        if not found:
            raise RuntimeError("TensorFlow lists no GPU.")
        if kind == "cpu":
            return "/cpu:1", "a second CPU device"
        return "/gpu:0", getattr(found[0], "physical_device_desc", "") or found[0].name

    def compute(self, step, inputs, device):
        # type: (str, Any, Any) -> Any
        tf = self.tf
        function = getattr(self, step)
        with tf.Graph().as_default(), tf.device(device or "/cpu:0"):
            # Constants would be folded on the CPU, whatever the device.
            holders = [self.v1.placeholder(tf.float32, shape) for shape in SHAPES[step]]
            result = (self.compiled(function) if step == "xla" and device else function)(*holders)
            with self.session() as session:
                return session.run(result, dict(zip(holders, inputs))).ravel().tolist()

    def compiled(self, function):
        # type: (Any) -> Any
        if self.release >= (2, 1):
            option = "jit_compile" if self.release >= (2, 5) else "experimental_compile"
            return self.tf.function(function, autograph=False, **{option: True})
        home = "python.compiler.xla" if self.release >= (1, 14) else "contrib.compiler"
        xla = importlib.import_module("tensorflow.{}.xla".format(home))
        return lambda x: xla.compile(function, [x])[0]

    def matmul(self, a, b):
        # type: (Any, Any) -> Any
        return self.tf.matmul(a, b)

    def convolution(self, images, filters):
        # type: (Any, Any) -> Any
        images = self.tf.transpose(images, [0, 2, 3, 1])  # its CPU kernel takes only NHWC
        filters = self.tf.transpose(filters, [2, 3, 1, 0])
        return self.tf.nn.conv2d(images, filters, [1, 1, 1, 1], "VALID")

    def xla(self, x):
        # type: (Any) -> Any
        return needs_libdevice(self.tf, self.tf.pow, x)


class Jax:
    def __init__(self):
        # type: () -> None
        platforms = os.environ.get("JAX_PLATFORMS")
        if platforms and "cpu" not in platforms.split(","):
            os.environ["JAX_PLATFORMS"] = platforms + ",cpu"
        self.jax = importlib.import_module("jax")  # type: Any
        self.numpy = importlib.import_module("numpy")  # type: Any
        self.version = self.jax.__version__

    def find(self, kind):
        # type: (str) -> tuple[Any, str]
        device = self.jax.devices(kind)[0 if kind == "gpu" else -1]
        return device, device.device_kind

    def compute(self, step, inputs, device):
        # type: (str, Any, Any) -> Any
        device = device or self.jax.devices("cpu")[0]
        arrays = [self.jax.device_put(self.numpy.float32(each), device) for each in inputs]
        result = self.jax.jit(getattr(self, step))(*arrays)
        if hasattr(result, "devices") and set(result.devices()) != {device}:
            raise RuntimeError("It ran on {}, not on {}.".format(result.devices(), device))
        return self.numpy.asarray(result).ravel().tolist()

    def matmul(self, a, b):
        # type: (Any, Any) -> Any
        return self.jax.numpy.matmul(a, b)

    def convolution(self, images, filters):
        # type: (Any, Any) -> Any
        return self.jax.lax.conv(images, filters, (1, 1), "VALID")

    def xla(self, x):
        # type: (Any) -> Any
        return needs_libdevice(self.jax.numpy, self.jax.numpy.power, x)


class Torch:
    def __init__(self):
        # type: () -> None
        self.torch = importlib.import_module("torch")  # type: Any
        self.version = str(self.torch.__version__)

    def find(self, kind):
        # type: (str) -> tuple[Any, str]
        if kind == "cpu":
            return "cpu", "the CPU"
        self.torch.cuda.init()  # which, unlike is_available, says why not
        return "cuda:0", self.torch.cuda.get_device_name(0)

    def compute(self, step, inputs, device):
        # type: (str, Any, Any) -> Any
        tensors = [self.torch.tensor(each, device=device or "cpu") for each in inputs]
        function = self.torch.matmul if step == "matmul" else self.torch.nn.functional.conv2d
        return function(*tensors).cpu().reshape(-1).tolist()


FRAMEWORKS = {"tensorflow": TensorFlow, "jax": Jax, "torch": Torch}  # type: dict[str, Any]


def main(path, name, kind, *steps):
    # type: (str, str, str, str) -> int
    def report(step, **facts):
        # type: (str, Any) -> None
        with open(path, "a") as file:
            file.write(json.dumps(dict(facts, step=step)) + "\n")

    step = "import"
    try:
        framework = FRAMEWORKS[name]()
        report(step, detail=framework.version)
        step = "device"
        device, description = framework.find(kind)
        report(step, detail=description)
        for step in steps:
            generator = random.Random(0)
            inputs = [sample(shape, generator) for shape in SHAPES[step]]
            expected = framework.compute(step, inputs, None)
            report(step, expected=expected, actual=framework.compute(step, inputs, device))
    except Exception as error:
        traceback.print_exc()
        report(step, error=type(error).__name__, message=str(error))
        return 1
    return 0


if __name__ == "__main__":
    # envkit's modules, beside this file, must not stand in for the environment's.
    sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
    sys.exit(main(*sys.argv[1:]))
