"""A frame pointer that belongs to a caller never hides the callers in between."""

from binaries import build, naps, own_frames, tool
from harness import SOURCE, measure, needs_root, running, symbols

pytestmark = needs_root

GAP = "[missing callers]"


def below_generated_code(tmp_path, kind):
    program = tmp_path / "frameless"
    tool("gcc", "-D_GNU_SOURCE", "-O2", "-fno-omit-frame-pointer",
         SOURCE / "tests" / "workloads" / "frameless.c", "-o", program)
    with running([program, kind], ready=True) as process:
        (row,) = naps(measure("offcpu", "-p", process.pid, "--duration", "0.1")[0])
    return symbols(row)[symbols(row).index("nap") + 2:], row["stack_truncated"]


def test_generated_code_with_no_frame_pointer_is_decoded(tmp_path):
    callers, is_truncated = below_generated_code(tmp_path, "readable")
    assert callers[:2] == ["enter_generated_code", "main"] and not is_truncated


def test_generated_code_that_cannot_be_decoded_leaves_a_marked_gap(tmp_path):
    callers, is_truncated = below_generated_code(tmp_path, "hidden")
    assert callers[:2] == [GAP, "main"] and is_truncated


def test_a_stripped_function_with_no_frame_pointer_is_decoded(tmp_path):
    only_main = '-Dmain=__attribute__((optimize("no-omit-frame-pointer"))) main'
    program = build(tmp_path / "sorter", "-fno-asynchronous-unwind-tables", "-ffixed-rbp", "-s",
                    only_main)
    (row,) = naps(measure("offcpu", "--", program, 30)[0])
    assert len(own_frames(row, "sorter")) == 4 and not row["stack_truncated"]


def test_the_kernel_s_chain_is_marked_only_where_it_skips(tmp_path):
    program = tmp_path / "detours"
    tool("gcc", "-D_GNU_SOURCE", "-O2", "-fno-omit-frame-pointer",
         SOURCE / "tests" / "workloads" / "detours.c", "-o", program)
    (row,) = naps(measure("offcpu", "--source", "perf", "--", program, "hole")[0])
    innermost, *callers = [frame for frame in row["stack"] if not frame["kernel"]]
    assert "libc.so" in innermost["object"]
    names = [frame["symbol"] for frame in callers]
    # libc sets no frame pointer, so the chain skips nap(), which only its caller's call names.
    assert names[:4] == [GAP, "nap", "below_missing_pages", "main"]
    assert row["stack_truncated"]
