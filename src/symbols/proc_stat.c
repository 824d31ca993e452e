/* Reads a field of /proc/PID/stat. */
#include "symbols/proc_stat.h"

#include <inttypes.h>
#include <string.h>

#include "base/file.h"

uint64_t proc_stat_read(uint32_t tid, enum proc_stat_field field)
{
	scoped_buffer struct buffer stat = { 0 };

	/* The process's own file would add up the times of all its threads. */
	if (!read_file(&stat, "/proc/%" PRIu32 "/task/%" PRIu32 "/stat", tid, tid))
		return 0;

	/* The name, which is field 2, may itself hold brackets and blanks. */
	const char *next = strrchr(buffer_text(&stat), ')');

	for (uint32_t i = 2; next && i < field; i++)
		next = strchr(next + 1, ' ');
	return next ? strtoull(next, NULL, 10) : 0;
}
