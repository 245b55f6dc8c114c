"""Make a long clip out of a short encoding."""

from collections.abc import Iterable, Sequence

import av
from av.container import OutputContainer


def repeat_packets(
    output: OutputContainer,
    stream: av.VideoStream,
    packets: Sequence[av.Packet],
    shifts: Iterable[int],
) -> None:
    """Write the packets once for each shift, which is added to their timestamps."""
    for shift in shifts:
        for packet in packets:
            copy = av.Packet(bytes(packet))
            copy.pts, copy.dts = (packet.pts or 0) + shift, (packet.dts or 0) + shift
            copy.time_base, copy.is_keyframe = packet.time_base, packet.is_keyframe
            copy.stream = stream
            output.mux(copy)
