/*
 * The first process of a guest that has no shell and no library. It mounts /proc and /sys, has
 * pxtop profile /sleeper, copies the report to the console, and powers off.
 */
#include <stdio.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

static int run_pxtop(void)
{
	int status = -1;
	pid_t pid = fork();

	if (!pid) {
		execl("/pxtop", "pxtop", "--format", "json", "-o", "/report", "--", "/sleeper", "3",
		      "200000", NULL);
		perror("/pxtop");
		_exit(1);
	}
	/* Empty lines say that the guest is alive. */
	while (!waitpid(pid, &status, WNOHANG)) {
		usleep(200000);
		putchar('\n');
	}
	return status;
}

int main(void)
{
	if (mount("proc", "/proc", "proc", 0, NULL) || mount("sysfs", "/sys", "sysfs", 0, NULL))
		perror("mount");

	int status = run_pxtop();
	FILE *report = fopen("/report", "r");

	for (int byte; report && (byte = getc(report)) != EOF;)
		putchar(byte);
	printf("wait status %d\n", status);
	tcdrain(STDOUT_FILENO);
	return reboot(RB_POWER_OFF);
}
