/*
 * stuck DELAY_MS HOLD_MS: after the delay, the main thread waits for a pipe's kernel mutex, which
 * another thread holds while it splices from a silent socket.
 */
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "workload.h"

static int sockets[2], pipe_ends[2];
static long release_us;

static void *hold(void *unused)
{
	CHECK(splice(sockets[0], NULL, pipe_ends[1], NULL, 1, 0) == 1);
	return unused;
}

static void *release(void *unused)
{
	sleep_us(release_us);
	CHECK(write(sockets[1], "", 1) == 1);
	return unused;
}

int main(int count, char **words)
{
	int available;

	release_us = (argument(count, words, 1) + argument(count, words, 2)) * 1000;
	CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) && !pipe(pipe_ends));
	start_thread(hold, NULL);
	start_thread(release, NULL);
	sleep_us(argument(count, words, 1) * 1000);

	long start = now_ns();

	printf("{\"start_ns\": %ld}\n", start);
	fflush(stdout);
	CHECK(!ioctl(pipe_ends[0], FIONREAD, &available));
	printf("{\"start_ns\": %ld, \"waited_ns\": %ld}\n", start, now_ns() - start);
	return 0;
}
