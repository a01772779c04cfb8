"""The files of a bundle's model card: one for people, and one for the pages that quote it."""

import re
from collections.abc import Mapping
from pathlib import Path

from tmjoa.store.files import read_json, write_json, write_whole

FOR_PEOPLE, FOR_PAGES = "MODEL_CARD.md", "model-card.json"


def write_card(folder: Path, card: Mapping[str, str]) -> None:
    """`card` holds each section's text, by its heading."""
    write_json(folder / FOR_PAGES, card)
    sections = (f"## {heading}\n\n{_as_markdown(text)}\n" for heading, text in card.items())
    title = f"# Model card: {_as_markdown(folder.name)}\n"
    write_whole(folder / FOR_PEOPLE, "\n".join([title, *sections]).encode())


def read_card(folder: Path) -> Mapping[str, str]:
    """A bundle of tmjoa 0.1 has none."""
    return dict(read_json(folder / FOR_PAGES)) if (folder / FOR_PAGES).is_file() else {}


def _as_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>&])", r"\\\1", text)
