/* What the runtimes tell the main thread, beside the stacks that it asked for. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"
#include "base/queue.h"

enum report_kind {
	REPORT_NOTICE,	    /* `text` is for the user */
	REPORT_THREAD_NAME, /* the program calls thread `tid` by the name in `text` */
	REPORT_LOCK_OWNER,  /* thread `tid` waits for a lock that `owner` holds */
	REPORT_LOOK,	    /* the goroutines were looked at, for the last `covered_ns` */
	/*
	 * In that look, `count` of them waited for a lock with the stack in `frames`.
	 * `owner_frames` is the stack of one that may hold it.
	 */
	REPORT_GOROUTINES,
};

/* Its threads have their numbers in the process's own pid namespace. */
struct runtime_report {
	struct queue_link link;
	enum report_kind kind;
	uint32_t pid, tid, owner;
	uint64_t time_ns; /* at which the inspection began */
	uint64_t covered_ns;
	uint32_t count;
	bool is_truncated, is_owner_truncated;
	struct buffer text, frames, owner_frames; /* the frames are packed */
};

static inline void runtime_report_destroy(struct runtime_report *report)
{
	buffer_free(&report->text);
	buffer_free(&report->frames);
	buffer_free(&report->owner_frames);
	free(report);
}
