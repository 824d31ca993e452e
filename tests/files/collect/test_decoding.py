"""What the decoders make of events whose right answer is known."""

import os
import subprocess

import pytest

import perfdata
from harness import MS, SECOND, run, symbols, total
from made_up import (BUSY_TOTALS, DEAD, FUNCTIONS, MUTEX, SLEEPING, SPIN, START, TEXT,
                     UNINTERRUPTIBLE, US, address, at, busy_machine, interrupt, lock_begin,
                     lock_end, softirq, switch, totals, write_kallsyms)
from perfdata import Recording


def figures(view, *fields):
    return sorted(tuple(row[field] for field in fields) for row in view["rows"])


class TestKwork:
    def test_two_idle_cpus_do_not_share_a_start_time(self, reader):
        recording = Recording()
        softirq(recording, 20, 83, cpu=0)
        softirq(recording, 63, 100, cpu=1)
        assert figures(reader.view(recording, "kwork"), "cpu", "total_ns") == [
            (0, 63 * US), (1, 37 * US)]

    def test_handlers_that_share_an_irq_have_a_row_each(self, reader):
        recording = Recording()
        for n in range(10):
            interrupt(recording, n * 10, n * 10 + 1, b"disk", n < 7)
            interrupt(recording, n * 10 + 2, n * 10 + 3, b"usb", n >= 7)
        assert figures(reader.view(recording, "kwork"), "name", "count", "handled") == [
            ("disk", 10, 7), ("usb", 10, 3)]

    def test_events_without_their_pair_are_reported(self, reader):
        recording = Recording()
        softirq(recording, 0, 5000)
        softirq(recording, 1000, 1010)
        view = reader.view(recording, "kwork")
        assert figures(view, "count", "total_ns") == [(1, 10 * US)] and view["unmatched"] == 2

    def test_an_interrupt_is_not_the_self_time_of_the_softirq_under_it(self, reader):
        view = reader.view(busy_machine(), "kwork", "--group-by", "name")
        assert figures(view, "name", "self_ns") == [("NET_RX", 9500 * US), ("eth0", 500 * US)]

    def test_a_delay_runs_from_the_first_raise(self, reader):
        recording = Recording()
        recording.trace("irq:softirq_raise", at(0), vec=3)
        recording.trace("irq:softirq_raise", at(8), vec=3)
        softirq(recording, 10, 11)
        assert figures(reader.view(recording, "kwork"), "delay_max_ns") == [(10 * US,)]

    @pytest.mark.parametrize("has_switches, self_ns", [(True, 30 * US), (False, None)])
    def test_a_work_item_that_moves_is_paired_by_its_task(self, reader, has_switches, self_ns):
        recording = Recording()
        recording.trace("workqueue:workqueue_activate_work", at(0), 3, work=64)
        recording.trace("workqueue:workqueue_execute_start", at(40), 0, 9, work=64,
                        function=address("cleanup_net"))
        if has_switches:
            switch(recording, 50, 9, UNINTERRUPTIBLE, 0, cpu=0)
            switch(recording, 5020, 0, 0, 9, cpu=1)
        recording.trace("workqueue:workqueue_execute_end", at(5040), 1, 9, work=64)
        view = reader.view(recording, "kwork")
        assert figures(view, "name", "cpu", "count", "total_ns", "self_ns", "delay_max_ns") == [
            ("cleanup_net", 0, 1, 5000 * US, self_ns, 40 * US)]
        assert ("is unknown" in reader.warnings) != has_switches

    def test_an_entry_before_a_loss_meets_no_exit_after_it(self, reader):
        recording = Recording()
        softirq(recording, 0, 9000)
        recording.lose(12, at(8000))
        view = reader.view(recording, "kwork")
        assert (view["rows"], view["lost"]) == ([], 12)


