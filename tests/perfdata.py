"""Writes made-up perf.data files, in every form that a producer can give them."""

import struct
from dataclasses import dataclass
from pathlib import Path

IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID, RAW = (1 << n for n in range(11))
WEIGHT, DATA_SRC, IDENTIFIER, CGROUP, WEIGHT_STRUCT = (1 << n for n in (14, 15, 16, 21, 24))
USUAL = IDENTIFIER | IP | TID | TIME | CPU | PERIOD
SOFTWARE, TRACEPOINT, CORE_PMU, DUMMY, BPF_OUTPUT = 1, 2, 4, 9, 10
MMAP, LOST, COMM, EXIT, FORK, SAMPLE, MMAP2, LOST_SAMPLES, SWITCH = 1, 2, 3, 4, 7, 9, 10, 13, 14
ATTR, TRACING_DATA, ROUND, FEATURE, COMPRESSED, COMPRESSED2 = 64, 66, 68, 80, 81, 83
KERNEL_CONTEXT, USER_CONTEXT = 2**64 - 128, 2**64 - 512
SUMMED_TIME = 0xffffffff00000000
SAMPLE_ID_ALL, CONTEXT_SWITCH, MMAP_DATA = 18, 26, 1 << 13

# A field's type is a struct code, "P" or "l" for the producer's width, or "str".
FORMATS = {
    "irq:irq_handler_entry": "irq:i name:str",
    "irq:irq_handler_exit": "irq:i ret:i",
    "irq:softirq_raise": "vec:I",
    "irq:softirq_entry": "vec:I",
    "irq:softirq_exit": "vec:I",
    "irq_vectors:local_timer_entry": "vector:i",
    "irq_vectors:local_timer_exit": "vector:i",
    "workqueue:workqueue_activate_work": "work:P",
    "workqueue:workqueue_execute_start": "work:P function:P",
    "workqueue:workqueue_execute_end": "work:P",
    "lock:contention_begin": "lock_addr:P flags:I",
    "lock:contention_end": "lock_addr:P ret:i",
    "sched:sched_switch": "prev_comm:16s prev_pid:i prev_state:l next_comm:16s next_pid:i",
    "sched:sched_waking": "comm:16s pid:i",
}
STATES = '{ 0x01, "S" }, { 0x02, "D" }, { 0x04, "T" }, { 0x10, "X" }, { 0x80, "I" }'


def padded(data, to=8):
    return data + bytes(-len(data) % to)


def text(name):
    return padded((name if isinstance(name, bytes) else name.encode()) + b"\0")


def zstd_blocks(data, size=1000):
    """An open frame of stored blocks: like perf's, it has no last one."""
    parts = [data[start:start + size] for start in range(0, len(data), size)]
    return b"\x28\xb5\x2f\xfd\x00\x58" + b"".join(
        (len(part) << 3).to_bytes(3, "little") + part for part in parts)


def varint(number):
    return bytes([number & 127 | 128]) + varint(number >> 7) if number > 127 else bytes([number])


def message(fields):
    """In the wire format of pxtop's notes, from each field's number to its value."""
    def field(number, value):
        if isinstance(value, int):
            return varint(number << 3) + varint(value)
        if isinstance(value, dict):
            value = message(value)
        elif isinstance(value, list):  # packed
            value = b"".join(map(varint, value))
        else:
            value = (value.encode() if isinstance(value, str) else value) + b"\0"
        return varint(number << 3 | 2) + varint(len(value)) + value

    return b"".join(field(*each) for each in fields.items())


@dataclass
class Event:
    name: str
    type: int
    config: int
    sample_type: int
    id: int
    flags: tuple
    config1: int = 0


