warnings = -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes $(WERROR)

AM_CPPFLAGS = -D_GNU_SOURCE -include config.h -iquote $(srcdir)/src -iquote $(srcdir) -isystem .
AM_CFLAGS = -std=gnu11 -pthread $(warnings) $(SANITIZERS)

bin_PROGRAMS = pxtop
pxtop_SOURCES = src/main.c
pxtop_LDADD = libpxtop.a $(DEPENDENCY_LIBS) -lm

ARFLAGS = cr
noinst_LIBRARIES = libpxtop.a
libpxtop_a_SOURCES = \
	src/base/buffer.c src/base/buffer.h src/base/cpus.c src/base/cpus.h src/base/cursor.h \
	src/base/error.c src/base/error.h src/base/file.c src/base/file.h src/base/isolate.c \
	src/base/isolate.h src/base/limits.c src/base/limits.h src/base/map.c src/base/map.h \
	src/base/memory.c src/base/memory.h src/base/names.h src/base/pacer.h src/base/queue.c \
	src/base/queue.h src/base/sink.c src/base/sink.h src/base/spelling.c src/base/spelling.h \
	src/base/text.c src/base/text.h src/base/thread.c src/base/thread.h src/base/units.c \
	src/base/units.h src/base/vector.h src/base/watchdog.c src/base/watchdog.h src/base/wire.c \
	src/base/wire.h \
	src/cli/c2c_handlers.c src/cli/configuration.c src/cli/configuration.h src/cli/doctor.c \
	src/cli/doctor.h src/cli/handlers.c src/cli/handlers.h src/cli/help.c src/cli/home.c \
	src/cli/home.h src/cli/info.c src/cli/info.h src/cli/keys.c src/cli/keys.h \
	src/cli/options.c src/cli/options.h src/cli/parse.c src/cli/parse.h \
	src/cli/perf_commands.c src/cli/perf_commands.h src/cli/repeats.c src/cli/repeats.h \
	src/cli/screen_handlers.c \
	src/collect/banks.c src/collect/banks.h src/collect/cgroup_target.c \
	src/collect/cgroup_target.h src/collect/cgroups.c src/collect/cgroups.h \
	src/collect/collector.c src/collect/collector.h src/collect/core_types.c \
	src/collect/core_types.h src/collect/culprits.c src/collect/culprits.h \
	src/collect/enrolment.c src/collect/enrolment.h src/collect/features.c \
	src/collect/features.h src/collect/futex_verdicts.c src/collect/futex_verdicts.h \
	src/collect/futexes.c src/collect/futexes.h src/collect/host.c src/collect/host.h \
	src/collect/kernel_bugs.c src/collect/kernel_bugs.h src/collect/kwork.c \
	src/collect/kwork_counters.c src/collect/kwork_counters.h src/collect/lock.c \
	src/collect/paging.c src/collect/paging.h src/collect/per_cpu.c src/collect/per_cpu.h \
	src/collect/present.c src/collect/present.h src/collect/programs.c src/collect/programs.h \
	src/collect/scheduler.c src/collect/scope.h src/collect/sideband.c src/collect/sideband.h \
	src/collect/source.h src/collect/spinlocks.c src/collect/spinlocks.h \
	src/collect/task_table.c src/collect/task_table.h src/collect/waits.c src/collect/waits.h \
	src/collect/memory/callers.c src/collect/memory/callers.h src/collect/memory/code.c \
	src/collect/memory/code.h src/collect/memory/data_maps.c src/collect/memory/data_maps.h \
	src/collect/memory/hardware.c src/collect/memory/hardware.h \
	src/collect/memory/hardware_events.c src/collect/memory/instruction.c \
	src/collect/memory/instruction.h src/collect/memory/naming.h src/collect/memory/pmu.c \
	src/collect/memory/pmu.h src/collect/memory/sleuth.c src/collect/memory/sleuth.h \
	src/collect/memory/software.c src/collect/memory/software.h src/collect/memory/suspects.c \
	src/collect/memory/suspects.h src/collect/memory/watch.c src/collect/memory/watch.h \
	src/collect/trace/decoder.c src/collect/trace/decoder.h src/collect/trace/kwork.c \
	src/collect/trace/kwork_events.c src/collect/trace/kwork_events.h src/collect/trace/lock.c \
	src/collect/trace/notes.h src/collect/trace/observer.h src/collect/trace/offcpu_time.c \
	src/collect/trace/recording.c src/collect/trace/recording.h src/collect/trace/replay.c \
	src/collect/trace/replay.h src/collect/trace/switches.c src/collect/trace/target.c \
	src/collect/trace/target.h src/collect/trace/tasks.c src/collect/trace/tasks.h \
	src/collect/trace/ticks.c src/collect/trace/tracer.c src/collect/trace/tracer.h \
	src/export/csv.c src/export/export.c src/export/export.h src/export/folded.c \
	src/export/json.c src/export/json_lines.c src/export/json_lines.h src/export/paths.c \
	src/export/paths.h src/export/pprof.c src/export/prometheus.c src/export/text.c \
	src/export/perf/c2c.c src/export/perf/contention.c src/export/perf/kwork.c \
	src/export/perf/kwork.h src/export/perf/timehist.c src/export/perf/top.c \
	src/insight/chains.c src/insight/chains.h src/insight/findings.c src/insight/findings.h \
	src/insight/threads.c src/insight/threads.h src/insight/threads_view.c src/insight/words.c \
	src/insight/words.h \
	src/perf/events.c src/perf/events.h src/perf/file.c src/perf/file.h src/perf/header.c \
	src/perf/header.h src/perf/layout.h src/perf/merge.c src/perf/merge.h src/perf/order.c \
	src/perf/order.h src/perf/record.c src/perf/record.h src/perf/refusal.c src/perf/refusal.h \
	src/perf/ring.c src/perf/ring.h src/perf/sample_rate.c src/perf/sample_rate.h \
	src/perf/scan.c src/perf/scan.h src/perf/tap.c src/perf/tap.h src/perf/target_filter.c \
	src/perf/target_filter.h src/perf/tracefs.c src/perf/tracefs.h src/perf/tracepoint.c \
	src/perf/tracepoint.h src/perf/writer.c src/perf/writer.h \
	src/record/disk_space.c src/record/disk_space.h src/record/facts.c src/record/facts.h \
	src/record/glossary.c src/record/glossary.h src/record/notebook.c src/record/notebook.h \
	src/record/offcpu_samples.c src/record/offcpu_samples.h src/record/recorder.c \
	src/record/recorder.h src/record/synthesis.c src/record/synthesis.h src/record/tick_log.c \
	src/record/tick_log.h src/record/tick_notes.c src/record/tick_notes.h \
	src/session/ageing.c src/session/batch.c src/session/batch.h src/session/command.c \
	src/session/command.h src/session/cost_meter.c src/session/cost_meter.h src/session/demo.c \
	src/session/demo.h src/session/loop.c src/session/loop.h src/session/output.c \
	src/session/output.h src/session/playback.c src/session/progress_bar.c \
	src/session/progress_bar.h src/session/query.c src/session/record.c src/session/record.h \
	src/session/request.c src/session/request.h src/session/session.c src/session/session.h \
	src/session/size_meter.c src/session/size_meter.h src/session/sources.c \
	src/session/state.h src/session/target_life.c src/session/target_life.h \
	src/session/timeline.c src/session/timeline.h \
	src/symbols/access.c src/symbols/access.h src/symbols/call_opcodes.c \
	src/symbols/call_opcodes.h src/symbols/callees.c src/symbols/callees.h \
	src/symbols/callers.c src/symbols/callers.h src/symbols/code_cache.c \
	src/symbols/code_cache.h src/symbols/code_paths.c src/symbols/code_paths.h \
	src/symbols/data.c src/symbols/data.h src/symbols/debug_file.c src/symbols/debug_file.h \
	src/symbols/debug_info.c src/symbols/debug_info.h src/symbols/debuginfod.c \
	src/symbols/debuginfod.h src/symbols/demangle.c src/symbols/demangle.h \
	src/symbols/disassembler.c src/symbols/disassembler.h src/symbols/elf_file.c \
	src/symbols/elf_file.h src/symbols/expression.c src/symbols/expression.h \
	src/symbols/frame_layout.c src/symbols/frame_layout.h src/symbols/generated_code.c \
	src/symbols/generated_code.h src/symbols/image.c src/symbols/image.h \
	src/symbols/kallsyms.c src/symbols/kallsyms.h src/symbols/kernel.c src/symbols/kernel.h \
	src/symbols/kernel_frames.c src/symbols/kernel_frames.h src/symbols/linkage.c \
	src/symbols/linkage.h src/symbols/live_process.c src/symbols/live_process.h \
	src/symbols/loaded_code.c src/symbols/loaded_code.h src/symbols/lookup.c \
	src/symbols/lookup.h src/symbols/machine.c src/symbols/machine.h src/symbols/mapped_file.c \
	src/symbols/mapped_file.h src/symbols/name_pattern.c src/symbols/name_pattern.h \
	src/symbols/no_rules.c src/symbols/no_rules.h src/symbols/objects.c src/symbols/objects.h \
	src/symbols/opcodes.h src/symbols/opcodes_arm64.c src/symbols/opcodes_x86.c \
	src/symbols/opener.c src/symbols/opener.h src/symbols/origin.c src/symbols/origin.h \
	src/symbols/perf_map.c src/symbols/perf_map.h src/symbols/proc_stat.c \
	src/symbols/proc_stat.h src/symbols/process_event.h src/symbols/processes.c \
	src/symbols/processes.h src/symbols/reason_rules.c src/symbols/reason_rules.h \
	src/symbols/recorded_file.c src/symbols/recorded_file.h src/symbols/resolver.c \
	src/symbols/resolver.h src/symbols/source.c src/symbols/source.h src/symbols/space.c \
	src/symbols/space.h src/symbols/stack.c src/symbols/stack.h src/symbols/stubs.c \
	src/symbols/stubs.h src/symbols/symbol_table.c src/symbols/symbol_table.h \
	src/symbols/tail_calls.c src/symbols/tail_calls.h src/symbols/unwind.c \
	src/symbols/unwind.h src/symbols/variables.c src/symbols/variables.h \
	src/symbols/viewpoints.c src/symbols/viewpoints.h src/symbols/walk.c src/symbols/walk.h \
	src/table/access.h src/table/aggregator.c src/table/aggregator.h src/table/apportion.c \
	src/table/apportion.h src/table/cause.c src/table/cause.h src/table/column.c \
	src/table/column.h src/table/compaction.c src/table/compaction.h src/table/culprit.c \
	src/table/culprit.h src/table/deadlock.c src/table/deadlock.h src/table/estimator.c \
	src/table/estimator.h src/table/filter.c src/table/filter.h src/table/histogram.c \
	src/table/histogram.h src/table/history.c src/table/history.h src/table/history_visit.c \
	src/table/query.c src/table/query.h src/table/retries.c src/table/retries.h \
	src/table/roster.c src/table/roster.h src/table/sort.c src/table/sort.h \
	src/table/subject.c src/table/subject.h src/table/tally.c src/table/tally.h \
	src/table/trend.c src/table/trend.h \
	src/views/view.c src/views/view.h \
	src/views/c2c/line.c src/views/c2c/line.h src/views/c2c/own_source.c \
	src/views/c2c/own_source.h src/views/c2c/verdict.c src/views/c2c/view.c \
	src/views/c2c/words.c src/views/c2c/words.h \
	src/views/kwork/view.c \
	src/views/lock/locks.h src/views/lock/view.c \
	src/views/offcpu/view.c \
	ui/actions.c ui/actions.h ui/bars.c ui/bars.h ui/charts.c ui/charts.h ui/details.c \
	ui/details.h ui/draw.c ui/draw.h ui/editor.c ui/editor.h ui/findings.c ui/findings.h \
	ui/flame.c ui/flame.h ui/flame_tree.c ui/flame_tree.h ui/heat.c ui/heat.h ui/help.c \
	ui/help.h ui/layout.c ui/layout.h ui/list.c ui/list.h ui/mouse.c ui/mouse.h ui/prompt.c \
	ui/prompt.h ui/refresh.c ui/refresh.h ui/saving.c ui/saving.h ui/screen.c ui/screen.h \
	ui/slider.c ui/slider.h ui/state.c ui/state.h ui/styles.c ui/styles.h ui/terminal.c \
	ui/terminal.h ui/timeline.c ui/timeline.h

