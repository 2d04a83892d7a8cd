"""Scoring a data set: where the results come from, and the report."""
