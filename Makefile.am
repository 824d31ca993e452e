warnings = -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes $(WERROR)

AM_CPPFLAGS = -D_GNU_SOURCE -include config.h -iquote $(srcdir)/src -iquote $(srcdir) -isystem .
AM_CFLAGS = -std=gnu11 -pthread $(warnings) $(SANITIZERS)
# musl gives each thread a stack of this size, and otherwise one of 128 KiB.
AM_LDFLAGS = -Wl,-z,stack-size=8388608

bin_PROGRAMS = pxtop
pxtop_SOURCES = src/main.c
pxtop_LDADD = libpxtop.a $(DEPENDENCY_LIBS) -lm

ARFLAGS = cr
noinst_LIBRARIES = libpxtop.a
libpxtop_a_SOURCES =
libpxtop_a_LIBADD = $(objects)

# Sources are found, not listed, so a new file or folder needs no edit here.
find = $(sort $(shell cd -P $(srcdir) && find $(1) -name '$(2)'))
objects := $(patsubst %.c,%.o,$(filter-out src/main.c src/static/%,$(call find,src ui,*.c)))
unit_tests := $(patsubst %.c,%,$(call find,tests/unit,*_test.c))
test_view_objects := $(patsubst %.c,%.o,$(call find,tests/views,*.c))
static_objects := $(addprefix src/static/,files.o libdw_trees.o no_loading.o utf8.o)
all_objects = $(objects) $(static_objects) $(addsuffix .o,$(unit_tests)) $(test_view_objects)

$(all_objects): %.o: %.c
	$(AM_V_CC)$(MKDIR_P) $(@D) && $(COMPILE) -MD -MP -c $< -o $@
-include $(wildcard $(all_objects:.o=.d))

# Each BPF object is embedded in the binary through its skeleton header.
bpf_sources := $(call find,bpf,*.bpf.c)
bpf_headers := $(filter-out %.skel.h,$(call find,bpf,*.h))
bpf_flags = -target bpf -mcpu=v3 -std=gnu11 -O2 -g -ffreestanding -D__TARGET_ARCH_$(BPF_ARCH) \
	-idirafter /usr/include/$(MULTIARCH) $(CPPFLAGS) -Wall -Wextra -Wno-unused-parameter $(WERROR)

embedded_files := data/demo.data.zst data/reasons $(call find,src,*.css) $(call find,src,*.js)
BUILT_SOURCES = $(bpf_sources:.bpf.c=.skel.h) $(addsuffix .inc,$(embedded_files))
$(all_objects): | $(BUILT_SOURCES)
CLEANFILES = $(BUILT_SOURCES) $(all_objects) $(all_objects:.o=.d) $(unit_tests)

# `bpftool gen object` keeps the BTF and drops the DWARF.
bpf/%.skel.h: bpf/%.bpf.c $(bpf_headers)
	$(AM_V_GEN)$(MKDIR_P) bpf && \
	$(CLANG) $(bpf_flags) -c $< -o bpf/$*.full.o && \
	$(BPFTOOL) gen object bpf/$*.bpf.o bpf/$*.full.o && \
	$(BPFTOOL) gen skeleton bpf/$*.bpf.o name $*_bpf >$@.new && \
	rm bpf/$*.full.o bpf/$*.bpf.o && mv $@.new $@

# Data is built in as the bytes of an initialiser, so that the binary needs no other file.
$(addsuffix .inc,$(embedded_files)): %.inc: %
	$(AM_V_GEN)$(MKDIR_P) $(@D) && od -An -v -td1 $< | sed 's/[0-9][0-9]*/&,/g' >$@

dist_man_MANS = doc/pxtop.1
dist_doc_DATA = data/config data/pxtop-metrics.service data/pxtop-watch.service
bashdir = $(datadir)/bash-completion/completions
dist_bash_DATA = data/completions/pxtop
zshdir = $(datadir)/zsh/site-functions
dist_zsh_DATA = data/completions/_pxtop

# pxtop-static is pxtop's own objects, those of src/static, and what is generated in static-parts.
BUILD_CC = cc
static_tables = static-parts/terminals.o static-parts/widths.o
# libdw.a needs libbz2.
static_libraries = $(DEPENDENCY_LIBS) $(LIBS) -lbz2 -lm
library_path = $(shell $(CC) $(LDFLAGS) -print-file-name=$(1))
static_archives = $(foreach name,$(static_libraries:-l%=%) c gcc,$(call library_path,lib$(name).a))
# The compiler prints a bare name for a file that it does not find.
built_zydis = $(if $(filter libZydis.a,$(static_archives)),static-parts/libZydis.a)
# Zydis and the headers that it uses are then credited through their shared libraries.
static_inputs = $(filter-out libZydis.a,$(static_archives)) \
	$(if $(built_zydis),$(call library_path,libZydis.so) $(call library_path,libZycore.so))
