"""The manual's tables of options agree with the declarations."""

import re
from pathlib import Path

import pytest

from segfuse.core import schemas_by_option
from segfuse.data_sets import DataSetOptions
from segfuse.fusion import CRITERION_OPTIONS
from segfuse.methods import METHOD_OPTIONS
from segfuse.metrics import EvaluateOptions
from segfuse.training import TrainOptions

DOCS = Path(__file__).parents[2] / "docs"
PAGES = {"methods.md": METHOD_OPTIONS, "fusing.md": CRITERION_OPTIONS}
PAGES["evaluation.md"] = {"evaluate": EvaluateOptions}
PAGES["training.md"] = {"train": TrainOptions}
PAGES["data-sets.md"] = {"fuse_data_sets": DataSetOptions}


def quoted(text):
    return re.findall(r"`(\w+)`", text)


def rows_of(page):
    """Each row of a table of options, by column, with the heading of its section."""
    for section in (DOCS / page).read_text().split("\n## "):
        for table in re.findall(r"^\| Option \|.*\n(?:\|.*\n)+", section, re.M):
            header, _, *rows = (re.split(r" *\| *", line)[1:-1] for line in table.splitlines())
            heading = section.partition("\n")[0]
            yield from (dict(zip(header, row, strict=True), heading=heading) for row in rows)


def owners_of(row, owners):
    """Those that the row names, or else its heading, or else all."""
    named = quoted(row.get("For", "")) or quoted(row["Option"])[1:]
    if not named and (named := [word for word in row["heading"].split() if word in owners]):
        return named + ["deep"] * ("hierarchy" in named)  # its section says "the same options"
    return named or owners


def part_for(owner, cell):
    """What a cell such as "512; 320 for `fmbfm` and `nmf`" says of one owner."""
    usual, *exceptions = cell.split("; ")
    return next((part.split(" for ")[0] for part in exceptions if owner in quoted(part)), usual)


def default_pattern(schema):
    default = schema["default"]
    if default is None:
        stands_for = schema["description"].partition(" By default")[2].strip(" ,.")
        return re.escape(stands_for or "none") + "(, unless .*)?"
    if isinstance(default, bool):
        return "on" if default else "off"
    if isinstance(default, list):
        return "all" if default == schema["items"]["enum"] else ", ".join(default)
    return re.escape(default if isinstance(default, str) else number(default))


def range_of(schema):
    schema = schema.get("anyOf", [schema])[0]
    each, schema = " each" * ("items" in schema), schema.get("items", schema)
    if "enum" in schema:
        return ", ".join(schema["enum"])
    high = schema["exclusiveMaximum"] - 1 if "exclusiveMaximum" in schema else schema.get("maximum")
    upper = "" if high is None else f" to {number(high)}"
    if "exclusiveMinimum" in schema:
        return f"above {number(schema['exclusiveMinimum'])}{upper and ','}{upper}{each}"
    return f"{number(schema['minimum'])}{upper}{each}" if "minimum" in schema else upper


def number(value):
    return f"{value:,}".removesuffix(".0")


@pytest.mark.parametrize(("page", "owners"), PAGES.items(), ids=list(PAGES))
def test_the_tables_give_each_option_its_owners_default_and_range(page, owners):
    declared = schemas_by_option(owners)
    listed = [(quoted(r["Option"])[0], o, r) for r in rows_of(page) for o in owners_of(r, owners)]
    assert sorted(each[:2] for each in listed) == sorted(
        (name, owner) for name, schemas in declared.items() for owner in schemas
    )
    for name, owner, row in listed:
        default, bounds = (part_for(owner, row[c]).replace("`", "") for c in ("Default", "Range"))
        assert re.fullmatch(default_pattern(declared[name][owner]), default), (name, owner)
        assert bounds == range_of(declared[name][owner]), (name, owner)
