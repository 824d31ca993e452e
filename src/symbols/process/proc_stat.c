/* Reads a field of /proc/PID/stat. */
#include "symbols/process/proc_stat.h"

#include <inttypes.h>
#include <string.h>

#include "base/file.h"
#include "symbols/process/live_process.h"

/* The process's own file would add up the times of all its threads. */
bool proc_stat_load(struct buffer *text, uint32_t pid, uint32_t tid)
{
	char entry[32];

	snprintf(entry, sizeof(entry), "task/%" PRIu32 "/stat", tid);
	/* The file waits for an exec, in which a process has only its first thread. */
	if (pid == tid)
		return live_process_read_file(text, pid, entry) && text->size;
	return read_file(text, "/proc/%" PRIu32 "/%s", pid, entry) && text->size;
}

const char *proc_stat_text(const struct buffer *text, enum proc_stat_field field)
{
	/* The name, which is field 2, may itself hold brackets and blanks. */
	const char *next = strrchr(buffer_text(text), ')');

	for (uint32_t i = 2; next && i < field; i++)
		next = strchr(next + 1, ' ');
	return next ? next + 1 : "";
}

uint64_t proc_stat_number(const struct buffer *text, enum proc_stat_field field)
{
	return strtoull(proc_stat_text(text, field), NULL, 10);
}

uint64_t proc_stat_read(uint32_t tid, enum proc_stat_field field)
{
	scoped_buffer struct buffer text = { 0 };

	return proc_stat_load(&text, tid, tid) ? proc_stat_number(&text, field) : 0;
}
