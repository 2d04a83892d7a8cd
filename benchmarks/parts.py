"""The command line of a benchmark whose parts each take a number of photos."""

import argparse

import cv2


def run_parts(description, *parts):
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", metavar="|".join(by_name))
    parser.add_argument("--count", type=int, help="of photos in each set; by default all")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    for name in arguments.parts or by_name:
        by_name[name](arguments.count)
