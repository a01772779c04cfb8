import json
from pathlib import Path

import torch
import transformers

from tmjoa.nets.checkpoints import IMAGENET, find_checkpoint
from tmjoa.nets.weights import load_backbone, open_backbone, to_bytes

KINDS = {
    "vit": ("ViT", {"intermediate_size": 64}),
    "dinov2": ("Dinov2", {"mlp_ratio": 2}),
    "dinov2_with_registers": ("Dinov2WithRegisters", {"mlp_ratio": 2, "num_register_tokens": 3}),
}


def tiny_model(kind, width=32):
    """Every weight is random, so that a swapped norm, bias or layer scale would show."""
    prefix, options = KINDS[kind]
    config = getattr(transformers, f"{prefix}Config")(
        hidden_size=width,
        num_hidden_layers=4,
        num_attention_heads=4,
        image_size=32,
        patch_size=8,
        **options,
    )
    torch.manual_seed(0)
    return randomised(getattr(transformers, f"{prefix}Model")(config), width)


def randomised(model, width=32):
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.3 * torch.randn_like(parameter) / width**0.5
    return model.eval()


def save_checkpoint(model, folder, scale=IMAGENET):
    model.save_pretrained(folder)
    save_grey_scale(folder, scale)


def save_grey_scale(folder, scale=IMAGENET):
    processor = {"image_mean": scale[0], "image_std": scale[1]}
    (folder / "preprocessor_config.json").write_text(json.dumps(processor))


def open_folder(folder, shape=(32, 32)):
    return open_backbone(find_checkpoint(str(folder), Path()), shape)


def reloaded(backbone, folder):
    """The backbone as the store or a bundle gives it back."""
    (folder / "stored").write_bytes(to_bytes(backbone.weights()))
    return load_backbone(json.loads(json.dumps(vars(backbone.spec))), folder / "stored")
