import sys

from odscreen.flows.cli import main

if __name__ == "__main__":
    sys.exit(main())