class TestLock:
    def test_the_caller_is_the_first_frame_outside_the_locking_code(self, reader):
        assert figures(reader.view(busy_machine(), "lock"), "caller") == [
            ("unix_stream_sendmsg+0x8",)]

    def test_a_mutex_that_spins_and_sleeps_is_one_wait(self, reader):
        recording = Recording()
        for time, flags in ((0, MUTEX | SPIN), (2, MUTEX), (6, MUTEX | SPIN)):
            lock_begin(recording, time, flags=flags)
        lock_end(recording, 10)
        assert figures(reader.view(recording, "lock"), "type", "count", "total_ns") == [
            ("mutex", 1, 10 * US)]

    def test_a_spin_inside_a_mutex_wait_is_counted_too(self, reader):
        recording = Recording()
        lock_begin(recording, 0)
        lock_begin(recording, 2, lock=0x2000, flags=SPIN)
        lock_end(recording, 3, lock=0x2000)
        lock_end(recording, 10)
        assert figures(reader.view(recording, "lock"), "type", "total_ns") == [
            ("mutex", 10 * US), ("spinlock", US)]

    def test_idle_tasks_on_two_cpus_wait_apart(self, reader):
        recording = Recording()
        for cpu in (0, 1):
            lock_begin(recording, cpu, tid=0, flags=SPIN, cpu=cpu)
            lock_end(recording, 10 + cpu, tid=0, cpu=cpu)
        assert figures(reader.view(recording, "lock"), "count", "total_ns") == [(2, 20 * US)]

    def test_a_wait_that_outlasts_the_file_is_open_and_an_end_alone_is_unmatched(self, reader):
        recording = Recording()
        lock_begin(recording, 1_000_000)
        lock_end(recording, 3_000_000, tid=8)
        view = reader.view(recording, "lock")
        assert figures(view, "count", "total_ns", "open") == [(1, 2 * SECOND, 1)]
        assert view["unmatched"] == 1

    def test_a_begin_whose_end_was_missed_does_not_last_for_ever(self, reader):
        recording = Recording()
        lock_begin(recording, 0)
        lock_begin(recording, 1000, lock=0x2000)
        lock_end(recording, 1010, lock=0x2000)
        view = reader.view(recording, "lock")
        assert figures(view, "total_ns", "open") == [(10 * US, 0)] and view["unmatched"] == 1

    def test_a_task_that_exits_waits_no_longer(self, reader):
        recording = Recording()
        lock_begin(recording, 0)
        recording.sideband(perfdata.EXIT, recording.pack("IIIIQ", 7, 1, 7, 1, 0), at(100))
        recording.task(9, "late", time=at(10_000_000))
        view = reader.view(recording, "lock")
        assert (view["rows"], view["unmatched"]) == ([], 1)

    def test_too_many_locks_cost_their_addresses_and_the_shortest_direct_events(self, reader):
        recording, count = Recording(), 270_000
        lock_begin(recording, 0, lock=0xdead0000)
        lock_end(recording, 0, lock=0xdead0000)
        pair = b"".join(recording.records).split(recording.pack("Q", at(0)))
        recording.records = [
            (pair[0] + recording.pack("Q", at(n * 2000)) + pair[1]
             + recording.pack("Q", at(n * 2000 + 1000) + n) + pair[2]
             ).replace(recording.pack("Q", 0xdead0000), recording.pack("Q", 8 + 8 * n))
            for n in range(count)]
        view = reader.view(recording, "lock", "--group-by", "lock", "--entries", "1",
                           "--max-stack", "2")
        assert figures(view, "name", "caller", "count") == [
            ("[other]", "unix_stream_sendmsg+0x8", count - 262144)]
        assert len(view["direct"]) + view["direct_dropped"] == count
        assert view["direct"][-1]["duration_ns"] == view["rows"][0]["max_ns"] == MS + count - 1

    def test_every_grouping_has_the_same_total(self, reader):
        for grouping in ("caller", "lock", "thread", "type", "cgroup"):
            assert total(reader.view(busy_machine(), "lock", "--group-by", grouping)["rows"]) == (
                200 * MS)

    def test_losses_that_perf_reports_twice_count_once(self, reader):
        recording = busy_machine()
        recording.lose(5, at(9000))
        recording.sideband(perfdata.LOST_SAMPLES, recording.pack("Q", 7))
        assert reader.view(recording, "lock")["lost"] == reader.info(recording)["lost"] == 7


