"""Writes traces that no shim would. The records' layouts come from include/."""

import ctypes
import re
import struct

from harness import ROOT

DECLARATIONS = "".join(path.read_text() for path in sorted((ROOT / "include").glob("trace_records*.def")))
LAYOUTS = {
    name: (int(tag), re.findall(r"([A-Z]+)\((\w+)\)", fields))
    for tag, name, fields in re.findall(r"^RECORD\((\d+), (\w+), \w+,((?:\s+[A-Z]+\(\w+\))+)\)", DECLARATIONS, re.M)
}
SEALED, OPENS_EPOCH = 1, 2
HEADER, CHUNK_HEADER = struct.Struct("<8s4I2Q4IQ"), struct.Struct("<4s5IQ")
MASK = (1 << 64) - 1


def number(value):
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])


def zigzag(difference):
    return (difference << 1 ^ -(difference >> 63 & 1)) & MASK


def checksum(data):
    digest = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    digest.restype, digest.argtypes = ctypes.c_uint64, [ctypes.c_char_p, ctypes.c_size_t]
    return digest(data, len(data))


class Crafted:
    """A trace of one chunk. Fields that are left out are 0, and a string may be given as text in place of its id."""

    def __init__(self):
        self.records, self.strings, self.last = bytearray(), {}, {"ADDRESS": 0, "HANDLE": 0}

    def encode(self, kind, value):
        if kind == "TEXT":
            return number(len(value or "")) + (value or "").encode()
        if kind in self.last:
            difference, self.last[kind] = value - self.last[kind], value
            return b"\1" * (kind == "ADDRESS") + number(zigzag(difference))
        if isinstance(value, str) and value not in self.strings:
            self.strings[value] = len(self.strings) + 1
            self.add("string", id=self.strings[value], text=value)
        return number(self.strings.get(value, value) & MASK)

    def add(self, record, /, pause=1, **values):
        tag, fields = LAYOUTS[record]
        encoded = b"".join(self.encode(kind, values.pop(field, 0)) for kind, field in fields)
        assert not values, f"{record} has no {values}"
        self.records += bytes([tag]) + number(pause) + encoded
        return self

    def write(self, path, sealed=False, pid=1):
        records, flags = bytes(self.records), OPENS_EPOCH | SEALED * sealed
        size = max(4096, HEADER.size + CHUNK_HEADER.size + len(records))
        header = HEADER.pack(b"\x89GWTRACE", 1, HEADER.size, size, 1, 1, 0, pid, 1, 0, 0, 0)
        chunk = CHUNK_HEADER.pack(b"CHNK", flags, 0, 0, len(records), 0, checksum(records) if sealed else 0)
        path.write_bytes(header + chunk + records)
        return path
