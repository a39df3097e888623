"""Runs jobs on a real Ray cluster on loopback, and kills its worker in the middle of the first.

Needs network, host name and process namespaces of its own. Arguments: input folder, scratch folder.
"""

import io
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import redirect_stdout
from pathlib import Path

source, root = sys.argv[1], Path(sys.argv[2])
ADDRESS = "127.0.0.1:6399"
assert os.getpid() == 1, "run this only through test_ray.py, which gives it namespaces of its own"

# Even with usage statistics off, Ray asks the clouds' metadata services where it runs, unless it finds this file.
(root / "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
os.environ |= {
    "HOME": str(root),
    "RAY_AUTH_MODE": "token",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On any system: use loopback, and do not look for an outside address.
    "RAY_TMPDIR": (sockets := tempfile.TemporaryDirectory(dir="/tmp")).name,  # Socket paths must be short.
    "TMPDIR": str(root),
}


def workers():
    """Those that are running our task. This namespace holds only processes that this script started."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if path.read_bytes().startswith(b"ray::_work"):
                found.append(int(path.parent.name))
        except OSError:
            continue
    return found


def kill_a_worker_at_work(out, killed):
    """Stops the worker first, to be sure that it dies with a series in hand."""
    while not killed:
        time.sleep(0.02)
        for pid in workers() if list(out.glob("denoised-*")) else ():
            os.kill(pid, signal.SIGSTOP)
            if pid in workers():
                killed.append(pid)
            os.kill(pid, signal.SIGKILL if killed else signal.SIGCONT)


def quietct(*arguments):
    from quietct.cli import main

    with redirect_stdout(io.StringIO()) as stdout:
        status = main([*map(str, arguments), "--ray", ADDRESS])
    return {"status": status, "stdout": stdout.getvalue()}


socket.sethostname("localhost")  # Ray looks its host name up.
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
options = ["--node-ip-address=127.0.0.1", "--port=6399", "--num-cpus=1", "--num-gpus=0", "--include-dashboard=false"]
options += ["--disable-usage-stats", f"--object-store-memory={100 << 20}"]
ray = Path(sys.executable).with_name("ray")
subprocess.run([ray, "get-auth-token", "--generate"], check=True, stdout=subprocess.DEVNULL)  # Into the HOME above.
subprocess.run([ray, "start", "--head", *options], check=True)
seen = {"killed": []}
threading.Thread(target=kill_a_worker_at_work, args=(root / "run", seen["killed"]), daemon=True).start()
seen["run"] = quietct("run", "-i", source, "-o", root / "run")
min(root.glob("run/denoised-*")).rename(root / "taken away")
seen["rerun"] = quietct("run", "-i", source, "-o", root / "run")
seen["audit"] = quietct("audit", "--original", source, "--denoised", root / "run", "-o", root / "audit")
print(json.dumps(seen))
# The cluster ends with this process, which is the first of its namespace.
