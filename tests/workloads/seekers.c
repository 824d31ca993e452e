/* seekers MILLISECONDS: two threads seek and read one descriptor, and so fight for f_pos_lock. */
#include "workload.h"

static int fd;
static long end;

static void *seek_and_read(void *cpu)
{
	char bytes[16384];

	pin_to((int)(intptr_t)cpu);
	while (now_ns() < end)
		CHECK(lseek(fd, 0, SEEK_SET) >= 0 && read(fd, bytes, sizeof(bytes)) >= 0);
	return NULL;
}

int main(int count, char **words)
{
	FILE *file = tmpfile();

	CHECK(file && fprintf(file, "%65536s", "") > 0 && !fflush(file));
	fd = fileno(file);
	end = now_ns() + argument(count, words, 1) * 1000000;

	pthread_t other = start_thread(seek_and_read, (void *)1);

	seek_and_read(NULL);
	pthread_join(other, NULL);
	printf("{\"pid\": %d}\n", getpid());
	return 0;
}
