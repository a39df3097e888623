"""Runs the job against a disk that really is too small or read-only, then again once that is mended.

Needs a mount namespace of its own. Arguments: input folder, scratch folder. Prints what each run did.
"""

import io
import json
import subprocess
import sys
import tempfile
from contextlib import redirect_stderr
from pathlib import Path

from quietct.cli import main

source, root = sys.argv[1], Path(sys.argv[2])


def run(folder):
    with redirect_stderr(io.StringIO()) as stderr:
        status = main(["run", "-i", source, "-o", str(folder / "out")])
    files = {part: sorted(str(p.relative_to(folder / part)) for p in (folder / part).rglob("*")) for part in PARTS}
    return {"status": status, "stderr": stderr.getvalue(), **files}


PARTS = ("out", "tmp")
runs = {}
for small, options in json.loads(sys.argv[3]):
    folder = root / str(len(runs))
    for part in PARTS:
        (folder / part).mkdir(parents=True)
    tempfile.tempdir = str(folder / "tmp")
    subprocess.run(["mount", "-t", "tmpfs", "-o", options, "small", folder / small], check=True)
    first = run(folder)
    subprocess.run(["mount", "-o", "remount,rw,size=64m,nr_inodes=9999", folder / small], check=True)
    runs[f"{small} {options}"] = [first, run(folder)]
print(json.dumps(runs))
