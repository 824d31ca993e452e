/* The fields of a thread's /proc/PID/task/TID/stat. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

/* Numbered as in proc(5). */
enum proc_stat_field {
	STAT_STATE = 3,
	STAT_PARENT = 4,
	STAT_FLAGS = 9,
	STAT_START_TIME = 22, /* in clock ticks since boot */
	STAT_START_STACK = 28,
	STAT_CPU = 39,
};

/* Returns false if the thread is gone. */
bool proc_stat_load(struct buffer *text, uint32_t pid, uint32_t tid);
/* Where the field begins, or an empty string. */
const char *proc_stat_text(const struct buffer *text, enum proc_stat_field field);
uint64_t proc_stat_number(const struct buffer *text, enum proc_stat_field field);
/* Loads one number, or gives 0 if the thread is gone. */
uint64_t proc_stat_read(uint32_t tid, enum proc_stat_field field);