class TestSwitches:
    @pytest.mark.parametrize("states, codes", [
        (perfdata.STATES, [1, 2, 4, 0x80, 0x100]),
        ('{ 1, "S"} , { 2, "D" }, { 4, "T" }, { 64, "x" }, { 128, "K" }, { 1024, "N" }',
         [1, 130, 4, 1026, 2048])], ids=["Linux 6", "Linux 4.4"])
    def test_states_are_read_by_the_names_in_the_format(self, reader, states, codes):
        recording = Recording(states=states)
        for tid, code in enumerate(codes, 1):
            switch(recording, tid, tid, code, 0)
            switch(recording, 100 + tid, 0, 0, tid)
        view = reader.view(recording, "offcpu")
        assert [state for _, state in figures(view, "pid", "state")] == [
            "sleeping", "uninterruptible", "stopped", "sleeping", "preempted"]

    def test_a_task_that_dies_does_not_wait_and_one_that_sleeps_on_is_open(self, reader):
        recording = Recording()
        switch(recording, 0, 7, DEAD, 8)
        switch(recording, 10, 8, SLEEPING, 0)
        switch(recording, 1010, 0, 0, 9)
        assert figures(reader.view(recording, "offcpu"), "pid", "total_ns", "open") == [(8, MS, 1)]

    def test_a_loss_ends_each_wait_where_it_began(self, reader):
        recording = Recording()
        switch(recording, 0, 7, SLEEPING, 8)
        switch(recording, 100, 8, DEAD, 0)
        recording.lose(50, at(9000))
        switch(recording, 9001, 0, 0, 7)
        view = reader.view(recording, "offcpu")
        assert (total(view["rows"]), view["lost"], view["unmatched"]) == (100 * US, 50, 1)


class TestOffCpuTime:
    CHAIN = [perfdata.USER_CONTEXT, 0x401000, 0x402000]

    def recording(self, sample_type):
        recording = Recording()
        recording.declare("dummy", perfdata.USUAL, perfdata.DUMMY)
        recording.task(7, "leader", time=at(0))
        recording.task(8, "worker", pid=7, time=at(1))
        return recording, recording.declare("offcpu-time", sample_type, perfdata.BPF_OUTPUT)

    def payload(self, recording, first, second, period):
        return recording.pack("IIQQ3QQ", first, second, period, 3, *self.CHAIN, 0)

    def test_sums_have_a_total_and_no_invented_count(self, reader):
        recording, event = self.recording(perfdata.USUAL | perfdata.CALLCHAIN)
        recording.sample(event, perfdata.SUMMED_TIME, 0, 8, 7, 5 * SECOND, self.CHAIN)
        (snapshot,) = reader.snapshots(recording, "offcpu")
        (row,) = snapshot["views"]["offcpu"]["rows"]
        assert (row["comm"], row["total_ns"], row["state"]) == ("worker", 5 * SECOND, "unknown")
        assert row["count"] is row["max_ns"] is row["avg_ns"] is None
        assert [frame["offset"] for frame in row["stack"]] == self.CHAIN[1:]
        assert snapshot["end_ns"] == at(1)

    @pytest.mark.parametrize("direct_order", [(7, 8), (8, 7)], ids=["fixed", "swapped"])
    def test_the_raw_layout_names_the_right_thread(self, reader, direct_order):
        recording, event = self.recording(perfdata.USUAL | perfdata.RAW)
        recording.sample(event, at(900_000), 1, 99,
                         raw=self.payload(recording, *direct_order, 600 * MS))
        recording.sample(event, perfdata.SUMMED_TIME, raw=self.payload(recording, 7, 8, 50 * MS))
        view = reader.view(recording, "offcpu", "--group-by", "thread")
        assert figures(view, "pid", "tid", "comm", "total_ns") == [(7, 8, "worker", 650 * MS)]
        (direct,) = view["direct"]
        assert (direct["start_ns"], direct["duration_ns"]) == (at(300_000), 600 * MS)
        assert total(reader.view(recording, "offcpu", "-C", "1")["rows"]) == 600 * MS
        assert "leave it out" in reader.warnings


