/*
 * This directory turns what the runtimes know (symbols/runtimes/runtime.h) into waits and facts:
 *
 *   reports.c     takes their reports: notices, the names of threads and the owners of locks
 *   goroutines.h  gives the lock view the goroutines that wait
 *   gil.h         finds who held the GIL during a wait for it
 *   turns.h       measures how long an event loop runs between two polls
 */
#pragma once

#include "collect/runtimes/goroutines.h"

struct context;

/* All zeroes is empty. The first two maps go by a pid and a tid in its own namespace. */
struct runtime_reports {
	struct map names, owners;
	struct map names_by_tid;
	struct goroutines goroutines;
	uint64_t tick;
};

/* Takes those that have come. */
void runtime_reports_take(struct context *ctx);
/* Takes one REPORT_LOCK_OWNER. */
void runtime_reports_keep_owner(struct runtime_reports *reports,
				const struct runtime_report *report);
void runtime_reports_end_tick(struct context *ctx);
void runtime_reports_clear(struct runtime_reports *reports);

/* These two replace the kernel's name for a thread by its program's own, if that is known. */
void runtime_reports_name_task(struct runtime_reports *reports, const struct task_identity *task,
			       char comm[COMM_SIZE]);
void runtime_reports_name_culprit(const struct runtime_reports *reports, struct culprit *culprit);

/* The owner of the lock of an open wait, or 0. Both tids are those of the process's own namespace.
 */
uint32_t runtime_reports_owner(const struct runtime_reports *reports, uint32_t tid,
			       const struct wait *wait);
