"""Runs the tests of the page. Exit code 77, which CTest shows as skipped, if the browser was lacking."""

import sys
import unittest
from pathlib import Path

from browser import find_chromium

if __name__ == "__main__":
    arguments = [sys.argv[0], "discover", "--start-directory", str(Path(__file__).parent), *sys.argv[1:]]
    outcome = unittest.main(module=None, argv=arguments, exit=False).result
    sys.exit(1 if not outcome.wasSuccessful() or outcome.testsRun == 0 else 0 if find_chromium() else 77)