class Recording:
    def __init__(self, order="<", long_size=8, attr_size=128, states=STATES):
        self.order, self.long_size, self.attr_size = order, long_size, attr_size
        self.states = states
        self.events, self.records, self.build_ids = {}, [], []
        self.release = "1.2.3-made-up"

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def declare(self, name, sample_type=USUAL | RAW, config=None, flags=(), pmu=SOFTWARE):
        index = len(self.events)
        kind = (TRACEPOINT, 60000 + index) if config is None else (pmu, config)
        return self.events.setdefault(name, Event(name, *kind, sample_type, 100 + index, flags))

    def layout(self, name):
        """Each field's name, code, offset and size."""
        wide = self.long_size == 8
        codes = {"P": "Q" if wide else "I", "l": "q" if wide else "i", "str": "I"}
        offset = 0
        for field in ("common_type:H common_flags:B common_preempt_count:B common_pid:i "
                      + FORMATS[name]).split():
            label, kind = field.split(":")
            size = struct.calcsize("=" + codes.get(kind, kind))
            offset += -offset % (1 if kind.endswith("s") else size)
            yield label, kind, codes.get(kind, kind), offset, size
            offset += size

    def record(self, kind, body, misc=0):
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def sample(self, event, time, cpu=0, tid=0, pid=None, period=1, chain=(), raw=b"", cgroup=0,
               ip=0, address=0xdead, weight=0, source=0, misc=1):
        pid = tid if pid is None else pid
        raw += bytes(-(len(raw) + 4) % 8)
        fields = [(IDENTIFIER, "Q", event.id), (IP, "Q", ip), (TID, "II", pid, tid),
                  (TIME, "Q", time), (ADDR, "Q", address), (ID, "Q", event.id),
                  (CPU, "II", cpu, 0), (PERIOD, "Q", period),
                  (CALLCHAIN, f"Q{len(chain)}Q", len(chain), *chain),
                  (RAW, f"I{len(raw)}s", len(raw), raw), (WEIGHT | WEIGHT_STRUCT, "Q", weight),
                  (DATA_SRC, "Q", source), (CGROUP, "Q", cgroup)]
        self.records.append(self.record(SAMPLE, b"".join(
            self.pack(*field) for bit, *field in fields if event.sample_type & bit), misc))

    def trace(self, name, /, time, cpu=0, tid=0, pid=None, chain=(), fields=(), **values):
        """`fields` is for those that are named like an argument."""
        event = self.declare(name, USUAL | RAW | (CALLCHAIN if chain else 0))
        values = {"common_type": event.config, "common_pid": tid, **values, **dict(fields)}
        fields = list(self.layout(name))
        raw = bytearray(fields[-1][3] + fields[-1][4])
        for label, kind, code, offset, size in fields:
            value = values.get(label, b"" if kind in ("16s", "str") else 0)
            if kind == "str":
                value, raw = len(value) + 1 << 16 | len(raw), raw + value + b"\0"
            raw[offset:offset + size] = self.pack(code, value)
        self.sample(event, time, cpu, tid, pid, chain=[KERNEL_CONTEXT, *chain], raw=bytes(raw))

    def note(self, time, kind, fields):
        event = self.declare("pxtop-data", config=DUMMY)
        event.config1 = int.from_bytes(b"pxtop", "big")
        self.sample(event, time, raw=message({kind: fields}))

    def sideband(self, kind, body, time=0, cpu=0, tid=0, misc=0):
        self.records.append(self.record(kind, body + self.pack("IIQIIQ", tid, tid, time, cpu, 0, 0),
                                        misc))

    def task(self, tid, name, pid=None, parent=1, time=0):
        pid = pid or tid
        parent = parent if pid == tid else pid
        self.sideband(FORK, self.pack("IIIIQ", pid, parent, tid, parent, time), time)
        self.sideband(COMM, self.pack("II", pid, tid) + text(name), time)

    def kernel_at(self, start, end):
        self.sideband(MMAP, self.pack("iIQQQ", -1, 0, start, end - start, start)
                      + text("[kernel.kallsyms]_text"), misc=1)

    def map(self, pid, start, size, path, inode=0, protection=3, shared=False):
        self.sideband(MMAP2, self.pack("IIQQQIIQQII", pid, pid, start, size, 0, 0, bool(inode),
                                       inode, 0, protection, 1 if shared else 2) + text(path),
                      tid=pid, misc=2 if protection & 4 else 2 | MMAP_DATA)

    def lose(self, count, time, cpu=0):
        self.sideband(LOST, self.pack("QQ", 0, count), time, cpu)

    def attributes(self, event):
        flags = sum(1 << (bit if self.order == "<" else 63 - bit)
                    for bit in (SAMPLE_ID_ALL, *event.flags))
        known = self.pack("IIQQQQQQQ", event.type, self.attr_size, event.config, 1,
                          event.sample_type, 0, flags, 0, event.config1)
        return known.ljust(128, b"\0").ljust(self.attr_size, b"\xa5")[:self.attr_size]

    def format_text(self, event):
        declarations = {"str": "__data_loc char[] {}", "16s": "char {}[16]", "P": "void * {}"}
        lines = [f"\tfield:{declarations.get(kind, 'int {}').format(label)};\toffset:{offset};"
                 f"\tsize:{size};\tsigned:0;\n" + "\n" * (label == "common_pid")
                 for label, kind, _, offset, size in self.layout(event.name)]
        return (f"name: {event.name.split(':')[1]}\nID: {event.config}\nformat:\n{''.join(lines)}\n"
                f'print fmt: "%s", __print_flags(REC->common_pid, "|", {self.states})\n').encode()

    def tracing_data(self):
        events = [event for event in self.events.values() if event.type == TRACEPOINT]
        data = b"\027\010Dtracing0.6\0" + self.pack("BBI", self.order == ">", self.long_size, 4096)
        data += b"header_page\0" + bytes(8) + b"header_event\0" + bytes(8)
        data += self.pack("II", 0, len(events))
        for event in events:
            data += event.name.split(":")[0].encode() + b"\0"
            data += self.pack("IQ", 1, len(self.format_text(event))) + self.format_text(event)
        return data + bytes(16)

    def string(self, value):
        return self.pack("I", len(text(value))) + text(value)

    def features(self):
        string = self.string
        names = self.pack("II", len(self.events), self.attr_size) + b"".join(
            self.attributes(event) + self.pack("I", 1) + string(event.name)
            + self.pack("Q", event.id) for event in self.events.values())
        ids = b"".join(self.record(0, self.pack("i24s", -1, id) + text(path), misc)
                       for path, id, misc in self.build_ids)
        return {1: self.tracing_data(), 2: ids, 3: string("host"), 4: string(self.release),
                12: names, 50: b"a feature of the future"}

    def magic(self, size):
        return self.pack("QQ", int.from_bytes(b"PERFILE2", "little"), size)

    def file(self, records=None, extra_features=()):
        data = b"".join(self.records if records is None else records)
        features = dict(sorted({**self.features(), **dict(extra_features)}.items()))
        events = list(self.events.values())
        ids_at = 104 + len(events) * (self.attr_size + 16)
        data_at = ids_at + 8 * len(events)
        bits, width = sum(1 << feature for feature in features), 8 * self.long_size
        parts = [self.magic(104), self.pack("7Q", self.attr_size + 16, 104, ids_at - 104, data_at,
                                            len(data), 0, 0)]
        parts += [self.pack("Q" if width == 64 else "I", bits >> shift & (1 << width) - 1)
                  for shift in range(0, 256, width)]
        parts += [self.attributes(event) + self.pack("QQ", ids_at + 8 * index, 8)
                  for index, event in enumerate(events)]
        parts += [*(self.pack("Q", event.id) for event in events), data]
        offset = data_at + len(data) + 16 * len(features)
        for section in features.values():
            parts.append(self.pack("QQ", offset, len(section)))
            offset += len(section)
        return b"".join([*parts, *features.values()])

    def pipe(self, records=None):
        features, tracing = self.features(), padded(self.tracing_data())
        return b"".join([
            self.magic(16),
            *(self.record(ATTR, self.attributes(event) + self.pack("Q", event.id))
              for event in self.events.values()),
            *(self.record(FEATURE, self.pack("Q", number) + features[number])
              for number in (4, 12)),
            self.record(TRACING_DATA, self.pack("II", len(tracing), 0)), tracing,
            *(self.records if records is None else records)])

    def compressed(self, kind, size=777):
        """The records, cut with no regard for where one ends."""
        frame = zstd_blocks(b"".join(self.records))
        parts = [frame[start:start + size] for start in range(0, len(frame), size)]
        return [self.record(kind, part if kind == COMPRESSED
                            else self.pack("Q", len(part)) + padded(part)) for part in parts]

    def directory(self, path: Path, parts=3):
        path.mkdir()
        (path / "data").write_bytes(self.file([self.record(ROUND, b"")], {24: self.pack("Q", 1)}))
        for part in range(parts):
            (path / f"data.{part}").write_bytes(b"".join(self.records[part::parts]))
        return path


def read_attributes(path):
    """The type, config and sample type of each event of a file in this machine's byte order."""
    data = Path(path).read_bytes()
    size, start, length = struct.unpack_from("3Q", data, 16)
    return [struct.unpack_from("I4xQ8xQ", data, at) for at in range(start, start + length, size)]
