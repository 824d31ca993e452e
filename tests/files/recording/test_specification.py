"""format.proto describes the recordings that have been released."""

import subprocess

import pytest

from harness import SOURCE, measure
from specification import decode, waited_ns

RECORDINGS = SOURCE / "tests" / "recordings"


@pytest.mark.parametrize("name", ["format-1.data", "format-1-owners.data"])
def test_protoc_finds_the_off_cpu_time_that_pxtop_shows(name):
    records = decode(RECORDINGS / name)
    assert records["header"][0]["version"] == 1
    view, _ = measure("offcpu", "-i", RECORDINGS / name)
    assert waited_ns(records, "offcpu") == view["summary"]["total_ns"]


def test_protoc_finds_the_samples_of_cache_lines():
    records = decode(RECORDINGS / "format-1-c2c.data")
    view, _ = measure("c2c", "-i", RECORDINGS / "format-1-c2c.data")
    for field, statistic in (("samples", "records"), ("loads", "loads"), ("stores", "stores")):
        assert sum(each.get(field, 0) for each in records["access"]) == view["stats"][statistic]


def test_protoc_finds_the_lock_and_its_owner_in_the_demo(tmp_path):
    subprocess.run(["zstd", "-qd", SOURCE / "data" / "demo.data.zst", "-o", tmp_path / "demo"],
                   check=True)
    held = {(entry["object"].get("name"), entry["culprit"]["name"])
            for entry in decode(tmp_path / "demo")["lock_entry"] if "culprit" in entry}
    first = measure("lock", "--demo", "--group-by", "lock")[0]["rows"][0]
    assert (first["name"], first["owner"]["comm"]) in held
