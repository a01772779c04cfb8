"""Printing. Users' text is shown as it is, never read as markup."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=1, default=str, allow_nan=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for name in header:
        table.add_column(Text(name), overflow="fold")
    for row in rows:
        table.add_row(*(Text("" if cell is None else _printable(cell)) for cell in row))
    # A pipe or a log has no width to wrap to.
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)


def print_targets(models: Mapping[str, Any]) -> None:
    """Each model's figures for the grade and the findings, where it has any."""
    shown = {
        model: {
            **(
                {"grade (kappa)": with_interval(g["kappa"], g["kappa_ci"])}
                if (g := own.get("grade"))
                else {}
            ),
            **{
                f"{n} (AUC)": with_interval(f["auc"], f["auc_ci"])
                for n, f in own.get("findings", {}).items()
            },
        }
        for model, own in models.items()
    }
    rows = [[model, *pair] for model, own in shown.items() for pair in own.items()]
    if rows:
        print_table(["model", "target", "with its 95% interval"], rows)


def remark(text: object) -> None:
    """To standard error, so that standard output can be JSON alone."""
    print(text, file=sys.stderr)


def with_interval(value: float | None, interval: Sequence[float | None] | None) -> str:
    if value is None:
        return "not estimable"
    if not interval or None in interval:
        return f"{value:.3f}"
    return f"{value:.3f} ({interval[0]:.3f} to {interval[1]:.3f})"


def figure(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}"


def _printable(cell: object) -> str:
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(cell))
