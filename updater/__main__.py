"""The process entry point: settings that suit a short run, and would not suit a program that calls `main`."""

import sys

_INTERRUPTED = 130
_ENVIRONMENT_FAILED = 3


def run() -> int:
    """Run the command line of this process, and return its exit code."""
    # The imports are in here because start-up is most of a short run, and so where most interrupts arrive.
    try:
        import atexit
        import gc
        import signal

        # `main` has its own handlers. Before and after it there is nothing to undo.
        for number in signal.SIGINT, signal.SIGTERM:
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, _exit_interrupted)
    except KeyboardInterrupt:
        _exit_interrupted()

    # A run makes millions of small objects and few cycles, so collecting as often as usual only costs time.
    gc.set_threshold(2_000_000)
    # Dozens of threads take turns with one core, and each forced switch wakes them all.
    sys.setswitchinterval(0.05)
    _stop_preempting()
    # Registered first, so that it runs after every other handler.
    exit_codes: list[int] = []
    atexit.register(_exit_before_teardown, exit_codes)
    from updater.cli import output
    from updater.cli.main import main

    try:
        exit_codes.append(main())
    except Exception as error:
        output.internal_error(error)
        exit_codes.append(_ENVIRONMENT_FAILED)
    finally:
        # This spares the last collection, at exit.
        gc.freeze()
    return exit_codes[0]


def _stop_preempting() -> None:
    """A thread that wakes needs the GIL, so it gains nothing by taking the core of the thread that holds it."""
    import contextlib
    import os

    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            if os.sched_getscheduler(0) == os.SCHED_OTHER:
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def _exit_before_teardown(exit_codes: list[int]) -> None:
    """A thread that fetches ahead may still be inside OpenSSL, and would crash the process as that frees its memory."""
    import os
    import threading

    if exit_codes and threading.active_count() > 1:
        try:
            sys.stdout.flush()
            sys.stderr.flush()
        finally:
            os._exit(exit_codes[0])


def _exit_interrupted(*signal_arguments: object) -> None:
    import os

    try:
        os.write(2, b"interrupted\n")
    finally:
        os._exit(_INTERRUPTED)


if __name__ == "__main__":
    sys.exit(run())
