"""Count tracked people at lines and in zones.

A `counter` turns tracks into events at `places`, by the rules in `crossings`. `totals` adds events
up by interval. A `survey` does both for one source, and keeps the `overview` that the `report`
draws. `folder` writes the three files.
"""
