import torch
import transformers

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
    model = getattr(transformers, f"{prefix}Model")(config).eval()
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.3 * torch.randn_like(parameter) / width**0.5
    return model
