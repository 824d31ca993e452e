/*
 * Usage: ring idle|disk FILE. A server that waits in io_uring, with a read of an empty pipe always
 * pending. Both read FILE past the page cache: "idle" once at its start, "disk" all the time.
 */
#include <fcntl.h>
#include <liburing.h>
#include <string.h>

#include "../workload.h"

#define RUN_NS 1200000000L
#define READ_SIZE (4 << 20)

static struct io_uring ring;

static FRAME void read_disk(int file, void *buffer)
{
	struct io_uring_cqe *completion;

	io_uring_prep_read(io_uring_get_sqe(&ring), file, buffer, READ_SIZE, 0);
	CHECK(io_uring_submit_and_wait(&ring, 1) == 1);
	CHECK(!io_uring_wait_cqe(&ring, &completion) && completion->res == READ_SIZE);
	io_uring_cqe_seen(&ring, completion);
}

static FRAME void await_request(long ns)
{
	struct __kernel_timespec limit = { ns / 1000000000, ns % 1000000000 };
	struct io_uring_cqe *completion;

	CHECK(io_uring_wait_cqe_timeout(&ring, &completion, &limit) == -ETIME);
}

int main(int count, char **words)
{
	void *buffer = aligned_alloc(4096, READ_SIZE);
	int requests[2];
	char request;

	CHECK(count == 3 && buffer && !pipe(requests) && !io_uring_queue_init(8, &ring, 0));

	int file = open(words[2], O_RDONLY | O_DIRECT);

	CHECK(file >= 0);
	io_uring_prep_read(io_uring_get_sqe(&ring), requests[0], &request, 1, 0);
	CHECK(io_uring_submit(&ring) == 1);
	read_disk(file, buffer);

	struct schedstat before = schedstat_of(getpid());
	long start_ns = now_ns();

	while (now_ns() < start_ns + RUN_NS) {
		if (!strcmp(words[1], "disk"))
			read_disk(file, buffer);
		else
			await_request(RUN_NS / 3);
	}

	long elapsed_ns = now_ns() - start_ns;
	struct schedstat after = schedstat_of(getpid());

	printf("{\"pid\": %d, \"asleep_ns\": %ld}\n", getpid(),
	       elapsed_ns - (after.running_ns - before.running_ns) -
		       (after.queued_ns - before.queued_ns));
	free(buffer);
	return 0;
}