# Each BPF object is embedded in the binary through its skeleton header.
bpf_sources = bpf/kwork.bpf.c bpf/lock.bpf.c bpf/scheduler.bpf.c bpf/tasks.bpf.c bpf/text.bpf.c
bpf_headers = \
	bpf/blame.h bpf/budget.h bpf/call_site.bpf.h bpf/census.bpf.h bpf/collector.bpf.h \
	bpf/collector.h bpf/duration_buckets.h bpf/futex.bpf.h bpf/futex.h \
	bpf/futex_evidence.bpf.h bpf/futex_identity.bpf.h bpf/interrupt.bpf.h bpf/io_uring.bpf.h \
	bpf/kernel.h bpf/kwork.h bpf/kwork_run.h bpf/lock.h bpf/lock_names.bpf.h \
	bpf/lock_pairing.h bpf/numa_pages.bpf.h bpf/numa_pages.h bpf/off_cpu.bpf.h bpf/per_cpu.h \
	bpf/run_time.bpf.h bpf/scheduler.h bpf/steal.bpf.h bpf/tasks.bpf.h bpf/tasks.h \
	bpf/user_stack.bpf.h bpf/wait.bpf.h bpf/wait_end.bpf.h bpf/wait_record.h bpf/waker.bpf.h \
	bpf/work.bpf.h
