"""`python -m benchmarks NAME [--json]`: time tmjoa and a baseline in turn, in one run."""

import argparse
import contextlib
import importlib
import json
import sys

NAMES = (
    *("coverage", "clinical"),
    *("finetune-step", "finetune-run", "grid", "embed", "runtimes", "vgg-epoch"),
    *("resample", "locate", "locator-accuracy", "bootstrap", "scale", "commands", "accuracy"),
    *("locator-slips", "review", "release"),
)


def peak_memory_gb() -> float | None:
    """Of this process, and so of whichever of the two methods takes more."""
    if sys.platform == "win32":
        return None
    import resource

    unit_bytes = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit_bytes / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("name", choices=NAMES)
    parser.add_argument("--json", action="store_true", help="print JSON alone")
    arguments, own = parser.parse_known_args()  # a benchmark may take arguments of its own
    with contextlib.redirect_stdout(sys.stderr):
        result = importlib.import_module(f"benchmarks.{arguments.name.replace('-', '_')}").run(*own)
    result = {"peak_memory_gb": peak_memory_gb()} | result
    result = {k: float(f"{v:.4g}") if isinstance(v, float) else v for k, v in result.items()}
    if arguments.json:
        print(json.dumps(result))
    else:
        print("\n".join(f"{name}: {value}" for name, value in result.items()))


main()
