"""Starts the application. In a MONAI Application Package, Python runs this file's folder as a script."""

import os
import resource
import signal
import sys
import threading

_STACK_BYTES = 32 << 20
_STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM}
_INTERRUPTED = 130


def restart_with_larger_stack() -> None:
    """Holoscan needs it, and threads take their size from the limit that held when the process began."""
    soft, hard = resource.getrlimit(resource.RLIMIT_STACK)
    wanted = _STACK_BYTES if hard == resource.RLIM_INFINITY else min(_STACK_BYTES, hard)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        resource.setrlimit(resource.RLIMIT_STACK, (wanted, hard))
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])


def exit_when_stopped() -> None:
    """Holoscan's own handlers may end a stopped graph with status 0. The job is safe to cut short at any moment."""

    def wait() -> None:
        signal.sigwait(_STOP_SIGNALS)
        os.write(sys.stderr.fileno(), b"quietct: interrupted\n")
        os._exit(_INTERRUPTED)

    signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
    threading.Thread(target=wait, daemon=True).start()


if __name__ == "__main__":
    restart_with_larger_stack()
    exit_when_stopped()
    from quietct.app.command import main

    sys.exit(main())
