"""Detect people in many images, videos and cameras, and lose nothing when something goes wrong.

The `driver` reads each `camera`. Files are cut into `tasks`, which a `worker` runs here or on a
`cluster`; `live` cameras take turns instead. Their updates pass through the camera's steps to the
sinks. The `writer` is the sink of `detect` and `track`: it puts records where `outputs` says, and
keeps a `checkpoint`.
"""
