"""Finding pretrained weights, by hub name or local folder. Imports no torch."""

import os
from pathlib import Path

from tmjoa.errors import UserError

LITE = "vgg16-lite"  # trained from nothing, so it has no files
_SETTINGS = ["config.json", "preprocessor_config.json"]
_WEIGHTS = ["model.safetensors", "pytorch_model.bin"]


def checkpoint_files(checkpoint: str, base: Path) -> list[Path]:
    """The checkpoint's settings files, then its weights. `base` anchors a relative folder.

    The hub is asked only when the weights are not in its local cache yet.
    """
    if checkpoint == LITE:
        return []
    folder = base / Path(checkpoint).expanduser()
    if not folder.is_dir():
        return _from_hub(checkpoint)
    if files := _complete(folder):
        return files
    raise UserError(f"The backbone folder {folder} needs config.json and model.safetensors.")


def public_name(checkpoint: str, base: Path) -> str:
    """The checkpoint as metrics and bundles record it: never with a path."""
    folder = base / Path(checkpoint).expanduser()
    return f"{folder.name} (local folder)" if folder.is_dir() else checkpoint


def _complete(folder: Path) -> list[Path]:
    weights = [folder / name for name in _WEIGHTS if (folder / name).is_file()]
    settings = [folder / name for name in _SETTINGS if (folder / name).is_file()]
    return [*settings, weights[0]] if weights and folder / _SETTINGS[0] in settings else []


def _from_hub(name: str) -> list[Path]:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    reason = "it holds no weights"
    try:
        for weights in _WEIGHTS:
            # The weights are fetched last, so once they are cached the settings are too.
            cached = try_to_load_from_cache(name, weights)
            if isinstance(cached, str) and (files := _complete(Path(cached).parent)):
                return files
        snapshot_download(name, allow_patterns=_SETTINGS)
        for weights in _WEIGHTS:
            if files := _complete(Path(snapshot_download(name, allow_patterns=weights))):
                return files
    except (OSError, ValueError) as error:
        reason = str(error).strip().splitlines()[0]
    raise UserError(
        f"The checkpoint {name!r} is not a folder and could not be fetched ({reason}).\n"
        f"On a machine that reaches it, run `hf download {name} --local-dir FOLDER`, copy that "
        "folder here and give it as `checkpoint` in params.yaml. Or remove the experiments that "
        "use it."
    )
