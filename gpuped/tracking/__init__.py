"""Follow people from frame to frame.

`matching` gives each frame's boxes to `tracks`, by `motion` and `appearance`. `lifecycle` starts
and ends tracks. One that has proved itself is given its identity by `identities`: a new one, or
that of someone who was lost nearby. `history` keeps the last seconds of boxes, so that a
recording's are smoothed and its gaps filled in hindsight. A `table` holds them all for a `tracker`.

Distances are in body heights and times in seconds, so no setting depends on a camera's resolution
or frame rate. Scores are on the scale of log likelihood ratios: they add, and 0 is even.
"""
