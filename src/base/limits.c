/* The limits that ulimit sets. */
#include "base/limits.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/heap.h"
#include "base/vector.h"

/* More than a failed step has freed on its way out: a thread's stack, or the kernel's BTF twice. */
#define LITTLE_MEMORY ((size_t)48 << 20)

static bool is_limited(int resource)
{
	struct rlimit limit;

	return !getrlimit(resource, &limit) && limit.rlim_cur != RLIM_INFINITY;
}

/* glibc reserves 64 MiB of address space for the arena of each further thread. */
void limits_adapt_heap(void)
{
	if (is_limited(RLIMIT_AS))
		heap_share_arena();
}

bool limits_allow_descriptors(size_t count)
{
	VECTOR(int) copies = { 0 };

	for (int fd; copies.count < count && (fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)) >= 0;)
		vector_push(&copies, fd);

	bool is_allowed = copies.count == count || errno != EMFILE;

	vector_for_each(fd, &copies)
		close_fd(fd);
	vector_free(&copies);
	return is_allowed;
}

bool limits_leave_little_memory(void)
{
	if (!is_limited(RLIMIT_AS) && !is_limited(RLIMIT_DATA))
		return false;

	int code = errno;
	void *trial = mmap(NULL, LITTLE_MEMORY, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (trial != MAP_FAILED)
		munmap(trial, LITTLE_MEMORY);
	errno = code;
	return trial == MAP_FAILED;
}

bool limits_check_descriptors(struct error *error)
{
	if (!limits_allow_descriptors(RESERVED_DESCRIPTORS))
		return fail(error, "cannot start: %s. %s", strerror(EMFILE), limit_remedy(EMFILE));
	return true;
}

const char *limit_remedy(int code)
{
	if (code == EMFILE)
		return "Raise the limit on open files (ulimit -n)";
	if (code == ENFILE)
		return "Raise the machine's limit on open files (the sysctl fs.file-max)";
	if (code == EFBIG && is_limited(RLIMIT_FSIZE))
		return "Raise the limit on the size of files (ulimit -f)";
	if (code == ENOMEM && is_limited(RLIMIT_AS))
		return "Raise the limit on virtual memory (ulimit -v)";
	if (code == ENOMEM && is_limited(RLIMIT_DATA))
		return "Raise the limit on the data segment (ulimit -d)";
	return NULL;
}

/* pthread_create() gives EAGAIN both for too many tasks and for a stack that it cannot map. */
const char *limit_remedy_for_task(void)
{
	if (limits_leave_little_memory())
		return limit_remedy(ENOMEM);
	return "Raise the limit on processes (ulimit -u), or the cgroup's pids.max";
}
