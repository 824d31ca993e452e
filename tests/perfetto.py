"""Decodes a trace with protoc, against perfetto.proto, and holds it to the format's rules."""

import codecs
import subprocess
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

PROTO = Path(__file__).with_suffix(".proto")
STATE_CLEARED, NEEDS_STATE = 1, 2


def scalar(text):
    if text.startswith('"'):
        return codecs.escape_decode(text[1:-1])[0].decode("utf-8")
    if text.startswith("TYPE_"):
        return text
    return int(text) if text.isdigit() else float(text)


def decode(path):
    """Each message is a dictionary of lists. protoc prints a field by its number if the schema
    lacks it or gives it another type."""
    result = subprocess.run(["protoc", "--decode=perfetto.Trace", f"-I{PROTO.parent}", PROTO],
                            input=path.read_bytes(), capture_output=True, check=True)
    stack = [defaultdict(list)]
    for line in map(str.strip, result.stdout.decode("ascii").splitlines()):
        assert not line[0].isdigit(), line
        if line == "}":
            stack.pop()
        elif ": " in line:
            name, value = line.split(": ", 1)
            stack[-1][name].append(scalar(value))
        else:
            stack.append(defaultdict(list))
            stack[-2][line.split()[0]].append(stack[-1])
    return stack[0]["packet"]


@dataclass
class Track:
    name: str
    parent: "Track"
    pid: int = 0
    tid: int = 0
    is_counter: bool = False
    open: list = field(default_factory=list, repr=False)


@dataclass
class Slice:
    track: Track
    category: str
    name: str
    arguments: dict
    start: int
    end: int
    parent: "Slice"

    @property
    def length(self):
        return self.end - self.start


class Trace:
    def __init__(self, path):
        self.tracks, self.processes, self.strings = {}, {}, defaultdict(dict)
        self.slices, self.flows, self.counters = [], [], defaultdict(list)
        self.open_flows = {}
        events = []
        for index, packet in enumerate(decode(path)):
            assert packet["trusted_packet_sequence_id"] == [1]
            assert packet["sequence_flags"] == [NEEDS_STATE if index else STATE_CLEARED]
            for descriptor in packet["track_descriptor"]:
                self.add_track(descriptor)
            for interned in packet["interned_data"]:
                self.intern(interned)
            for event in packet["track_event"]:
                events.append((*packet["timestamp"], self.resolve(event)))
        for time, event in sorted(events, key=lambda each: each[0]):
            self.play(time, event)
        assert not self.open_flows and not any(track.open for track in self.tracks.values())

    def add_track(self, descriptor):
        (uuid,) = descriptor["uuid"]
        assert uuid and uuid not in self.tracks
        parent = self.tracks[descriptor["parent_uuid"][0]] if descriptor["parent_uuid"] else None
        track = Track("".join(descriptor["name"]), parent, is_counter=bool(descriptor["counter"]))
        for process in descriptor["process"]:
            assert process["pid"][0] not in self.processes
            self.processes[process["pid"][0]] = "".join(process["process_name"])
        for thread in descriptor["thread"]:
            (track.pid,), (track.tid,) = thread["pid"], thread["tid"]
            (track.name,) = thread["thread_name"]
            assert track.pid in self.processes
        self.tracks[uuid] = track

    def intern(self, interned):
        for table, entries in interned.items():
            for entry in entries:
                assert entry["iid"][0] and entry["iid"][0] not in self.strings[table]
                self.strings[table][entry["iid"][0]] = entry["text"][0]

    def resolve(self, event):
        """Its track and strings must have come before it in the file."""
        def text(table, numbers):
            return "".join(self.strings[table][number] for number in numbers)

        return {**event, "track": self.tracks[event["track_uuid"][0]],
                "category": text("event_categories", event["category_iids"]),
                "name": text("event_names", event["name_iid"]),
                "arguments": {
                    text("debug_annotation_names", each["name_iid"]):
                    each["uint_value"][0] if each["uint_value"]
                    else text("debug_annotation_string_values", each["string_value_iid"])
                    for each in event["debug_annotations"]}}

    def play(self, time, event):
        track, (kind,) = event["track"], event["type"]
        assert track.is_counter == (kind == "TYPE_COUNTER")
        if kind == "TYPE_COUNTER":
            self.counters[track.name].append((time, *event["double_counter_value"]))
            return
        if kind == "TYPE_SLICE_END":
            track.open.pop().end = time
            return
        new = Slice(track, event["category"], event["name"], event["arguments"], time, time,
                    track.open[-1] if track.open else None)
        # A wait inside another would take that one's end for its own.
        assert new.name and (not new.parent or new.category == "wake-up")
        self.slices.append(new)
        if kind == "TYPE_SLICE_BEGIN":
            track.open.append(new)
        for number in event.get("flow_ids", []):
            self.open_flows[number] = new
        for number in event.get("terminating_flow_ids", []):
            self.flows.append((self.open_flows.pop(number), new))

    def of(self, category):
        return [each for each in self.slices if each.category == category]

    def banners(self, track_name):
        return [each for each in self.of("pxtop") if each.track.name == track_name]

    def note(self, start):
        (text,) = [each.name for each in self.banners("About this trace")
                   if each.name.startswith(start)]
        return text
