/* How closely the target is watched, and where names come from. */
#pragma once

#include "base/text.h"
#include "base/units.h"
#include "entries/c2c.h"

enum source_choice {
	SOURCE_AUTO,
	SOURCE_BPF,
	SOURCE_PERF,
};

#define DEFAULT_LOAD_LATENCY 30
#define DEFAULT_LEAST_SHARE (SHARE_UNIT / 200)

/* The c2c view's. */
struct memory_options {
	enum engine engine;
	uint64_t latency; /* in cycles */
	bool has_own_latency;
	uint64_t least_share; /* of the samples, that nominates a line; in SHARE_UNIT */
	bool only_user, only_kernel;
	bool never_watches; /* it sets no watchpoints, and so confirms no line */
	bool is_verbose;
	word_list events; /* empty for all */
};

/* The budget that collect/governor/ keeps to. */
struct overhead_options {
	uint64_t share;	      /* of all online CPUs, in SHARE_UNIT; 0 for no limit */
	uint64_t grace_ns;    /* of full tracing, before it holds */
	uint64_t interval_ns; /* between ticks, if the user has chosen that */
};

struct capture_options {
	struct overhead_options overhead;
	enum source_choice source;
	bool exact;		  /* take a stack for every wait */
	uint64_t memory_bytes;	  /* the cap on the heap; 0 for none */
	uint32_t stack_bytes;	  /* of each user stack, to copy */
	bool perf_copies_stacks;  /* at every event, instead of following frame pointers */
	bool omits_culprit_runs;  /* no view is to start the timer only for its culprits */
	bool takes_any_threshold; /* so a recording's own is worth no warning */
	bool keeps_addresses;	  /* of user frames */

	/* kwork's. */
	uint64_t kwork_classes; /* a bit for each that perf events should cover; 0 for all */
	bool kwork_stacks;
	bool omits_self_time;
	const struct run_observer *observer; /* may be NULL */

	/* lock's. */
	bool counts_parked;   /* every futex wait is wanted */
	bool perf_compatible; /* only what perf lock has: no futex, and no owner's stack */

	struct memory_options memory;
};

/* Beside the usual places. Each path may be NULL. */
struct symbol_options {
	const char *kallsyms, *vmlinux;
	const char *symfs;
	const char *reasons; /* the user's own rules */
	bool debuginfod;
	bool shows_plumbing; /* of language runtimes */
};
