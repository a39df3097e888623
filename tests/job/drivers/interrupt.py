"""Runs the job again and again, each time sending it a real signal just before one more of its changes to the disk.

Arguments: input folder, folder for the runs, signal name, stride. Prints each run's output folder and exit status.
"""

import json
import os
import signal
import sys
import tempfile
from itertools import count
from pathlib import Path

import torch

from quietct.cli import main
from quietct.pipeline import Job

source, root, sent, stride = sys.argv[1], Path(sys.argv[2]), signal.Signals[sys.argv[3]], int(sys.argv[4])


def run_until(change, folder):
    changes = count()

    def watch(event, arguments):
        writes = event == "open" and arguments[2] & os.O_CREAT
        if (writes or event in ("os.mkdir", "os.rename", "os.remove", "os.rmdir")) and next(changes) == change:
            os.kill(os.getpid(), sent)

    (folder / "tmp").mkdir(parents=True)
    tempfile.tempdir = str(folder / "tmp")
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.addaudithook(watch)
    return main(["run", "-i", source, "-o", str(folder / "out")])


if __name__ == "__main__":
    sys.dont_write_bytecode = True
    torch.set_num_threads(1)  # A thread pool would not survive a fork.
    Job(Path(source), root / "warm-up").run()
    runs = {}
    for change in count(0, stride):
        sys.stdout.flush()
        if not (child := os.fork()):
            os._exit(run_until(change, root / str(change)))
        runs[str(root / str(change))] = status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status == 0:
            break
    print(json.dumps(runs))
