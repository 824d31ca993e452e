/* Makes up the records that the kernel would have written, had it been asked earlier. */
#pragma once

#include "collect/tasks/proc_tasks.h"
#include "perf/writer.h"
#include "symbols/kernel/recorded_kernel.h"

void synthesize_kernel(struct buffer *out, const struct recorded_kernel *kernel);
void synthesize_task(struct buffer *out, const struct proc_task *task);
/* The mappings of the task's process. */
void synthesize_mappings(struct buffer *out, const struct proc_task *task, bool with_data);
void synthesize_cgroup(struct buffer *out, uint64_t id, const char *path);
void synthesize_lost(struct buffer *out, uint64_t lost);
