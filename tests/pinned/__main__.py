from gpuped.detectors import shipped_models
from tests.pinned import FOLDER, write_boxes

for name in shipped_models():
    write_boxes(name, FOLDER / "shipped" / f"{name}.json")