bpf_flags = -target bpf -mcpu=v3 -std=gnu11 -O2 -g -ffreestanding -D__TARGET_ARCH_$(BPF_ARCH) \
	-idirafter /usr/include/$(MULTIARCH) $(CPPFLAGS) -Wall -Wextra -Wno-unused-parameter $(WERROR)

BUILT_SOURCES = $(bpf_sources:.bpf.c=.skel.h) data/demo.data.zst.inc data/reasons.inc
CLEANFILES = $(BUILT_SOURCES)

# `bpftool gen object` keeps the BTF and drops the DWARF.
bpf/%.skel.h: bpf/%.bpf.c $(bpf_headers)
	$(AM_V_GEN)$(MKDIR_P) bpf && \
	$(CLANG) $(bpf_flags) -c $< -o bpf/$*.full.o && \
	$(BPFTOOL) gen object bpf/$*.bpf.o bpf/$*.full.o && \
	$(BPFTOOL) gen skeleton bpf/$*.bpf.o name $*_bpf >$@.new && \
	rm bpf/$*.full.o bpf/$*.bpf.o && mv $@.new $@

# Data is built in as the bytes of an initialiser, so that the binary needs no other file.
data/%.inc: data/%
	$(AM_V_GEN)$(MKDIR_P) data && od -An -v -td1 $< | sed 's/[0-9][0-9]*/&,/g' >$@

