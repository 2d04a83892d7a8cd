"""Rewrite `segfuse/_runtime/ahead.jsonl`, or the file given, with the calls of a default run."""

import sys
from pathlib import Path

import segfuse
from segfuse._runtime import ahead, jit

calls = []
compile_for = jit._Kernel._compile_for_args  # which only Python's calls reach


def note_call(kernel, *arguments):
    calls.append(ahead.call_as_text(kernel, map(kernel.typeof_pyval, arguments)))
    return compile_for(kernel, *arguments)


jit._Kernel._compile_for_args = note_call
_ = segfuse.segment(Path(__file__).parents[1] / "examples" / "coffee.jpg", threads=1).boundaries
Path(sys.argv[1] if sys.argv[1:] else ahead.CALLS).write_text("\n".join([*calls, ""]))
