"""What an editor, a type checker and `help()` tell a user is complete and true."""

import doctest
import inspect
import re
import shutil
import subprocess
import sys
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import get_args

import pytest

import segfuse
import segfuse_client
from segfuse.fusion import CRITERION_OPTIONS, CriterionName, FuseOptions
from segfuse.methods import METHOD_OPTIONS, MethodName, SegmentOptions
from segfuse_cli.main import app
from tests.command import run_command

ROOT = Path(__file__).parents[2]
ENGINE = Path(segfuse.__file__).parent
PUBLIC = [getattr(each, name) for each in (segfuse, segfuse_client) for name in each.__all__]
FUNCTIONS = list(filter(inspect.isfunction, PUBLIC))
CLASSES = [each for each in PUBLIC if inspect.isclass(each) and not issubclass(each, Exception)]


def sections(documented):
    """The sections of a numpydoc docstring, by title."""
    _, *parts = re.split(r"^(.+)\n-{3,}\n", inspect.cleandoc(documented.__doc__), flags=re.M)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def entries(documented, title):
    """The names that a section describes."""
    lines = re.findall(r"^\S.*", sections(documented).get(title, ""), re.M)
    return {name.lstrip("*") for line in lines for name in line.split(" : ")[0].split(", ")}


def parameters(function):
    return inspect.signature(function).parameters.keys() - {"self"}


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda each: each.__name__)
def test_a_function_describes_its_parameters_options_result_and_errors(function):
    hints = inspect.get_annotations(function)
    options = get_args(hints["options"])[0].__annotations__ if "options" in hints else {}
    assert entries(function, "Parameters") == parameters(function)
    assert entries(function, "Other Parameters") == options.keys()
    assert bool(entries(function, "Returns")) == (hints["return"] is not None)
    assert set() < entries(function, "Raises") <= set(segfuse.__all__)


@pytest.mark.parametrize("cls", CLASSES, ids=lambda each: each.__name__)
def test_a_class_describes_its_fields_properties_and_methods(cls):
    described = entries(cls, "Attributes") | entries(cls, "Parameters")
    assert described
    assert {name for name in inspect.get_annotations(cls) if name[0] != "_"} <= described
    if "Parameters" in sections(cls):
        assert entries(cls, "Parameters") == parameters(cls)
    home = "segfuse_client" if cls.__module__.startswith("segfuse_client") else cls.__module__
    ours = [base for base in cls.__mro__ if base.__module__.startswith(home)]
    for name in (name for base in ours for name in vars(base) if name[0] != "_"):
        member = getattr(cls, name)
        if isinstance(member, property | cached_property):
            assert member.__doc__ or name in described, name
        elif inspect.isroutine(member):
            assert member.__doc__, name
            assert entries(member, "Parameters") in (set(), parameters(member)), name


@pytest.mark.parametrize("public", FUNCTIONS + CLASSES, ids=lambda each: each.__name__)
def test_each_has_an_example_and_the_references_that_it_cites(public):
    assert ">>> " in sections(public)["Examples"]
    listed = re.findall(r"^\.\. \[(\d+)\] \S", sections(public).get("References", ""), re.M)
    assert set(re.findall(r"\[(\d+)\]_", public.__doc__)) == set(listed)


def engines_doctests():
    for path in sorted(path for path in ENGINE.rglob("*.py") if b">>> " in path.read_bytes()):
        name = ".".join(path.relative_to(ENGINE.parent).with_suffix("").parts)
        module = import_module(name.removesuffix(".__init__"))
        # With no globals, an example has to import all that it uses.
        yield from (t for t in doctest.DocTestFinder().find(module, globs={}) if t.examples)


