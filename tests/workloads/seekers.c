/*
 * seekers MILLISECONDS: two threads seek and read one descriptor, and so fight for f_pos_lock.
 * On a busy machine they may seldom run at the same time, so they go on until they have.
 */
#include "workload.h"

#include <stdbool.h>

/* A clash is a read by the other thread between one thread's seek and its read. */
enum {
	FEWEST_CLASHES = 1000,
	FIRST_BYTE = '^'
};

static int fd;
static volatile bool done;

static bool read_from_start(void)
{
	char bytes[16384];

	CHECK(lseek(fd, 0, SEEK_SET) >= 0 && read(fd, bytes, sizeof(bytes)) > 0);
	return bytes[0] == FIRST_BYTE;
}

static void *seek_and_read(void *unused)
{
	pin_to(1);
	while (!done)
		read_from_start();
	return unused;
}

int main(int count, char **words)
{
	FILE *file = tmpfile();

	CHECK(file && fprintf(file, "%c%65535s", FIRST_BYTE, "") > 0 && !fflush(file));
	fd = fileno(file);

	long end = now_ns() + argument(count, words, 1) * 1000000;
	pthread_t other = start_thread(seek_and_read, NULL);

	pin_to(0);
	for (long clashes = 0; clashes < FEWEST_CLASHES || now_ns() < end;)
		clashes += !read_from_start();
	done = true;
	pthread_join(other, NULL);
	printf("{\"pid\": %d}\n", getpid());
	return 0;
}
