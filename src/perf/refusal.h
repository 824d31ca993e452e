/* Why the kernel refuses to be traced. */
#pragma once

#include <stdbool.h>

#define LOCKED_MEMORY_REMEDY                                                                       \
	"Raise the limit on locked memory (ulimit -l), or run with CAP_IPC_LOCK"
#define LOCKDOWN_REMEDY                                                                            \
	"The kernel is locked down for confidentiality: boot with lockdown=integrity"

/* Whether it runs with lockdown=confidentiality. It leaves errno alone. */
bool kernel_is_confidential(void);
/* What to do about a perf event that was denied. It leaves errno alone. */
const char *perf_denial_remedy(void);
