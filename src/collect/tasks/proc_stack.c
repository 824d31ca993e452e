/* Parses /proc/PID/task/TID/stack. */
#include "collect/tasks/proc_stack.h"

#include <inttypes.h>
#include <string.h>

#include "base/file.h"

/* A line is such as "[<0>] do_wait+0x5f/0x130 [module]". */
struct stack *proc_stack_read(struct stack_table *stacks, const struct proc_task *task)
{
	scoped_buffer struct buffer text = { 0 };
	scoped_buffer struct buffer packed = { 0 };

	read_file(&text, "/proc/%" PRIu32 "/task/%" PRIu32 "/stack", task->pid, task->tid);
	for (char *rest = text.bytes, *line; (line = strsep(&rest, "\n"));) {
		struct frame frame = { .object = "[kernel]", .kernel = true };

		strsep(&line, " ");
		frame.symbol = strsep(&line, "+");
		if (!line)
			continue;
		frame.offset = strtoull(strsep(&line, "["), NULL, 16);
		if (line)
			frame.object = strsep(&line, "]");
		frame_pack(&packed, &frame);
	}
	return packed.size ? stack_intern(stacks, &packed, !task->is_kernel) : NULL;
}
