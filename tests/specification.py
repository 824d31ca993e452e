"""Decodes pxtop's own records in a recording with protoc, against format.proto."""

import re
import struct
import subprocess

from harness import SOURCE

PROTO = SOURCE / "src" / "recording" / "format.proto"
MAGIC = int.from_bytes(b"pxtop", "big")
SAMPLE = 9
# The samples of its event have an id, an address, a task, a time, a CPU and a period first.
RAW_SIZE_OFFSET = 8 + 6 * 8


def own_event_id(data):
    attribute_size, attributes, size = struct.unpack_from("<QQQ", data, 16)
    for start in range(attributes, attributes + size, attribute_size):
        if struct.unpack_from("<Q", data, start + 56)[0] == MAGIC:
            ids = struct.unpack_from("<Q", data, start + attribute_size - 16)[0]
            return data[ids:ids + 8]
    raise AssertionError("the file has no event of pxtop's")


def varint_at(data, place):
    value = shift = 0
    while True:
        value, shift, place = value | (data[place] & 127) << shift, shift + 7, place + 1
        if data[place - 1] < 128:
            return value, place


def without_padding(raw):
    place = 0
    while place < len(raw) and raw[place]:
        size, place = varint_at(raw, varint_at(raw, place)[1])
        place += size
    return raw[:place]


def raw_samples(data):
    own_id, (place, size) = own_event_id(data), struct.unpack_from("<QQ", data, 40)
    end = place + size
    while place < end:
        kind, _, length = struct.unpack_from("<IHH", data, place)
        if kind == SAMPLE and data[place + 8:place + 16] == own_id:
            yield without_padding(data[place + RAW_SIZE_OFFSET + 4:place + length])
        place += length


def decode(path):
    """Returns the records by kind, each as a dictionary. A field that the specification lacks, or
    gives another type, is one that protoc prints by its number."""
    text = subprocess.run(["protoc", "--decode=pxtop.Records", f"-I{PROTO.parent}", PROTO],
                          input=b"".join(raw_samples(path.read_bytes())), check=True,
                          stdout=subprocess.PIPE).stdout.decode()
    assert not re.findall(r"^ *\d+(?::| {).*", text, re.M)
    records, nesting = {}, []
    for line in map(str.strip, text.splitlines()):
        name, _, value = line.partition(": ")
        if line == "}":
            nesting.pop()
        elif not value:
            nesting.append({})
            if len(nesting) == 1:
                records.setdefault(line[:-2], []).append(nesting[0])
            else:
                nesting[-2][line[:-2]] = nesting[-1]
        else:
            nesting[-1][name] = int(value) if value.isdigit() else value.strip('"').removesuffix(
                "\\000")
    return records


def waited_ns(records, view):
    """The total of a view, by the rules of the specification."""
    end_ns = records["tick"][-1]["end_ns"]
    last = {(wait["waiter"], wait["start_ns"]): wait
            for wait in records.get(f"{view}_open_wait", [])}
    return (sum(entry.get("total_ns", 0) for entry in records[f"{view}_entry"]) +
            sum(max(min(wait.get("end_ns", end_ns), end_ns) - wait["start_ns"], 0)
                for wait in last.values()))
