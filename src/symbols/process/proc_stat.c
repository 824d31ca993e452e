/* Reads a field of /proc/PID/stat. */
#include "symbols/process/proc_stat.h"

#include <inttypes.h>
#include <string.h>

#include "base/file.h"
#include "symbols/process/live_process.h"

/* The thread's file, because /proc/PID/stat would add up the times of all threads. */
bool proc_stat_load(struct buffer *text, uint32_t pid, uint32_t tid)
{
	if (pid != tid)
		return read_file(text, "/proc/%" PRIu32 "/task/%" PRIu32 "/stat", pid, tid) &&
		       text->size;

	/*
	 * Reading it waits for an exec to end. An exec leaves the process only its leader, so only
	 * the leader's file needs the watchdog.
	 */
	scoped_free char *entry = must_asprintf("task/%" PRIu32 "/stat", tid);

	return live_process_read_file(text, pid, entry) && text->size;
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
