"""The process: what suits a short run, and would not suit a program that calls `main` itself."""

import gc


def run() -> int:
    # A run makes millions of small objects and few cycles, so collecting as often as usual only costs time.
    gc.set_threshold(200_000)
    from updater.cli.main import main

    code = main()
    # Nor need they be searched once more on the way out.
    gc.freeze()
    return code


if __name__ == "__main__":
    raise SystemExit(run())
