"""Users' pixels, however they lie.

Nothing is reordered or converted in advance. `rasters.py` describes where each image's samples
are, and the stages that start from pixels read through that table, with `cpu.read_line` or
`raster.cuh`.
"""
