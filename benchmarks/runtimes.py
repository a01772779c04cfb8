"""DINOv2-small at 112 px on one core, in milliseconds a slice, in each runtime that we could use.

It needs `pip install onnxruntime onnxscript openvino`. Their int8 has one scale for a whole batch,
so it is given one slice at a time: no other joint may change a score.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import onnxruntime
import openvino
import torch
from onnxruntime.quantization import quantize_dynamic

from benchmarks.models import dinov2, normalised, random_bags
from benchmarks.timing import Result, in_turn
from tmjoa.nets.frozen import as_images, frozen_features

SLICES, WIDTH, SIZE = 24, 384, 112


@torch.no_grad()
def run() -> Result:
    torch.set_num_threads(1)
    model, backbone = dinov2(WIDTH, SIZE)
    _, in_int8 = dinov2(WIDTH, SIZE, "int8")
    images = as_images(random_bags(1, SLICES, SIZE)[0])
    pixels = normalised(images)
    works = {
        "transformers": lambda: model(pixels),
        "ours_float32": lambda: frozen_features(backbone, images, 0),
        "ours_int8": lambda: frozen_features(in_int8, images, 0),
    }
    stem, blocks = backbone.stem, torch.nn.Sequential(*backbone.blocks).eval()
    with TemporaryDirectory() as folder:
        files = {name: Path(folder, f"{name}.onnx") for name in ("float32", "int8")}
        torch.onnx.export(blocks, (stem(pixels[:1]),), files["float32"], external_data=False)
        quantize_dynamic(files["float32"], files["int8"], per_channel=True, reduce_range=True)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        exact = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32"}
        for name, file in files.items():
            session = onnxruntime.InferenceSession(file, options)
            compiled = openvino.compile_model(file, "CPU", exact)
            key = session.get_inputs()[0].name
            works[f"onnxruntime_{name}"] = lambda session=session, key=key: [
                session.run(None, {key: tokens.numpy()}) for tokens in stem(pixels).split(1)
            ]
            works[f"openvino_{name}"] = lambda compiled=compiled: [
                compiled(tokens.numpy()) for tokens in stem(pixels).split(1)
            ]
        times = in_turn(*works.values())
    return {f"{name}_ms": 1000 * each / SLICES for name, each in zip(works, times, strict=True)}
