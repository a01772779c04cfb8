"""The label from the findings, by the DC/TMD rule (Ahmad et al. 2009; Schiffman et al. 2014).

A subcortical cyst, an erosion, an osteophyte or generalised sclerosis makes a joint osteoarthritic.
Flattening or local sclerosis alone makes it indeterminate.
"""

import re
from collections.abc import Collection, Iterable, Mapping

from tmjoa.cohort.values import INDETERMINATE

# Each is searched for in a finding's name.
NEEDED = {"erosion": r"(?<!scl)ero[sd]", "cyst": r"cyst", "osteophyte": r"osteoph"}
DECISIVE = "|".join([*NEEDED.values(), r"general.*sclero|sclero.*general"])
DOUBTFUL = r"flat|sclero"
WORDS = (
    "By the DC/TMD rule, a joint was positive with an erosion, a subcortical cyst, an osteophyte "
    "or generalised sclerosis, and indeterminate with flattening or local sclerosis alone."
)


def diagnosis(findings: Mapping[str, int | None]) -> str | None:
    """The word positive, negative or indeterminate; None if an empty cell could change it."""
    for pattern, verdict in ((DECISIVE, "positive"), (DOUBTFUL, INDETERMINATE)):
        present = [findings[name] for name in _matching(pattern, findings)]
        if 1 in present:
            return verdict
        if None in present:
            return None
    return "negative"


def lacking(names: Collection[str]) -> list[str]:
    """The findings that the rule cannot do without, and that are not among `names`."""
    return [finding for finding, pattern in NEEDED.items() if not _matching(pattern, names)]


def is_known(name: str) -> bool:
    return bool(_matching(f"{DECISIVE}|{DOUBTFUL}", [name]))


def _matching(pattern: str, names: Iterable[str]) -> list[str]:
    return [name for name in names if re.search(pattern, name, re.IGNORECASE)]
