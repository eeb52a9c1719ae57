"""Times every feature through every interface that offers it, on a POSIX system with all extras.

Run: python benchmarks/speed [--full] [SECTION...]
"""

import argparse
from importlib import import_module

SECTIONS = [
    "decisions",
    "games",
    "scaling",
    "calls",
    "planner_calls",
    "kernels",
    "batched",
    "arrays",
    "exports",
    "latency",
    "interrupts",
]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(SECTIONS)}")
    parser.add_argument("--full", action="store_true", help="every row, at full size")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"there is no section {unknown.pop()}")
    for name in arguments.sections or SECTIONS:
        section = import_module(name)
        print(f"\n## {section.__doc__}")
        section.main(arguments.full)
