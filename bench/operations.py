"""The operations that each kernel's job needs, leaving out addressing and control.

A formula sees a launch as `k`. `k.name` is a scalar argument, or how many elements of an array
argument the launch touched; `k.visits.name` counts repeats too. A multiply-add is one operation,
and so is a `dp4a`. Where the work depends on the data in a way that these cannot show, the formula
takes the least that it could be.
"""

from collections.abc import Callable
from typing import Any

CELL_PIXELS = 16
RESAMPLE = 6  # three blends
SOBEL = 8
MAGNITUDE = SOBEL + 3
TEMPLATES = 2 * 8 * 7  # on two planes, 7 for each of 8

OPERATIONS: dict[str, Callable[[Any], float]] = {
    # For each pixel: luma 3, two chromas 6, and three sums for the next octave.
    "pyramid.fine_octaves": lambda k: k.memory / 3 * 12,
    "pyramid.coarse_octaves": lambda k: k.octaves,
    # For each pixel, six projections to add up. Then 4 for each of the cell's 10 channels.
    "channels.gradient_cells": lambda k: (
        k.cells / 10 * (CELL_PIXELS * (RESAMPLE + SOBEL + 14) + 40)
    ),
    "hot.hot_cells": lambda k: k.cells / 34 * CELL_PIXELS * (RESAMPLE + MAGNITUDE + TEMPLATES),
    "integral.cell_integrals": lambda k: 2 * k.cells,
    # A rectangle is four corners and three sums; a node, of four words, compares and steps.
    "cascade.scan_windows": lambda k: k.visits.nodes / 4 * (3 + 2),
    "network_input.network_input": lambda k: 2 * k.out,
    # A dp4a for four terms, though tensor cores are quicker; and 4 to finish each output.
    **dict.fromkeys(
        ("convolution.convolve_16", "convolution.convolve_32"),
        lambda k: k.out / (4 if k.doubles else 1) * k.side**2 * k.inputs / 4 + 4 * k.out,
    ),
    "box_head.propose_boxes": lambda k: k.features,
    "close_ups.close_up_input": lambda k: k.out / 16 * (4.5 * RESAMPLE + 32),
    "close_ups.reconsider": lambda k: 5 * k.features,
    "mirror.mirror_octaves": lambda k: RESAMPLE * k.out,
    "mirror.unmirror_boxes": lambda k: k.boxes,
    "fusion.set_aside": lambda k: k.boxes / 12,
    "boxes.fit_boxes": lambda k: k.visits.weights,
    "cutouts.cut_out": lambda k: 5 * k.boxes,
    "descriptor.describe": lambda k: k.visits.integrals + 4 * k.features,
    # Two sums for each cell; and a split, of two words, adds eight corners and compares.
    "deep_trees.judge_windows": lambda k: (
        2 * k.cells + 5 * (k.visits.scoring_splits + k.visits.refining_splits)
    ),
    "fusion.rescore": lambda k: k.boxes / 2,  # a few multiply-adds for a row of 12
    "rbf.project": lambda k: k.features * k.outputs / 4 + 5 * k.projected,
    "rbf.rbf_sums": lambda k: k.features * k.terms / 2 / 4,  # each row by each support, by dp4a
    "rbf.rbf_scores": lambda k: 2 * k.scores,
    "suppression.deal_candidates": lambda k: k.links,
    # For each candidate, one overlap to decide it and one for its vote; and the votes' sums.
    "suppression.suppress": lambda k: 24 * k.links + k.visits.tallies,
    # For each pixel: colour 14, and one round of two edges at 8 each.
    "superpixels.merge_tiles": lambda k: 30 * k.labels,
    "superpixels.merge_images": lambda k: 4 * k.visits.means,  # an edge's cost reads two means
    "superpixels.label_pixels": lambda k: k.labels,
    "rays.sum_runs": lambda k: k.labels + k.visits.moments,
    "rays.sum_ancestors": lambda k: 3 * k.ancestors,
    "rays.try_centroids": lambda k: 5 * k.nearest,
    "rays.seek_centres": lambda k: k.labels + 5 * k.visits.nearest,
    "rays.cast": lambda k: 3 * k.visits.labels,  # a step's two coordinates, and a comparison
    "forest.evaluate": lambda k: 3 * k.visits.nodes,
    "part_maps.trace_outlines": lambda k: 8 * k.codes,
    "part_maps.mix_levels": lambda k: 3 * k.visits.link + k.gains,
    "part_maps.pool": lambda k: 2 * k.visits.table,
    "part_scores.correlate": lambda k: k.scores * k.weights / k.parts / 4,
    # For each value: 7 to put it on the hull, and 6 to read the envelope.
    "distance_transform.sweep": lambda k: 13 * k.best,
    "poses.respond": lambda k: k.totals * k.parts,
    "poses.find_peaks": lambda k: k.totals + k.visits.nudges / 4,
    "look_up.find_sites": lambda k: k.sites,
    "look_up.mark_wanted": lambda k: k.visits.labels,
    "look_up.best_poses": lambda k: k.visits.weights / 4,
    # The rest serve the public stage functions, and images that are already on a GPU.
    "pyramid.render": lambda k: RESAMPLE * k.level,
    "hot.gradient_magnitude": lambda k: MAGNITUDE * k.magnitudes,
    "hot.hot_histograms": lambda k: k.counts / 32 * k.side**2 * (MAGNITUDE + TEMPLATES),
    "integral.sum_rows": lambda k: k.sums,
    "integral.sum_columns": lambda k: k.sums,
    "haar.haar_features": lambda k: k.visits.sums,  # a multiply-add for each corner
    "superpixels.expand": lambda k: k.maps,
    "superpixels.subsample": lambda k: k.shrunk,
    "convolution.low_bits": lambda k: k.out,
    "appearance.describe": lambda k: 2 * 40 * k.appearances,  # two pixels for each byte
    "devices.gather": lambda k: 0,
    "pixels.pack_rgb": lambda k: 3 * k.pixels,
    "pixels.count_levels": lambda k: 4 * k.visits.histograms,  # a level, its count, two extremes
    "pixels.choose_bands": lambda k: k.histograms,
    "pixels.pack_levels": lambda k: 3 * k.pixels,
}
