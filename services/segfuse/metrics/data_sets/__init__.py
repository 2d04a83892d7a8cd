"""Scores of a whole data set. Each image gives counts, which are pooled before any ratio."""
