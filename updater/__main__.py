"""The process entry point: settings that suit a short run, and would not suit a program that calls `main`."""

import sys

_INTERRUPTED = 130
_ENVIRONMENT_FAILED = 3


def run() -> int:
    """Run the command line of this process, and return its exit code."""
    # The imports are in here because start-up is most of a short run, and so where most interrupts arrive.
    try:
        import gc
        import signal

        # `main` has its own handlers. Before and after it there is nothing to undo.
        for number in signal.SIGINT, signal.SIGTERM:
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, _exit_interrupted)
    except KeyboardInterrupt:
        _exit_interrupted()

    # A run makes millions of small objects and few cycles, so collecting as often as usual only costs time.
    gc.set_threshold(200_000)
    from updater.cli import output
    from updater.cli.main import main

    try:
        return main()
    except Exception as error:
        output.internal_error(error)
        return _ENVIRONMENT_FAILED
    finally:
        # This spares the last collection, at exit.
        gc.freeze()


def _exit_interrupted(*signal_arguments: object) -> None:
    import os

    try:
        os.write(2, b"interrupted\n")
    finally:
        os._exit(_INTERRUPTED)


if __name__ == "__main__":
    sys.exit(run())
