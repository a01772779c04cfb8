"""Checkpoints that transformers loads."""

import inspect
from typing import Any

import torch

from tmjoa.errors import UserError
from tmjoa.nets.checkpoints import Checkpoint, ModelConfig


def load_pretrained(checkpoint: Checkpoint) -> Any:
    """The checkpoint's vision model in float32. None of the checkpoint's own code is run."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    kind = checkpoint.config.get("model_type") or checkpoint.config.get("architecture")
    if kind not in transformers.CONFIG_MAPPING:
        raise UserError(
            f"{checkpoint.name} is a {kind}, which neither tmjoa nor transformers can load."
        )
    folder = checkpoint.files[0].parent
    config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
    config = getattr(config, "vision_config", config)  # such as the image half of CLIP
    model, report = _model_class(config).from_pretrained(
        folder,
        config=config,
        dtype=torch.float32,
        output_loading_info=True,
        **without_pooler(config),
    )
    if missing := sorted(name for name in report["missing_keys"] if "mask_token" not in name):
        raise UserError(f"The checkpoint in {folder} lacks weights, such as {missing[0]}.")
    return model.eval()


def without_pooler(config: Any) -> dict[str, bool]:
    """The option that leaves out a pooler, which is untrained and absent from most checkpoints."""
    takes = inspect.signature(_model_class(config)).parameters
    return {"add_pooling_layer": False} if "add_pooling_layer" in takes else {}


def _model_class(config: Any) -> Any:
    from transformers import MODEL_MAPPING

    if type(config) not in MODEL_MAPPING:
        raise UserError(f"transformers cannot run a {config.model_type} by itself.")
    return MODEL_MAPPING[type(config)]


def config_to_keep(model: Any) -> ModelConfig:
    """What rebuilds the model, without a classifier's thousand class names."""
    return {key: value for key, value in model.config.to_diff_dict().items() if "label" not in key}
