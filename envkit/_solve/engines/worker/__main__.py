"""The worker's entry. Its request is the first line of stdin, in JSON."""

import asyncio
import json
import os
import sys

from envkit._solve.engines.worker.install import install
from envkit._solve.engines.worker.questions import answer_questions
from envkit._solve.engines.worker.watch import Watch


def main() -> int:
    request = json.loads(sys.stdin.readline())
    watch = Watch()  # type: ignore[abstract]  # the other callbacks do nothing
    watch.exit_if_stalled(request["read_timeout"])
    try:
        action = {"answer": answer_questions, "install": install}[request["action"]]
        asyncio.run(action(request, watch))
    except BaseException as error:  # a Rust panic is no Exception
        print(error, file=sys.stderr, flush=True)
        return 1
    return 0


if __name__ == "__main__":
    os._exit(main())
