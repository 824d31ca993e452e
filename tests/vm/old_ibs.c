/*
 * Preloaded, it makes an event that samples data sources behave as IBS does before Linux 6.2: the
 * kernel refuses it for a task or a cgroup.
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <sys/syscall.h>

#define MOST_ARGUMENTS 6

long syscall(long number, ...);

long syscall(long number, ...)
{
	long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
	long words[MOST_ARGUMENTS];
	va_list arguments;

	va_start(arguments, number);
	for (int i = 0; i < MOST_ARGUMENTS; i++)
		words[i] = va_arg(arguments, long);
	va_end(arguments);

	const struct perf_event_attr *attributes = (const void *)words[0];

	if (number == SYS_perf_event_open && (attributes->sample_type & PERF_SAMPLE_DATA_SRC) &&
	    (int)words[1] != -1) {
		errno = EINVAL;
		return -1;
	}
	return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
