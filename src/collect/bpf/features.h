/* Asks what this kernel and these privileges allow. Each refusal names its remedy. */
#pragma once

#include "base/error.h"

struct btf;

/* All zeroes is ready for use. */
struct features {
	struct btf *btf; /* the kernel's, loaded on first use */
};

bool check_privileges(struct error *error);
bool check_btf(struct features *features, struct error *error);
/* `name` is "subsystem:event". */
bool has_tracepoint(struct features *features, const char *name);
/* Checks privileges, BTF and a NULL-terminated list of tracepoints. */
bool check_tracing(struct features *features, const char *const *tracepoints, struct error *error);
/* Whether the kernel has PREEMPT_RT. */
bool is_realtime(struct features *features);
/* Whether the scheduler counts what a hypervisor steals, where a BPF program can reach it. */
bool accounts_for_steal(struct features *features);
/* Whether it keeps the counters and clocks that task samples read. */
bool has_task_counters(struct features *features);
/* Frees the BTF, which is megabytes. */
void features_release(struct features *features);

/* Whether a kprobe can be made with perf_event_open(), and so goes away with its process. */
bool has_perf_kprobes(void);
bool in_initial_pid_namespace(void);