wraps = $(shell sed -n 's/^WRAP(\(.*\));$$/-Wl,--wrap=\1/p' $(srcdir)/src/static/*.c)
CLEANFILES += pxtop-static pxtop-static.NOTICES static-parts/*

.PHONY: static
static: all
	$(MAKE) pxtop-static

# glibc warns of each function that would load its shared libraries, so a warning must be fatal.
pxtop-static: $(pxtop_OBJECTS) $(static_objects) $(static_tables) libpxtop.a $(built_zydis)
	$(AM_V_CCLD)$(LINK) -static-pie -Wl,--fatal-warnings,--strip-debug $(wraps) -Lstatic-parts \
		$(filter %.o,$^) libpxtop.a -Wl,--start-group $(static_libraries) -Wl,--end-group

src/static/files.o: AM_CPPFLAGS += -Wa,-I$(srcdir)
src/static/files.o: pxtop-static.NOTICES data/reasons $(dist_man_MANS) $(dist_doc_DATA) \
	$(dist_bash_DATA) $(dist_zsh_DATA)

# An upgraded library can look older than the last build, but dpkg's own list does not.
pxtop-static.NOTICES: src/static/list-notices $(filter /%,$(static_archives)) \
		$(wildcard /var/lib/dpkg/status)
	$(AM_V_GEN)$(srcdir)/src/static/list-notices $(VERSION) $(srcdir) $(static_inputs) >$@.new && \
	mv $@.new $@

static-parts/libZydis.a: src/static/build-zydis
	$(AM_V_GEN)$(MKDIR_P) $(@D) && CC='$(CC)' AR='$(AR)' $(srcdir)/src/static/build-zydis $@

static-parts/terminals.c: src/static/list-terminals
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(srcdir)/src/static/list-terminals >$@.new && mv $@.new $@

static-parts/widths.c: src/static/list_widths.c
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(BUILD_CC) -D_GNU_SOURCE $< -o $(@D)/list_widths && \
	$(@D)/list_widths >$@.new && mv $@.new $@

$(static_tables): %.o: %.c
	$(AM_V_CC)$(CC) -iquote $(srcdir)/src $(CPPFLAGS) -fPIE -c $< -o $@

EXTRA_DIST = bootstrap $(bpf_sources) $(bpf_headers) doc

# Workloads are built as distributions build programs, whatever flags pxtop itself has.
workloads = $(patsubst $(srcdir)/%.c,%,$(wildcard $(srcdir)/tests/workloads/*.c))
CLEANFILES += $(workloads)

tests/workloads/%: tests/workloads/%.c tests/workloads/workload.h
	$(AM_V_CCLD)$(MKDIR_P) $(@D) && \
	$(CC) -D_GNU_SOURCE -O2 -g -fomit-frame-pointer -pthread $(warnings) $< -o $@

tests/unit/%.o: AM_CPPFLAGS += -iquote $(srcdir)/tests/unit
$(unit_tests): %: %.o libpxtop.a
	$(AM_V_CCLD)$(LINK) $< $(pxtop_LDADD) -lcmocka

# pxtop with one more view. It is built from the same objects, but for a list with one more line.
CLEANFILES += tests/pxtop-oncpu oncpu/views/list.def
oncpu/views/list.def: src/views/list.def
	$(AM_V_GEN)$(MKDIR_P) $(@D) && { cat $<; echo 'VIEW(oncpu)'; } >$@
tests/pxtop-oncpu: src/views/list.c oncpu/views/list.def $(test_view_objects) $(pxtop_OBJECTS) libpxtop.a
	$(AM_V_CCLD)$(LINK) -iquote oncpu $(DEFS) $(AM_CPPFLAGS) $(CPPFLAGS) $< $(test_view_objects) \
		$(pxtop_OBJECTS) $(pxtop_LDADD)

EXTRA_PROGRAMS = tests/fuzz/reader tests/fuzz/store tests/fuzz/text tests/bench/stretch
tests_bench_stretch_LDADD = $(pxtop_LDADD)
tests_fuzz_store_LDADD = $(pxtop_LDADD)
tests_fuzz_store_LDFLAGS = -fsanitize=fuzzer
tests_fuzz_text_LDADD = $(pxtop_LDADD)
tests_fuzz_text_LDFLAGS = -fsanitize=fuzzer
tests_fuzz_reader_LDADD = $(pxtop_LDADD)
tests_fuzz_reader_LDFLAGS = -fsanitize=fuzzer

pytest = PXTOP_BUILD=$(abs_builddir) $(PYTHON) -B -m pytest -q $(PYTEST_FLAGS)

.PHONY: workloads check-unit check-files check-live check-vm check-arm64 deb bench score fuzzers lint
workloads: $(workloads)

check-unit: $(unit_tests)
	@for test in $(unit_tests); do ./$$test || exit; done

check-files: all
	$(pytest) $(srcdir)/tests/files

# Unless tests are picked, most run in lanes, side by side. What is in no lane runs last, alone.
live = $(addprefix $(srcdir)/tests/live/,$(1))

# These time nothing. The screens of findings are not among them, since a neighbour changes those.
free_lanes = screen batch stacks runtimes stuck recording watch
screen_lane = $(filter-out %/test_c2c_screen.py %/test_profile_screen.py %/test_threads_screen.py, \
	$(wildcard $(srcdir)/tests/ui/test_*.py)) $(call live,views/test_new_view.py)
batch_lane = $(call live,session/test_batch.py session/test_errors.py session/test_process_names.py \
	export/test_fleet.py collect/test_kernel_bugs.py)
stacks_lane = $(call live,$(addprefix symbols/test_,names.py unwinding.py no_tables.py \
	skipped_callers.py tail_calls.py compressed_dwarf.py moved_code.py))
runtimes_lane = $(call live,symbols/test_runtimes.py symbols/test_runtime_changes.py)
stuck_lane = $(call live,symbols/test_stuck_files.py session/test_stuck_readers.py \
	session/test_limits.py)
recording_lane = $(call live,recording/test_record.py)
watch_lane = $(call live,recording/test_watch.py collect/test_cgroup_v1.py session/test_endings.py)

# These mostly sleep, but a neighbour can upset them. One that fails is run again, alone.
turn_taking_lanes = causes locks sources waits estimates
causes_lane = $(call live,causes collect/test_perf_files.py recording/test_written_format.py \
	views/threads/test_threads.py)
locks_lane = $(call live,views/offcpu/test_misread_waits.py views/lock/test_owners.py \
	views/lock/test_lock.py)
sources_lane = $(call live,session/test_faults.py collect/test_perf_source.py \
	symbols/test_runtime_samples.py views/c2c/test_c2c_hardware.py views/c2c/test_c2c_source.py \
	export/test_sharing.py)
waits_lane = $(call live,views/lock/test_wait_kinds.py views/offcpu/test_offcpu.py \
	views/offcpu/test_interrupt_wakers.py)
estimates_lane = $(call live,table session/test_overhead.py views/kwork)

check-%-lane:
	$(pytest) $($*_lane)

# AWAIT_QUIET may be a command that waits for other work to end.
run_lanes = $(MAKE) -j$(words $(1)) $(1:%=check-%-lane)
check-live: all $(workloads) tests/pxtop-oncpu
	$(if $(PYTEST_FLAGS),,$(call run_lanes,$(free_lanes)))
	$(AWAIT_QUIET)
	$(if $(PYTEST_FLAGS),,PXTOP_TURNS=$(abs_builddir)/turns $(call run_lanes,$(turn_taking_lanes)))
	$(pytest) $(srcdir)/tests/live $(srcdir)/tests/ui $(srcdir)/tests/incidents \
		$(if $(PYTEST_FLAGS),,$(addprefix --ignore=, \
			$(foreach lane,$(free_lanes) $(turn_taking_lanes),$($(lane)_lane))))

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
		--exclude '*.d' --exclude '*.inc' \
		$(addprefix --exclude ,$(workloads) $(unit_tests) $(EXTRA_PROGRAMS) tests/pxtop-oncpu) \
		data src tests ui | tar -C $(distdir) -x

# What the tests download and build.
distclean-local:
	rm -rf applications arm64 corpus emulator kallsyms kernels packages oncpu perf-6.12 runtimes \
		servers waits

CLEANFILES += pxtop_*.deb turns turns.gate
deb: all
	MAKE='$(MAKE)' $(srcdir)/data/make-deb $(VERSION) $(srcdir)

CLEANFILES += tests/bench/floor.bpf.o
tests/bench/floor.bpf.o: tests/bench/floor.bpf.c
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(CLANG) $(bpf_flags) -c $< -o $@

bench: all $(workloads) tests/bench/floor.bpf.o
	$(MAKE) tests/bench/stretch
	PXTOP_BUILD=$(abs_builddir) $(PYTHON) -B $(srcdir)/tests/bench/bench.py $(BENCH)

RUNS = 20
score: all $(workloads)
	PXTOP_BUILD=$(abs_builddir) PYTHONPATH=$(abs_srcdir)/tests \
		$(PYTHON) -B $(srcdir)/tests/incidents/score.py $(RUNS) $(INCIDENTS)

fuzzers: $(BUILT_SOURCES)
	$(MAKE) $(filter tests/fuzz/%,$(EXTRA_PROGRAMS))
	$(PYTHON) -B $(srcdir)/tests/fuzz/seeds.py corpus

lint: $(BUILT_SOURCES)
	$(srcdir)/tests/lint \
		'$(DEFS) $(AM_CPPFLAGS) -iquote $(srcdir)/tests/unit -std=gnu11' '$(bpf_flags)'
	$(srcdir)/tests/lint-musl $(srcdir) $(DEFS) $(AM_CPPFLAGS) -std=gnu11 $(warnings)
