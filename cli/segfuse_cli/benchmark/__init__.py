"""Scoring a data set: where the results come from, and the report."""

from typing import Literal

ResultKind = Literal["labels", "boundaries"]
