/* reuser PID PROGRAM...: runs each program for 30 ms under the same pid. */
#include <linux/sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "workload.h"

int main(int count, char **words)
{
	pid_t pid = (pid_t)argument(count, words, 1);
	struct clone_args wanted = { .exit_signal = SIGCHLD,
				     .set_tid = (uintptr_t)&pid,
				     .set_tid_size = 1 };

	for (int i = 2; i < count; i++) {
		long child = syscall(SYS_clone3, &wanted, sizeof(wanted));

		if (!child)
			CHECK(!execl(words[i], words[i], "30", NULL));
		CHECK(child == pid && waitpid(pid, NULL, 0) == pid);
	}
	return 0;
}
