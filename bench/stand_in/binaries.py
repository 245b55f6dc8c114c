"""What a driver reads in the code that it is given: the architecture, and kernels' parameters."""

import re
import struct

SECTION = struct.Struct("<I20xQQ24x")  # of ELF: where its name is, its offset and its length
SIZED_ATTRIBUTE, PARAMETER_ATTRIBUTE = 4, 0x17


def runs_on(code, architecture):
    """A cubin runs on later cards of its own major version, and PTX on any later card."""
    if not code.startswith(b"\x7fELF"):
        return int(re.search(rb"\.target sm_(\d+)", code)[1]) <= architecture
    abi_version, flags = code[8], struct.unpack_from("<I", code, 48)[0]
    built_for = (flags >> 8 if abi_version >= 8 else flags) & 0xFF
    return built_for // 10 == architecture // 10 and built_for <= architecture


def parameter_sizes(code, kernel):
    """Return the bytes of each parameter as the compiler laid them out; None if it is not there."""
    if not code.startswith(b"\x7fELF"):
        entry = re.search(rf"\.entry {kernel}\((.*?)\)", code.decode(), re.DOTALL)
        return entry and [int(bits) // 8 for bits in re.findall(r"\.param \.\w(\d+)", entry[1])]
    attributes, at, sizes = _sections(code).get(f".nv.info.{kernel}"), 0, {}
    if attributes is None:
        return None
    while at < len(attributes):
        form, attribute, length = struct.unpack_from("<BBH", attributes, at)
        if attribute == PARAMETER_ATTRIBUTE:
            ordinal, fields = struct.unpack_from("<4xH2xI", attributes, at + 4)
            sizes[ordinal] = fields >> 18
        at += 4 + length * (form == SIZED_ATTRIBUTE)
    return [sizes[ordinal] for ordinal in range(len(sizes))]


def _sections(elf):
    table, count, names_index = struct.unpack_from("<40xQ12xHH", elf)
    headers = [SECTION.unpack_from(elf, table + SECTION.size * index) for index in range(count)]
    names = elf[headers[names_index][1] :]
    return {
        names[name : names.index(0, name)].decode(): elf[offset : offset + length]
        for name, offset, length in headers
    }
