"""What this pxtop writes is what format.proto specifies."""

from harness import needs_root, read_view, run, script, workload
from specification import decode, waited_ns

pytestmark = needs_root


def test_protoc_decodes_a_recording_of_every_view(tmp_path):
    scene = script(workload("holders", "chain", 600), workload("throng", "mappers", 30, 600),
                   workload("throng", "sites", 100, 600, 300), workload("sharers", "globals", 600))
    result = run("record", "kwork,lock,offcpu,c2c", "--interval", "0.2", "--off-cpu-thresh", "1",
                 "-o", tmp_path / "perf.data", "--", *scene)
    assert result.returncode == 0, result.stderr
    records = decode(tmp_path / "perf.data")
    assert not {
        "header", "event", "kernel_sections", "kernel_symbol", "frame", "stack", "tick", "run",
        "access", "offcpu_sample", *(f"{view}_{kind}" for view in ("offcpu", "lock")
                                     for kind in ("entry", "direct", "open_wait"))} - set(records)
    assert waited_ns(records, "offcpu") == read_view(tmp_path, "offcpu")["summary"]["total_ns"]
    waits = records["lock_entry"] + records["lock_open_wait"]
    assert "cache_lock" in {wait.get("object", {}).get("name") for wait in waits}
