"""Starts the `agenarc` command as a process of its own."""

import gc


def start() -> None:
    gc.disable()  # these imports leave no garbage worth a search
    from agenarc.cli import main

    gc.freeze()
    gc.enable()
    main()


if __name__ == "__main__":
    start()
