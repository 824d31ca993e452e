/* The fields of /proc/PID/stat that tell one process, or one program in it, from the next. */
#pragma once

#include <stdint.h>

enum proc_stat_field {
	STAT_START_TIME = 22, /* in clock ticks since boot */
	STAT_START_STACK = 28,
};

/* 0 if the thread is gone. */
uint64_t proc_stat_read(uint32_t tid, enum proc_stat_field field);
