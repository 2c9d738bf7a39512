"""With this folder on PYTHONPATH, each stage notes its files and imports."""

import atexit
import json
import os
import sys


def trace(stage):
    opened = set()

    def on_event(event, arguments):
        if event == "open" and isinstance(arguments[0], str | os.PathLike):
            opened.add(os.path.relpath(arguments[0]))

    def write():
        files = [getattr(m, "__file__", None) for m in list(sys.modules.values())]
        found = {"opened": [*opened], "imported": [*filter(None, files)]}
        with open(os.path.join(os.environ["STAGE_TRACES"], f"{stage}.json"), "w") as file:
            json.dump(found, file)

    sys.addaudithook(on_event)
    atexit.register(write)


if len(sys.orig_argv) > 2 and sys.orig_argv[2].startswith("humanprior.stages."):
    trace(sys.orig_argv[2].rpartition(".")[2])
