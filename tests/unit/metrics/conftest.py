import os
import sys
from pathlib import Path

import pytest

ORACLES = Path(__file__).parents[3] / ".tools" / "oracles"


@pytest.fixture(scope="session")
def panoptica():
    """It lives outside the environment: see tests/oracles.txt."""
    if not (ORACLES / "panoptica").is_dir():
        report = pytest.fail if os.environ.get("CI") else pytest.skip
        report(f"needs panoptica in {ORACLES}, which `make test` installs")
    sys.path.append(str(ORACLES))
    try:
        import panoptica
    finally:
        sys.path.remove(str(ORACLES))
    panoptica.disable_citation_reminder()
    return panoptica
