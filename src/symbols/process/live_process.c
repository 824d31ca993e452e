/* Reads from a running process, under the watchdog. */
#include "symbols/process/live_process.h"

#include <inttypes.h>
#include <string.h>
#include <sys/uio.h>

#include "base/file.h"
#include "base/watchdog.h"

/* It is on the heap, since an abandoned worker may use it after the caller has returned. */
struct process_read {
	uint32_t pid, tid;
	char *path; /* in /proc; NULL for a read of memory */
	uint64_t address;
	struct buffer contents;
	bool succeeded;
};

static void read_entry(void *context)
{
	struct process_read *read = context;

	if (!watchdog_enter_process(read->pid))
		return;
	read->succeeded = read_file(&read->contents, "%s", read->path);
	watchdog_leave();
}

static void read_memory(void *context)
{
	struct process_read *read = context;
	ssize_t size = (ssize_t)read->contents.size;
	struct iovec local = { .iov_base = read->contents.bytes, .iov_len = read->contents.size };
	struct iovec remote = { .iov_base = (void *)read->address, .iov_len = read->contents.size };

	if (!watchdog_enter_memory(read->pid))
		return;
	read->succeeded = process_vm_readv((pid_t)read->tid, &local, 1, &remote, 1, 0) == size ||
			  process_vm_readv((pid_t)read->pid, &local, 1, &remote, 1, 0) == size;
	watchdog_leave();
}

static void free_read(void *context)
{
	struct process_read *read = context;

	buffer_free(&read->contents);
	free(read->path);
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
	read->contents = (struct buffer){ 0 };
	free_read(read);
	return succeeded;
}

bool live_process_read_file(struct buffer *contents, uint32_t tid, const char *entry)
{
	struct process_read *read = must_zalloc(sizeof(*read));

	read->pid = read->tid = tid;
	read->path = must_asprintf("/proc/%" PRIu32 "/%s", tid, entry);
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
