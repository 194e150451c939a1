"""Image classifiers and a detector."""

import tempfile
from pathlib import Path

import timm
import torch
import torchvision
import transformers
from onnxruntime import quantization
from PIL import Image

from .common import Adapter, Inputs, export, packaged, trace

IMAGE_AXES = {"image": {0: "batch", 2: "height", 3: "width"}}


def pictures(count: int, size: int = 224) -> torch.Tensor:
    """RGB in [0, 1] with detail at every scale, as photographs have."""
    generator = torch.Generator().manual_seed(0)
    total = torch.zeros(count, 3, size, size)
    for cells in (4, 8, 16, 32, 64):
        noise = torch.randn(count, 3, cells, cells, generator=generator) / cells**0.5
        total += torch.nn.functional.interpolate(noise, size, mode="bicubic")
    return torch.sigmoid(2 * total)


def normalised(count: int) -> torch.Tensor:
    mean, deviation = timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD
    return torchvision.transforms.Normalize(mean, deviation)(pictures(count))


@torch.no_grad()
def calibrated(model: torch.nn.Module) -> torch.nn.Module:
    """Fit an untrained model's batch norms, so that activations neither vanish nor explode."""
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            # Scales below 1 keep a deep random network from amplifying rounding errors.
            module.weight.uniform_(0.3, 0.8)
            module.bias.normal_(0.3, 0.2)
    model.train()(normalised(8))
    return model.eval()


def resnet18() -> torch.nn.Module:
    return timm.create_model("resnet18.a1_in1k", pretrained=True)


def resnet18_script(path: Path) -> Inputs:
    axes = IMAGE_AXES | {"logits": {0: "batch"}}
    return trace(resnet18(), path, {"image": normalised(2)}, ["logits"], axes)


def resnet18_export(path: Path) -> Inputs:
    inputs = {"image": normalised(2)}
    return export(resnet18(), path, inputs, ["logits"], IMAGE_AXES, external_data=True)


def photograph(name: str) -> Inputs:
    """One of scikit-image's samples, prepared as for ImageNet."""
    picture = Image.open(packaged("scikit-image", f"skimage/data/{name}")).convert("RGB")
    return {"image": timm.data.create_transform(224)(picture)[None].numpy()}


class Photographs(quantization.CalibrationDataReader):
    def __init__(self) -> None:
        names = ["astronaut.png", "coffee.png", "rocket.jpg", "motorcycle_left.png", "camera.png"]
        self.batches = map(photograph, [*names, "coins.png", "grass.png", "brick.png"])

    def get_next(self) -> Inputs | None:
        return next(self.batches, None)


def resnet18_qdq(path: Path) -> Inputs:
    """resnet18-script in per-tensor int8, on a cat that the calibration has not seen."""
    with tempfile.TemporaryDirectory() as scratch:
        resnet18_script(Path(scratch, "float.onnx"))
        quantization.quantize_static(Path(scratch, "float.onnx"), path, Photographs())
    return photograph("chelsea.png")


def resnet50(path: Path) -> Inputs:
    model = calibrated(torchvision.models.resnet50())
    return export(model, path, {"image": normalised(1)}, ["logits"])


def mobilenetv2(path: Path) -> Inputs:
    model = calibrated(torchvision.models.mobilenet_v2())
    return export(model, path, {"image": normalised(1)}, ["logits"])


def vit_base(path: Path) -> Inputs:
    vit = transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    model = Adapter(vit, lambda pixels: vit(pixels).logits)
    inputs = {"pixel_values": 2 * pictures(2) - 1}
    axes = {"pixel_values": {0: "batch"}}
    return export(model, path, inputs, ["logits"], axes, external_data=True)


def detector(path: Path) -> Inputs:
    """Faster R-CNN, untrained, on a small image."""
    model = torchvision.models.detection.fasterrcnn_mobilenet_v3_large_320_fpn(
        weights_backbone=None,
        num_classes=5,
        min_size=224,
        max_size=224,
        rpn_post_nms_top_n_test=50,
        box_detections_per_img=20,
    )
    calibrated(model.backbone)
    # Spread the scores, so that rounding does not decide the order of the boxes.
    for layer in (model.rpn.head.cls_logits, model.roi_heads.box_predictor.cls_score):
        torch.nn.init.normal_(layer.weight, std=0.15)
    outputs = ["boxes", "labels", "scores"]
    axes = {name: {0: "detections"} for name in outputs}
    return trace(model, path, {"image": pictures(1)}, outputs, axes)
