/*
 * Tells whether a task that waits for io_uring's completions waits for a disk. The kernel marks it
 * as in iowait while any request is in flight, even an accept() on a quiet socket. So a disk is
 * taken to be involved only if the task has sent it something since its last wait for I/O.
 */
#pragma once

#include "collector.bpf.h"
#include "task_state.bpf.h"
#include "tasks.h"

/* Every other wait for I/O is uninterruptible. */
static __always_inline bool awaits_completions(const struct task_struct *task, uint32_t state)
{
	return state == STATE_SLEEPING && bpf_core_field_exists(task->io_uring) && task->io_uring;
}

static OUT_OF_LINE void note_disk_requests(struct disk_requests *last,
					   const struct task_struct *task)
{
	if (!bpf_core_field_exists(task->ioac.read_bytes))
		return;

	struct disk_requests now = { .read_bytes = (uint32_t)task->ioac.read_bytes,
				     .write_bytes = (uint32_t)task->ioac.write_bytes,
				     .pages_dirtied = (uint32_t)task->nr_dirtied };
	/* Pages that are only dirtied count as written too, but nobody waits for them. */
	bool wrote_directly =
		now.write_bytes != last->write_bytes && now.pages_dirtied == last->pages_dirtied;

	now.are_new = now.read_bytes != last->read_bytes || wrote_directly;
	*last = now;
}
