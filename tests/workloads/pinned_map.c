/*
 * pinned_map FILE: at a line of input, a thread faults on the file with mmap_lock held. At the
 * next, the main thread queues for that lock as a writer, which shuts out all readers. A third
 * thread spins all along.
 */
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "workload.h"

/* Most faults drop the lock while they wait. That of a futex operation does not. */
static void *fault(void *page)
{
	int word = 0;

	syscall(SYS_futex, &word, FUTEX_WAKE_OP_PRIVATE, 0, 0, page, 0);
	return NULL;
}

static void *spin(void *unused)
{
	for (;;)
		spin_ns(1000000);
	return unused;
}

int main(int count, char **words)
{
	CHECK(count == 2);

	void *page =
		mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE, open(words[1], O_RDONLY), 0);

	CHECK(page != MAP_FAILED);
	start_thread(spin, NULL);
	say_ready();
	getchar();
	start_thread(fault, page);
	getchar();
	CHECK(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
	sleep_us(600000000);
	return 0;
}
