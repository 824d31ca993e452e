/* Reads from a running process, under the watchdog. */
#include "symbols/process/live_process.h"

#include <inttypes.h>
#include <string.h>
#include <sys/uio.h>

#include "base/file.h"
#include "base/watchdog.h"

struct process_read {
	uint32_t pid, tid;
	char entry[64];
	uint64_t address;
	struct buffer contents;
	bool succeeded;
};

static void read_entry(void *context)
{
	struct process_read *read = context;

	if (!watchdog_enter_process(read->pid))
		return;
	read->succeeded =
		read_file(&read->contents, "/proc/%" PRIu32 "/%s", read->tid, read->entry);
	watchdog_leave();
}

static void read_memory(void *context)
{
	struct process_read *read = context;
	ssize_t size = (ssize_t)read->contents.size;
	struct iovec here = { .iov_base = read->contents.bytes, .iov_len = read->contents.size };
	struct iovec there = { .iov_base = (void *)read->address, .iov_len = read->contents.size };

	if (!watchdog_enter_memory(read->pid))
		return;
	read->succeeded = process_vm_readv((pid_t)read->tid, &here, 1, &there, 1, 0) == size ||
			  process_vm_readv((pid_t)read->pid, &here, 1, &there, 1, 0) == size;
	watchdog_leave();
}

static void free_read(void *context)
{
	struct process_read *read = context;

	buffer_free(&read->contents);
	free(read);
}

/* Takes over `read`. */
static bool run_read(void (*work)(void *context), struct process_read *read,
		     struct buffer *contents)
{
	buffer_free(contents);
	if (watchdog_run(work, free_read, read) == WORK_ABANDONED)
		return false;

	bool succeeded = read->succeeded;

	*contents = read->contents;
	free(read);
	return succeeded;
}

bool live_process_read_file(struct buffer *contents, uint32_t tid, const char *entry)
{
	struct process_read *read = must_zalloc(sizeof(*read));

	read->pid = read->tid = tid;
	snprintf(read->entry, sizeof(read->entry), "%s", entry);
	return run_read(read_entry, read, contents);
}

bool live_process_read_memory(uint32_t pid, uint32_t tid, uint64_t address, void *bytes,
			      size_t size)
{
	scoped_buffer struct buffer contents = { 0 };
	struct process_read *read = must_malloc(sizeof(*read));

	*read = (struct process_read){ .pid = pid, .tid = tid, .address = address };
	buffer_extend(&read->contents, size);
	if (!run_read(read_memory, read, &contents))
		return false;
	memcpy(bytes, contents.bytes, size);
	return true;
}
