"""Runs the example server with one bug: `serve.py VARIANT`, or `serve.py --list`.

A variant is a subclass of one of the example's classes, and takes that class's
place where the server is put together. NoDirectorySync is no-directory-sync.
"""

import re
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "example"))

import server
from variants import admission, disk, recovery, redaction, seal

VARIANTS: dict[str, type] = {
    re.sub("(?<=.)(?=[A-Z])", "-", name).lower(): value
    for module in (admission, recovery, seal, redaction, disk)
    for name, value in vars(module).items()
    if isinstance(value, type) and value.__module__ == module.__name__ and not name.startswith("_")
}


def main() -> None:
    match sys.argv[1:]:
        case ["--list"]:
            print(*VARIANTS, sep="\n")
        case [name] if name in VARIANTS:
            variant = VARIANTS[name]
            sound = next(base for base in variant.__mro__ if base in vars(server).values())
            setattr(server, sound.__name__, variant)
            server.main()
        case _:
            sys.exit("usage: serve.py VARIANT, where --list shows the variants")


if __name__ == "__main__":
    main()