dist_man_MANS = doc/pxtop.1
dist_doc_DATA = data/config data/pxtop-metrics.service
bashdir = $(datadir)/bash-completion/completions
dist_bash_DATA = data/completions/pxtop
zshdir = $(datadir)/zsh/site-functions
dist_zsh_DATA = data/completions/_pxtop

EXTRA_DIST = bootstrap $(bpf_sources) $(bpf_headers) doc

# Workloads are built as distributions build programs, whatever flags pxtop itself has.
workloads = $(patsubst $(srcdir)/%.c,%,$(wildcard $(srcdir)/tests/workloads/*.c))
CLEANFILES += $(workloads)

tests/workloads/%: tests/workloads/%.c tests/workloads/workload.h
	$(AM_V_CCLD)$(MKDIR_P) $(@D) && \
	$(CC) -D_GNU_SOURCE -O2 -g -fomit-frame-pointer -pthread $(warnings) $< -o $@

check_PROGRAMS = tests/unit/base_test tests/unit/blame_test tests/unit/budget_test \
	tests/unit/core_types_test tests/unit/instruction_test tests/unit/kernel_symbols_test \
	tests/unit/verdict_test tests/unit/kwork_test tests/unit/lock_test \
	tests/unit/recording_test tests/unit/run_time_test tests/unit/spinlocks_test \
	tests/unit/table_test tests/unit/frame_layout_test \
	tests/unit/callees_test tests/unit/estimator_test
LDADD = $(pxtop_LDADD) -lcmocka

EXTRA_PROGRAMS = tests/fuzz/reader tests/fuzz/text
tests_fuzz_text_LDADD = $(pxtop_LDADD)
tests_fuzz_text_LDFLAGS = -fsanitize=fuzzer
tests_fuzz_reader_LDADD = $(pxtop_LDADD)
tests_fuzz_reader_LDFLAGS = -fsanitize=fuzzer

pytest = PXTOP_BUILD=$(abs_builddir) $(PYTHON) -B -m pytest -q $(PYTEST_FLAGS)

.PHONY: check-first-lane check-second-lane \
	workloads check-unit check-files check-live check-vm check-arm64 deb bench fuzzers lint
workloads: $(workloads)

check-unit: $(BUILT_SOURCES) $(check_PROGRAMS)
	@for test in $(check_PROGRAMS); do ./$$test || exit; done

check-files: all
	$(pytest) $(srcdir)/tests/files

# Unless tests are picked, those that time nothing run in two lanes at once.
first_lane = $(srcdir)/tests/ui $(addprefix $(srcdir)/tests/live/test_,batch.py errors.py fleet.py)
second_lane = $(addprefix $(srcdir)/tests/live/test_,names.py unwinding.py no_tables.py \
	skipped_callers.py tail_calls.py compressed_dwarf.py moved_code.py limits.py endings.py)

check-first-lane check-second-lane: check-%-lane:
	$(pytest) $($*_lane)

# AWAIT_QUIET may be a command that waits for other work to end.
check-live: all $(workloads)
	$(if $(PYTEST_FLAGS),,$(MAKE) check-first-lane check-second-lane)
	$(AWAIT_QUIET)
	$(pytest) $(srcdir)/tests/live \
		$(if $(PYTEST_FLAGS),$(srcdir)/tests/ui,$(addprefix --ignore=,$(first_lane) $(second_lane)))

KERNELS = linux-image-amd64 linux-image-rt-amd64 linux-image-6.12-amd64
check-vm: all $(workloads)
	PXTOP_KERNELS='$(KERNELS)' $(pytest) $(srcdir)/tests/vm

check-arm64:
	env -u MAKEFLAGS $(srcdir)/tests/vm/cross-build arm64
	PXTOP_KERNELS=linux-image-arm64 $(pytest) $(srcdir)/tests/vm

# One after another, since the live tests time things. The guest goes first: a fault in a lock
# program can freeze the kernel that runs it.
check-local: $(workloads)
	$(MAKE) check-unit
	$(MAKE) check-files
if KERNEL_TESTS
	$(MAKE) check-vm KERNELS=linux-image-amd64
	$(MAKE) check-live
endif

AM_DISTCHECK_CONFIGURE_FLAGS = --disable-kernel-tests

# As EXTRA_DIST, these would bring what has been built in directories of the same names.
dist-hook:
	tar -C $(srcdir) -c --exclude .deps --exclude .dirstamp --exclude __pycache__ --exclude '*.o' \
		--exclude '*.inc' $(addprefix --exclude ,$(workloads) $(check_PROGRAMS) $(EXTRA_PROGRAMS)) \
		data tests | tar -C $(distdir) -x

# What the tests download and build.
distclean-local:
	rm -rf arm64 corpus emulator kallsyms kernels packages perf-6.12 waits

CLEANFILES += pxtop_*.deb
deb: all
	MAKE='$(MAKE)' $(srcdir)/data/make-deb $(VERSION) $(srcdir)

CLEANFILES += tests/bench/floor.bpf.o
tests/bench/floor.bpf.o: tests/bench/floor.bpf.c
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(CLANG) $(bpf_flags) -c $< -o $@

bench: all $(workloads) tests/bench/floor.bpf.o
	PXTOP_BUILD=$(abs_builddir) $(PYTHON) -B $(srcdir)/tests/bench/bench.py $(BENCH)

fuzzers: $(BUILT_SOURCES)
	$(MAKE) $(EXTRA_PROGRAMS)
	$(PYTHON) -B $(srcdir)/tests/fuzz/seeds.py corpus

lint: $(BUILT_SOURCES)
	$(srcdir)/tests/lint '$(DEFS) $(AM_CPPFLAGS) -std=gnu11' '$(bpf_flags)'
