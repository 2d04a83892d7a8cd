"""A data folder that release f3cabd4 wrote, and what that release answered. `make.py` made both."""

from pathlib import Path

ARCHIVE = Path(__file__).with_name("stored.zip")
