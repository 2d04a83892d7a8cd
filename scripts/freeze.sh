#!/bin/sh
# Rewrite constraints.txt from what is installed in .venv.
set -eu
{
    echo "# The versions that make and the image install. scripts/freeze.sh writes this file."
    .venv/bin/pip list --format freeze --exclude-editable --exclude pip --exclude setuptools |
        grep -Ev '^(cuda|nvidia)[-_]' |  # PyTorch's CUDA build has pins of its own for these
        sed 's/+.*//'  # without a build's tag, such as PyTorch's +cpu, a pin admits every build
} >constraints.txt
