/* The kernel stack of a blocked task, from /proc. */
#pragma once

#include "collect/tasks/proc_tasks.h"

/* The caller releases it. NULL if it cannot be read: only root may. */
struct stack *proc_stack_read(struct stack_table *stacks, const struct proc_task *task);
