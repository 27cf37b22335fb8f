"""The command line. It is a package of its own so that --help need not wait for torch."""

import os
import sys
from collections.abc import Sequence

from losskit_cli.arguments import parse


def main(arguments: Sequence[str] | None = None) -> int:
    options = parse(arguments)
    try:
        from losskit_cli import commands

        getattr(commands, options.command)(options)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ValueError, OSError, ImportError, MemoryError) as error:
        print(f"losskit: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
