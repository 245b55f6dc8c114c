"""A detector from the Hugging Face hub, as a teacher. It is all that `adapt` needs PyTorch for."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gpuped.detections import Detections
from gpuped.devices.processor import has_feature
from gpuped.devices.threads import get_threads
from gpuped.errors import InputError, ModelError
from gpuped.io.datasets.classes import GROUP, PEOPLE

NICKNAMES = {"detr": "facebook/detr-resnet-50"}
AT_ONCE = 2  # pictures; threads that share one spend much of their time waiting for each other
LEAST_CONFIDENCE = 0.05
LISTED = 20  # classes, in a message
# Older DETR checkpoints name their ResNet as timm does. With transformers' own names the same
# network loads without timm and torchvision, which must match PyTorch's exact build.
RESNET_DEPTHS = {"resnet50": [3, 4, 6, 3], "resnet101": [3, 4, 23, 3]}


class HubDetector:
    """Finds people in one picture at a time, with any object detector that transformers loads."""

    def __init__(self, name: str, device: str = "auto", kind: int | str | None = None) -> None:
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
        self._people = people_classes(self._model.config.id2label, kind)
        card = "cuda" if device == "auto" else device
        on_card = re.fullmatch(r"cuda(:\d+)?", card) and torch.cuda.is_available()
        self._model.to(card if on_card else "cpu", memory_format=torch.channels_last).eval()
        if not on_card and self._model.config.model_type == "detr" and has_feature("avx512bf16"):
            _run_in_bfloat16(self._model.base_model)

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


def people_classes(classes: Mapping[int, str], kind: int | str | None) -> list[int]:
    """Return the numbers of the classes that `kind` names, or else of those that mean people."""
    spellings = {number: {str(number), name.strip().lower()} for number, name in classes.items()}
    choices = [PEOPLE, [GROUP]] if kind is None else [[str(kind).strip().lower()]]
    if kind is None and len(classes) == 1:
        choices.append(["label_0"])  # what transformers calls a class that was given no name
    for wanted in choices:
        if found := [int(number) for number in classes if spellings[number].intersection(wanted)]:
            return found
    listed = [f"{number} ({name})" for number, name in classes.items()]
    raise InputError(
        f"the teacher has no class {'named person' if kind is None else kind}; give people's with "
        f"--teacher-class, from {', '.join(listed[:LISTED])}{', ...' * (len(listed) > LISTED)}"
    )


def _run_in_bfloat16(body: Any) -> None:
    """Halve DETR's time on a CPU. Its heads keep 32 bits, or boxes would move by pixels."""
    import torch

    def forward(*inputs: Any, **options: Any) -> Any:
        with torch.autocast("cpu", torch.bfloat16):
            outputs = type(body).forward(body, *inputs, **options)
        outputs.last_hidden_state = outputs[0].float()
        return outputs

    body.forward = forward


def _load(name: str) -> Any:
    import transformers

    config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    backbone = getattr(getattr(config, "backbone_config", None), "backbone", None)
    renamed = None
    if backbone in RESNET_DEPTHS and not getattr(config, "dilation", False):
        shape: dict[str, Any] = {"depths": RESNET_DEPTHS[backbone], "out_indices": [1, 2, 3, 4]}
        config.backbone_config = transformers.ResNetConfig(**shape)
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
