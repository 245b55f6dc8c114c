"""A detector from the Hugging Face hub, as a teacher. Nothing else in gpuped imports PyTorch."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from gpuped.detections import Detections
from gpuped.devices.threads import get_threads
from gpuped.errors import InputError, ModelError
from gpuped.io.datasets.classes import PEOPLE

NICKNAMES = {"detr": "facebook/detr-resnet-50"}
AT_ONCE = 2  # pictures; threads that share one spend much of their time waiting for each other
LEAST_CONFIDENCE = 0.05
# Older DETR checkpoints name their ResNet as timm does. With transformers' own names the same
# network loads without timm and torchvision, which must match PyTorch's exact build.
RESNET_DEPTHS = {"resnet50": [3, 4, 6, 3], "resnet101": [3, 4, 23, 3]}


class Network:
    """Finds people in one picture at a time, with any object detector that transformers loads."""

    def __init__(self, name: str, device: str = "auto") -> None:
        try:
            import torch
            import transformers
        except ImportError as error:
            raise InputError(
                f"the teacher {name} needs {error.name}; install gpuped with its extra `teacher`, "
                'as in: pip install ".[teacher]"'
            ) from None
        name = name if Path(name).is_dir() else NICKNAMES.get(name, name)
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        torch.set_num_threads(max(get_threads() // AT_ONCE, 1))
        try:
            self._model = _load(name)
            self._processor = transformers.AutoImageProcessor.from_pretrained(
                name, trust_remote_code=False
            )
        except (OSError, ValueError, ImportError) as error:
            cause = str(error).strip().splitlines()[0]
            raise ModelError(f"cannot load the teacher {name}: {cause}") from None
        classes = self._model.config.id2label
        self._people = [int(index) for index, label in classes.items() if label.lower() in PEOPLE]
        if not self._people:
            raise ModelError(f"the teacher {name} has no class named person or pedestrian")
        card = "cuda" if device == "auto" else device
        on_card = re.fullmatch(r"cuda(:\d+)?", card) and torch.cuda.is_available()
        self._model.to(card if on_card else "cpu", memory_format=torch.channels_last).eval()

    def __call__(self, picture: np.ndarray) -> Detections:
        import torch

        inputs = self._processor(
            images=np.array(picture), input_data_format="channels_last", return_tensors="pt"
        )
        with torch.inference_mode():
            outputs = self._model(**inputs.to(self._model.device))
        [found] = self._processor.post_process_object_detection(
            outputs, threshold=LEAST_CONFIDENCE, target_sizes=[picture.shape[:2]]
        )
        boxes, scores, labels = (found[key].cpu().numpy() for key in ("boxes", "scores", "labels"))
        boxes = np.clip(boxes, 0, picture.shape[1::-1] * 2).astype(np.float32)
        return Detections(boxes, scores)[np.isin(labels, self._people)]


def _load(name: str) -> Any:
    import transformers

    config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    backbone = getattr(getattr(config, "backbone_config", None), "backbone", None)
    renamed = None
    if backbone in RESNET_DEPTHS and not getattr(config, "dilation", False):
        depths = RESNET_DEPTHS[backbone]
        config.backbone_config = transformers.ResNetConfig(depths=depths, out_indices=[1, 2, 3, 4])
        renamed = _resnet_names()
    model, report = transformers.AutoModelForObjectDetection.from_pretrained(
        name, config=config, key_mapping=renamed, output_loading_info=True, trust_remote_code=False
    )
    if report["missing_keys"]:
        raise ValueError(f"its weights lack {min(report['missing_keys'])}")
    return model


def _resnet_names() -> dict[str, str]:
    """Map patterns of timm's names for a ResNet's weights to those of transformers."""
    names = {}
    for theirs, shortcut, ours in (("conv", 0, "convolution"), ("bn", 1, "normalization")):
        names[rf"\.model\.{theirs}1\."] = f".model.embedder.embedder.{ours}."
        for stage in range(4):
            old, new = rf"\.layer{stage + 1}\.(\d+)", rf".encoder.stages.{stage}.layers.\1"
            names[rf"{old}\.downsample\.{shortcut}\."] = f"{new}.shortcut.{ours}."
            for layer in range(3):
                names[rf"{old}\.{theirs}{layer + 1}\."] = f"{new}.layer.{layer}.{ours}."
    return names
