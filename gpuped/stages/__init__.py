"""The stages that detectors are made of. Each has a CUDA kernel and a CPU twin."""
