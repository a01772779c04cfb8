"""The files that a new study starts from."""

from pathlib import Path

from tmjoa.errors import UserError

FOLDER = Path(__file__).parents[1] / "recipes"
TEMPLATE = FOLDER / "study"


def recipe_file(name: str) -> Path:
    recipes = {path.stem: path for path in sorted(FOLDER.glob("*.yaml"))}
    if name not in recipes:
        raise UserError(f"There is no recipe {name!r}. Choose one of: {', '.join(recipes)}.")
    return recipes[name]
