"""The entry point: the table of commands, each loaded only when it is asked for."""

import atexit
import gc
import io
import sys
from importlib import import_module

from cyclopts import App, CycloptsError

COMMANDS = {
    "segment": ("segment", "Divide images into regions."),
    "select": ("select", "Get the masks of objects, from clicks, boxes or scribbles."),
    "refine": ("refine", "Snap masks, class maps or probabilities to their images."),
    "fuse": ("fuse", "Fuse several label maps of one image into one."),
    "evaluate": ("evaluate", "Score a label map against ground truth."),
    "benchmark": ("benchmark", "Score a method, or a folder of results, on a data set."),
    "train": ("train", "Fit a model to your own images and labels."),
    "serve": ("serve", "Run the whole service on this machine: Redis, workers and the API."),
    "api": ("roles", "Serve the HTTP API, against a Redis that is running."),
    "worker": ("roles", "Run jobs from a Redis that is running."),
}
"""Each one's module, and its line in the help, which is here so that the help loads no module."""

app = App(
    name="segfuse", help="Segment images, fuse several segmentations into one, and score them."
)
for _name, (_module, _summary) in COMMANDS.items():
    app.command(f"segfuse_cli.commands.{_module}:{_name}", name=_name, help=_summary)


def main() -> None:
    """Exit with 0 when done, 1 if some input failed, 2 on wrong usage."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack a name's characters
        sys.stdout.reconfigure(errors="backslashreplace")
    _load_command()
    atexit.register(gc.freeze)  # or Python spends a tenth of a second on collecting as it ends
    try:
        app(exit_on_error=False)
    except CycloptsError:
        sys.exit(2)


def _load_command() -> None:
    """What a module makes is no garbage, and looking for some costs a tenth of a short run."""
    if sys.argv[1:] and sys.argv[1] in COMMANDS:
        gc.disable()
        import_module(f"segfuse_cli.commands.{COMMANDS[sys.argv[1]][0]}")
        gc.freeze()
        gc.enable()
