/*
 * Usage: accounts MILLISECONDS PID
 * Gives two of the kernel's counts for each thread of a process, over that long: the scheduler's,
 * which leaves out stolen time where it can, and perf's task clock, which never does. Also gives
 * how long each was on a run queue.
 */
#include <dirent.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>

#include "workload.h"

#define THREAD_LIMIT 16

struct account {
	long tid;
	struct schedstat at_start;
	int task_clock;
};

static struct account open_account(long tid)
{
	struct perf_event_attr event = { .type = PERF_TYPE_SOFTWARE,
					 .size = sizeof(event),
					 .config = PERF_COUNT_SW_TASK_CLOCK };
	int task_clock = (int)syscall(SYS_perf_event_open, &event, tid, -1, -1, 0);

	CHECK(task_clock >= 0);
	return (struct account){ tid, schedstat_of(tid), task_clock };
}

int main(int count, char **words)
{
	struct account accounts[THREAD_LIMIT];
	int threads = 0;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%ld/task", argument(count, words, 2));

	DIR *tasks = opendir(path);

	CHECK(tasks);
	for (const struct dirent *task; threads < THREAD_LIMIT && (task = readdir(tasks));) {
		if (task->d_name[0] != '.')
			accounts[threads++] = open_account(strtol(task->d_name, NULL, 10));
	}
	closedir(tasks);
	sleep_us(argument(count, words, 1) * 1000);
	printf("{");
	for (int i = 0; i < threads; i++) {
		long tid = accounts[i].tid, on_cpu_ns;
		struct schedstat start = accounts[i].at_start, end = schedstat_of(tid);

		CHECK(read(accounts[i].task_clock, &on_cpu_ns, sizeof(on_cpu_ns)) > 0);
		printf("%s\"%ld\": {\"scheduled_ns\": %ld, \"on_cpu_ns\": %ld, \"queued_ns\": %ld}",
		       i ? ", " : "", tid, end.running_ns - start.running_ns, on_cpu_ns,
		       end.queued_ns - start.queued_ns);
	}
	puts("}");
	return 0;
}
