"""The entry point of `python -m kinesphere`, which torchrun also uses."""

import sys

from kinesphere.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