@pytest.mark.parametrize("test", list(engines_doctests()), ids=lambda test: test.name)
def test_an_example_gives_what_it_shows(test, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    report = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    assert not runner.run(test, out=report.append).failed, "".join(report)


SETTING = """\
import numpy as np, segfuse, segfuse_client as sc
from asyncio import run
image, maps, client, aio = np.zeros((9, 9)), [np.eye(9)], sc.Client(""), sc.AsyncClient("")
"""
SEGMENTING = {
    '"fmbfm", alpha=0.5, colour_spaces=["lab"], seed=1': None,
    '"hierarchy", regions=12': None,
    '"fmbfm", alfa=0.5': "call-arg",
    '"fmbfm", alpha="high"': "arg-type",
    '"fmbfm", colour_spaces=["lba"]': "list-item",
    '"fmbmf"': "arg-type",
}
FUSING = {
    '"fmeasure", tolerance=1, weights=np.ones(2), void=255': None,
    '"vote", viod=255': "call-arg",
    '"vote", void="255"': "arg-type",
    '"veto"': "arg-type",
}
OVERLOADED = dict.fromkeys(("segfuse.segment", "client.segment"), "call-overload")
CALLS = {
    # `segment` is overloaded for scenes, and mypy has one code for all that no overload takes.
    f"{function}({first}, {arguments})": error and OVERLOADED.get(function, error)
    for functions, first, cases in [
        (["segfuse.segment", "client.segment", "client.submit"], "image", SEGMENTING),
        (["segfuse.fuse", "client.fuse", "client.submit_fusion"], "maps", FUSING),
    ]
    for function in functions
    for arguments, error in cases.items()
} | {
    'segfuse.segment("a.tif", working_size="full", checkpoint="tiles").strips()': None,
    "segfuse.segment(image).strips()": "attr-defined",
    'segfuse.read_image("a.tif", page=1, bands=[0])': None,
    'segfuse.read_image("a.tif", band=[0])': "call-arg",
    'segfuse.read_image("a.tif", page="1")': "arg-type",
    'client.segment("a.tif", page=1, callback="", callback_secret="", idempotency_key="")': None,
    'client.fuse("a.json", image_id="7", idempotency_key="")': None,
    'client.submit_evaluation(image, maps, callback="")': None,
    'client.submit_evaluation(image, maps, calback="")': "call-arg",
    "client.submit(image).fuse_again(alpha=0.5)": None,
    "client.submit(image).fuse_again(alfa=0.5)": "call-arg",
    'next(client.map(maps, "nmf", blur=2, page=0)).labels': None,
    "next(client.map(maps, return_errors=True)).labels": "union-attr",
    "client.map(maps, blurr=2)": "call-overload",
    'client.map(maps, blur="2")': "call-overload",
    'client.map(maps, "nfm")': "call-overload",
    "a: sc.Job[sc.RemoteSegmentation] = client.submit(image)": None,
    "b: sc.AsyncJob[sc.AsyncConsensus] = run(aio.submit_fusion(maps))": None,
    'client.segment(image).job.wait().download("a.png").hex()': None,
    'run(run(aio.segment(image)).job.download("a.png")).hex()': None,
    'run(aio.segment(image)).job.download("a.png").hex()': "attr-defined",
    "run(run(aio.submit(image)).result()).lables": "attr-defined",
    "run(aio.segment(image, alfa=0.5))": "call-overload",
    'client.segment("a.tif", working_size="full", tile_size=256).save("a.gpkg")': None,
    'run(run(aio.segment("a.tif", working_size="full")).save("a.gpkg"))': None,
    "aio.segment(image)": "unused-coroutine",
    "next(next(client.jobs()).events()).stag": "attr-defined",
    "next(aio.jobs())": "call-overload",
    "run(aio.map(maps).asend(None)).labels": None,
    "run(aio.map(maps, return_errors=True).asend(None)).labels": "union-attr",
}
"""Each call, and the code of the error that mypy must find in it."""


def test_mypy_accepts_right_calls_and_rejects_wrong_ones(tmp_path):
    (script := tmp_path / "calls.py").write_text(SETTING + "\n".join(CALLS))
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", script]
    command += ["--cache-dir", ROOT / ".mypy_cache" / "public_api"]
    ran = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    lines = ["", *script.read_text().splitlines()]
    found = re.findall(r"calls\.py:(\d+): error: .*\[([\w-]+)\]$", ran.stdout, re.M)
    expected = {call: error for call, error in CALLS.items() if error}
    assert {lines[int(line)]: error for line, error in found} == expected, ran.stdout + ran.stderr


@pytest.mark.parametrize(
    ("names", "together", "owners"),
    [(MethodName, SegmentOptions, METHOD_OPTIONS), (CriterionName, FuseOptions, CRITERION_OPTIONS)],
    ids=["methods", "criteria"],
)
def test_the_types_hold_just_what_the_tables_do(names, together, owners):
    def typed(declared):
        return {(name, hint.__origin__) for name, hint in declared.__annotations__.items()}

    assert set(get_args(names)) == owners.keys()
    assert typed(together) == set().union(*map(typed, owners.values()))
    assert not together.__required_keys__


def test_the_help_describes_each_command(capsys, monkeypatch):
    shown = run_command(capsys, monkeypatch, "--help")
    described = re.findall(r"^\W (\w[\w-]*) {2,}\w+ \w+", shown.out, re.M)
    assert shown.status == 0
    assert "segment" in described
    assert set(described) == {name for name in app if not name.startswith("-")}
