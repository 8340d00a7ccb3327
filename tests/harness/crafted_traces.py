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
# A trace with no table of layouts has no field that came later.
FIRST_LENGTHS = {
    "python_frame": 5,
    "allocate": 8,
    "live_allocation": 7,
    "tensor_out_of_memory": 3,
    "node": 9,
    "node_origin": 2,
    "holder": 9,
}
FIRST_LAYOUTS = {name: (tag, fields[: FIRST_LENGTHS.get(name)]) for name, (tag, fields) in LAYOUTS.items()}
SEALED, OPENS_EPOCH, OF_DIGEST, VACANT = 1, 2, 4, 8
HEADER, CHUNK_HEADER = struct.Struct("<8s4I2Q4IQ"), struct.Struct("<4s5IQ")
QUEUED_EVENT, QUEUE_LENGTH = struct.Struct("<I2H2I6Q"), 256
QUEUE_BYTES = QUEUE_LENGTH * QUEUED_EVENT.size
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


def first_chunk_at(trace):
    return HEADER.unpack_from(trace)[2]


def patched(data, offset, value):
    return data[:offset] + struct.pack("<I", value) + data[offset + 4 :]


def unsealed(trace):
    """With no checksum on its first chunk, whatever is changed there reaches the model."""
    return patched(trace, first_chunk_at(trace) + 4, OPENS_EPOCH)


def garbled(trace, generator):
    data = bytearray(trace)
    for _ in range(generator.randint(1, 4)):
        at = generator.randrange(first_chunk_at(trace) + CHUNK_HEADER.size, len(data))
        data[at] = generator.choice([0, 1, 0x7F, 0xFF, data[at] ^ 1, generator.randrange(256)])
    return data


def layout_table(layouts):
    def letter(kind):
        return kind[0] if kind in ("ADDRESS", "HANDLE", "TEXT", "UNHEARD_OF") else "N"

    rows = (bytes([tag]) + "".join(letter(kind) for kind, _ in fields).encode() for tag, fields in layouts.values())
    table = b"".join(row + b"\0" for row in rows)
    return struct.pack("<2I", len(table), checksum(table) & 0xFFFFFFFF) + table + bytes(-len(table) % 8)


class Crafted:
    """A trace of one chunk. Fields that are left out are 0, and a string may be given as text in place of its id.

    Given `layouts`, it is of version 3 and has those records. Otherwise it is of version 1, which needs no checksum.
    """

    def __init__(self, layouts=None):
        self.layouts, self.table = layouts or FIRST_LAYOUTS, layout_table(layouts) if layouts else b""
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
        tag, fields = self.layouts[record]
        encoded = b"".join(self.encode(kind, values.pop(field, 0)) for kind, field in fields)
        assert not values, f"{record} has no {values}"
        self.records += bytes([tag]) + number(pause) + encoded
        return self

    def write(self, path, sealed=False, pid=1):
        records, flags = bytes(self.records), OPENS_EPOCH | SEALED * sealed
        version, start = 3 if self.table else 1, HEADER.size + len(self.table)
        size = max(4096, start + CHUNK_HEADER.size + len(records))
        header = HEADER.pack(b"\x89GWTRACE", version, start, size, 1, 1, 0, pid, 1, 0, 0, 0) + self.table
        chunk = CHUNK_HEADER.pack(b"CHNK", flags, 0, 0, len(records), 0, checksum(records) if sealed else 0)
        path.write_bytes(header + chunk + records)
        return path


def with_queue(trace, queue=None, tickets=None):
    """A killed trace of one chunk, in the smallest slot that holds it and a queue: its own, unless one is given."""
    first = first_chunk_at(trace)
    header, chunk = list(HEADER.unpack_from(trace)), list(CHUNK_HEADER.unpack_from(trace, first))
    records = trace[first + CHUNK_HEADER.size :][: chunk[4]]
    header[1], header[8] = max(header[1], 2), 0
    header[3] = max(QUEUE_BYTES, first + CHUNK_HEADER.size + chunk[4]) + QUEUE_BYTES
    chunk[5] = chunk[5] if tickets is None else tickets
    start = HEADER.pack(*header) + trace[HEADER.size : first] + CHUNK_HEADER.pack(*chunk) + records
    return start.ljust(header[3] - QUEUE_BYTES, b"\0") + (queue or trace[-QUEUE_BYTES:])


def read_number(data, at):
    """Returns it, and where it ends."""
    end = next(index for index in range(at, len(data)) if data[index] < 0x80) + 1
    return sum((byte & 0x7F) << 7 * place for place, byte in enumerate(data[at:end])), end


def split_records(data):
    by_tag, at = dict(LAYOUTS.values()), 0
    while at < len(data):
        start, fields = at, by_tag[data[at]]
        _, at = read_number(data, at + 1)
        for kind, _ in fields:
            value, at = read_number(data, at)
            at = at + value if kind == "TEXT" else read_number(data, at)[1] if (kind, value) == ("ADDRESS", 1) else at
        yield data[start:at]


def miniature(trace, chunk_size=4096):
    """A trace that met the size cap, reduced to the start of its head, of its digest and of its last epoch."""
    header, chunks = list(HEADER.unpack_from(trace)), []
    for start in range(0, len(trace), header[3]):
        start = start or first_chunk_at(trace)
        _, flags, sequence, epoch, length, _, _ = CHUNK_HEADER.unpack_from(trace, start)
        if not flags & VACANT and (flags & OPENS_EPOCH or not sequence):
            chunks.append((flags & OF_DIGEST, sequence, epoch, trace[start + CHUNK_HEADER.size :][:length]))
    main, digest = (sorted(chunk for chunk in chunks if chunk[0] == kind) for kind in (0, OF_DIGEST))
    header[3:5] = chunk_size, 3
    small = HEADER.pack(*header) + trace[HEADER.size : first_chunk_at(trace)]
    for slot, (flags, sequence, epoch, data) in enumerate([main[0], digest[0], main[-1]]):
        kept = b""
        for record in split_records(data):
            if len(kept + record) > chunk_size - first_chunk_at(trace) - CHUNK_HEADER.size:
                break
            kept += record
        opening = CHUNK_HEADER.pack(b"CHNK", flags | OPENS_EPOCH, sequence, epoch, len(kept), 0, 0)
        small = small.ljust(slot * chunk_size, b"\0") + opening + kept
    return small