class TestFilters:
    def test_time_clips_waits_and_windows_add_up(self, reader):
        cut = f"{(START + 102 * MS) / SECOND:.3f}"
        (before,) = reader.snapshots(busy_machine(), "--time", f",{cut}")
        (after,) = reader.snapshots(busy_machine(), "--time", f"{cut},")
        assert before["end_ns"] == after["start_ns"] == START + 102 * MS
        assert totals(before)["lock"] == (22, 20 * 2 * MS + 1000 * US + 999 * US)
        for name, whole in BUSY_TOTALS.items():
            assert tuple(map(sum, zip(totals(before)[name], totals(after)[name]))) == whole

    def test_intervals_add_up_to_the_whole(self, reader):
        parts = reader.snapshots(busy_machine(), "--interval", "0.0125")
        assert len(parts) == 40
        for name, whole in BUSY_TOTALS.items():
            assert tuple(map(sum, zip(*(totals(part)[name] for part in parts)))) == whole

    def test_a_time_outside_the_file_names_its_span(self, reader):
        result = reader.run(busy_machine(), "--time", "44005,")
        assert result.returncode == 1 and "from 100.000000 to 100.497001" in result.stderr

    def test_a_cpu_keeps_what_began_on_it(self, reader):
        (snapshot,) = reader.snapshots(busy_machine(), "-C", "1")
        assert totals(snapshot) == {name: (count // 2, time // 2)
                                    for name, (count, time) in BUSY_TOTALS.items()}

    @pytest.mark.parametrize("target, tids", [("-p 7", [7, 8]), ("-p 8", [8]), ("--tid 7", [7]),
                                              ("-p 4194305", [])])
    def test_a_process_comes_with_its_descendants(self, reader, target, tids):
        for name in ("lock", "offcpu"):
            view = reader.view(busy_machine(), name, "--group-by", "thread", *target.split())
            assert sorted(row["tid"] for row in view["rows"]) == tids


class TestKernelNames:
    def test_symbols_are_moved_to_where_the_kernel_was(self, reader):
        write_kallsyms(reader.kallsyms, TEXT + 0x1e00000)
        assert "vfs_write" in symbols(reader.view(busy_machine(), "lock")["rows"][0])

    def test_this_kernel_does_not_name_the_addresses_of_another(self, reader):
        recording = Recording()
        recording.trace("lock:contention_begin", at(0), lock_addr=8, chain=[0xffffffff81400000])
        lock_end(recording, 5, tid=0, lock=8)
        result = run("lock", "-i", reader.save(recording))
        assert "0xffffffff81400000" in result.stdout
        assert "another kernel, 1.2.3-made-up" in result.stderr and "--kallsyms" in result.stderr

    def test_a_vmlinux_is_moved_too_and_must_be_the_same_build(self, reader, tmp_path):
        (tmp_path / "kernel.s").write_text("".join(f"{name}: .skip 0x100\n" for name in FUNCTIONS))
        subprocess.run("cc -nostdlib -static -Wl,-Ttext=0xffffffff90000000,-e,0,--build-id=0x"
                       + "ab" * 20 + " kernel.s -o vmlinux", shell=True, cwd=tmp_path, check=True)
        recording = busy_machine()
        for build_id, expected in ((b"\xab", "unix_stream_sendmsg+0x8"), (b"\xcd", "id differs")):
            recording.build_ids = [("[kernel.kallsyms]", build_id * 20, 1)]
            result = run("lock", "-i", reader.save(recording), "--vmlinux", tmp_path / "vmlinux")
            assert expected in result.stdout + result.stderr

    def test_a_kernel_that_may_have_moved_is_not_named(self, reader):
        recording = Recording()
        recording.release = os.uname().release
        lock_begin(recording, 0)
        lock_end(recording, 5)
        assert "where its kernel was loaded" in run("lock", "-i", reader.save(recording)).stderr


def test_a_handler_that_calls_another_keeps_its_run(reader):
    recording = Recording()
    recording.trace("irq:irq_handler_entry", at(0), irq=11, name=b"vmd")
    interrupt(recording, 1, 8)
    recording.trace("irq:irq_handler_exit", at(10), irq=11, ret=1)
    view = reader.view(recording, "kwork")
    assert [(row["name"], row["total_ns"], row["self_ns"]) for row in view["rows"]] == [
        ("vmd", 10 * US, 3 * US), ("eth0", 7 * US, 7 * US)]
    assert not view["unmatched"]
