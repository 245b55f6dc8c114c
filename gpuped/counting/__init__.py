"""Count tracked people at lines and in zones.

A `counter` turns tracks into events at `places`, by the rules in `crossings`. A `run` finds each
recording's camera and time by `placing` it in the `catalogue`, and makes a `schedule` of what is
new. Its `cameras` have the steps `watching`, `motion`, tracking and counting, whose events and
`spans` go to the `store`. The `tables` and the `report` are drawn from each camera's `history`.
"""
