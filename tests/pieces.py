"""Takes the pieces of a store apart and puts them together, by store.proto and nothing else."""

import re
import struct
import subprocess
import time
import zlib
from pathlib import Path

from specification import varint_at

MAGIC = b"PXTOPSTO"
NAME = re.compile(r"\d{8}T\d{6}Z-(\w+)-(\d+)\.pxtop")
TIERS = ["detail", "30s", "10min", "2h", "1d"]
VERSION, START, WALL, BOOT_ID = 1, 2, 4, 10
BLOCK_START, BLOCK_END, RECORDS_SIZE, FINDING = 1, 2, 3, 4
OCCURRENCE, OCCURRENCE_TIME, OCCURRENCE_WALL = 23, 1, 2


def listed(store, tier=None):
    """In order of start."""
    names = filter(None, (NAME.fullmatch(path.name) for path in Path(store).iterdir()))
    return [Path(store, name[0]) for name in sorted(names, key=lambda name: int(name[2]))
            if tier in (None, name[1])]


def tier_of(piece):
    return NAME.fullmatch(piece.name)[1]


def frames(data):
    """The head and body of each that is whole."""
    assert data[:8] == MAGIC
    found, place = [], 8
    while place + 12 <= len(data):
        crc, head_size, body_size = struct.unpack_from("<III", data, place)
        body, end = place + 12 + head_size, place + 12 + head_size + body_size
        if end > len(data):
            break
        assert zlib.crc32(data[place + 4:end]) == crc
        found.append((data[place + 12:body], data[body:end]))
        place = end
    return found


def framed(parts):
    rests = [struct.pack("<II", len(head), len(body)) + head + body for head, body in parts]
    return MAGIC + b"".join(struct.pack("<I", zlib.crc32(rest)) + rest for rest in rests)


def fields(message):
    """Pairs of a number and a value, which is an integer, bytes, or a double in a tuple."""
    found, place = [], 0
    while place < len(message):
        key, place = varint_at(message, place)
        if key & 7 == 1:
            value, place = struct.unpack_from("<d", message, place), place + 8
        else:
            value, place = varint_at(message, place)
        if key & 7 == 2:
            value, place = message[place:place + value], place + value
        found.append((key >> 3, value))
    return found


def blocks(piece):
    """The head and the expanded body of each."""
    heads, bodies = zip(*frames(piece.read_bytes())[1:])
    last_block = b"\1\0\0"  # empty; it ends zstd's frame
    expanded = subprocess.check_output(["zstd", "-d"], input=b"".join(bodies) + last_block)
    found = []
    for head in heads:
        size = dict(fields(head))[RECORDS_SIZE]
        found.append((head, expanded[:size]))
        expanded = expanded[size:]
    assert not expanded
    return found


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def encoded(pairs):
    def field(number, value):
        if isinstance(value, int):
            return varint(number << 3) + varint(value)
        if isinstance(value, tuple):
            return varint(number << 3 | 1) + struct.pack("<d", *value)
        return varint(number << 3 | 2) + varint(len(value)) + value
    return b"".join(field(*pair) for pair in pairs)


def with_added(message, amounts):
    pairs = fields(message)
    old = dict(pairs)
    return encoded([*(pair for pair in pairs if pair[0] not in amounts),
                    *((number, old.get(number, 0) + add) for number, add in amounts.items())])


def with_each(message, wanted, change):
    return encoded((number, change(value) if number == wanted else value)
                   for number, value in fields(message))


def copy_later(piece, store, clock_ns, wall_ns):
    """Writes a copy that is so much later on the store's clock, and by the wall clock."""
    def move_occurrence(each):
        return with_added(each, {OCCURRENCE_TIME: clock_ns, OCCURRENCE_WALL: wall_ns})

    def move_block(head):
        return with_each(with_added(head, {BLOCK_START: clock_ns, BLOCK_END: clock_ns}), FINDING,
                         lambda finding: with_each(finding, OCCURRENCE, move_occurrence))

    (head, _), *rest = frames(piece.read_bytes())
    head = with_added(head, {START: clock_ns, WALL: wall_ns})
    own = dict(fields(head))
    stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(own[WALL] // 10**9))
    path = Path(store, f"{stamp}-{tier_of(piece)}-{own[START]}.pxtop")
    path.write_bytes(framed([(head, b""), *((move_block(each), body) for each, body in rest)]))
    return path


def extent(piece):
    """On the store's clock."""
    _, *heads = [dict(fields(head)) for head, _ in frames(piece.read_bytes())]
    return heads[0].get(BLOCK_START, 0), heads[-1][BLOCK_END]
