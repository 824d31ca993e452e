"""Usage: seeds.py DIRECTORY. Writes the first inputs of each parser."""

import re
import struct
import sys
from collections import Counter
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(TESTS))
import made_up  # noqa: E402
import memory_samples  # noqa: E402
import perfdata  # noqa: E402
import pieces  # noqa: E402

COMMANDS = 10  # in reader.c
# In store.c.
STORE_COMMANDS = 5
PART_PIECE, PART_BLOCK, PART_RECORDS, PART_RAW, PART_TIER, PADDING = range(1, 7)
FRAME_RECORD = 5


def varied(**form: object) -> perfdata.Recording:
    recording = made_up.busy_machine(2, **form)
    recording.trace("workqueue:workqueue_activate_work", made_up.at(1), work=8)
    recording.trace("workqueue:workqueue_execute_start", made_up.at(200), 0, 7, work=8, function=9)
    recording.trace("workqueue:workqueue_execute_end", made_up.at(8000), 0, 7, work=8)
    recording.lose(3, made_up.at(15_000))
    recording.sideband(perfdata.MMAP, recording.pack("IIQQQ", 7, 7, 0x400000, 0x10000, 0)
                       + perfdata.text("/bin/true"), misc=2)
    return recording


def with_off_cpu_time(layout: int) -> bytes:
    recording, chain = varied(), [perfdata.USER_CONTEXT, 0x402400]
    event = recording.declare("offcpu-time", perfdata.USUAL | layout, perfdata.BPF_OUTPUT)
    for time in (made_up.at(500), perfdata.SUMMED_TIME):
        recording.sample(event, time, 0, 7, 7, 900, chain,
                         recording.pack("IIQQ2QQ", 7, 7, 900, 2, *chain, 1))
    return recording.file()


def thinned(data: bytes) -> bytes:
    """A real recording, unfinished and with only its first samples, since small inputs run fast."""
    at, size = struct.unpack_from("QQ", data, 40)
    end, kept, seen = at + size, data[:48] + bytes(8) + data[56:at], Counter()
    while at < end:
        kind, size, event = struct.unpack_from("I2xHQ", data, at)
        seen[kind, event] += 1
        if kind != perfdata.SAMPLE or event >> 62 or seen[kind, event] <= 2:
            kept += data[at:at + size]
        at += size
    return kept


def first_of_each_kind(records: bytes) -> bytes:
    kept, seen = [], Counter()
    for kind, record in pieces.fields(records):
        seen[kind] += 1
        if seen[kind] <= (20 if kind == FRAME_RECORD else 3):
            kept.append((kind, record))
    return pieces.encoded(kept)


def store_seeds(store: Path) -> list[bytes]:
    """The first blocks of each piece, expanded; those of all tiers together; and a whole file."""
    def taken_apart(piece: Path) -> bytes:
        parts = [(PART_TIER, pieces.TIERS.index(pieces.tier_of(piece))),
                 (PART_PIECE, pieces.frames(piece.read_bytes())[0][0])]
        for head, records in pieces.blocks(piece)[:3]:
            parts += [(PART_BLOCK, head), (PART_RECORDS, first_of_each_kind(records))]
        return pieces.encoded(parts)

    (head, _), *blocks = pieces.frames(pieces.listed(store, "detail")[0].read_bytes())
    raw = pieces.framed(blocks[:3]).removeprefix(pieces.MAGIC)
    return [*map(taken_apart, pieces.listed(store)),
            b"".join(taken_apart(pieces.listed(store, tier)[0]) for tier in pieces.TIERS),
            pieces.encoded([(PART_PIECE, head), (PART_RAW, raw)])]


def text_seeds(kallsyms: str) -> dict[str, list[str]]:
    """Options come from the manual: its command lines, and each option with a few values."""
    manual = "".join(path.read_text() for path in sorted((TESTS.parent / "doc").rglob("*.md")))
    lines = re.findall(r"^    pxtop (.*)", manual, re.M)
    lines += [f"{view} {option} {value}" for option in sorted(set(re.findall(r"--[a-z-]+", manual)))
              for view, value in (("lock", "1,2-3"), ("kwork", "max"), ("record", "5ms"))]
    example = (TESTS.parent / "data" / "config").read_text()
    return {"kallsyms": [kallsyms + "ffffffffc0001000 t __cfi_name\t[module]\n"],
            "perf-map": ["7f3c10 1a0 one\n0x7f3c20 10 two words\r\n" * 2],
            "configuration": [example, *re.sub(r"^#(?=\w)", "", example, flags=re.M).split("\n\n")],
            "filters": ["net, !tcp read", "lock: user:a b*\npoll idle: c # d\n"],
            "options": ["\n".join(line.split()) for line in lines]}


def main(directory: Path) -> None:
    seeds = [thinned(path.read_bytes())
             for path in sorted((TESTS / "recordings").glob("*.data"))]
    seeds += [with_off_cpu_time(perfdata.CALLCHAIN), with_off_cpu_time(perfdata.RAW)]
    seeds.append(memory_samples.every_source(count=60).file())
    for recording in (varied(), varied(order=">", long_size=4)):
        seeds += [recording.file(), recording.pipe(),
                  recording.file(recording.compressed(perfdata.COMPRESSED)),
                  recording.pipe(recording.compressed(perfdata.COMPRESSED2))]
    kallsyms = made_up.write_kallsyms(directory.parent / "kallsyms").read_text()
    for parser, texts in text_seeds(kallsyms).items():
        (directory / parser).mkdir(parents=True, exist_ok=True)
        for index, text in enumerate(texts):
            (directory / parser / f"seed-{index}").write_text(text)
    (directory / "store").mkdir(exist_ok=True)
    for index, seed in enumerate(store_seeds(TESTS / "recordings" / "store-1")):
        for padding in range(STORE_COMMANDS):
            (directory / "store" / f"seed-{index}-{padding}").write_bytes(
                seed + pieces.encoded([(PADDING, bytes(padding))]))
    directory = directory / "recording"
    directory.mkdir(exist_ok=True)
    for index, seed in enumerate(seeds):
        for padding in range(COMMANDS):
            (directory / f"seed-{index}-{padding}").write_bytes(seed + bytes(padding))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
