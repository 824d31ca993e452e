/* family: starts four threads and four children, each of which sleeps for 200 ms. */
#include <sys/wait.h>

#include "workload.h"

FRAME static void *member(void *unused)
{
	sleep_us(200000);
	printf("{\"pid\": %d, \"tid\": %d}\n", getpid(), gettid());
	return unused;
}

int main(void)
{
	pthread_t threads[4];

	setlinebuf(stdout);
	for (int i = 0; i < 4; i++) {
		if (!fork()) {
			member(NULL);
			return 0;
		}
	}
	for (int i = 0; i < 4; i++)
		threads[i] = start_thread(member, NULL);
	for (int i = 0; i < 4; i++) {
		pthread_join(threads[i], NULL);
		wait(NULL);
	}
	return 0;
}
