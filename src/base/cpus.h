/* Sets of CPUs, written as the kernel writes them: "0,2-5". */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

#define CPU_LIMIT 8192

struct cpu_list {
	uint64_t bits[CPU_LIMIT / 64];
	uint32_t count;
};

/* Adds the CPUs in the text to the list. Returns false if it is malformed or names none. */
bool cpu_list_parse(struct cpu_list *list, const char *text);
void cpu_list_format(const struct cpu_list *list, struct buffer *out);
/* Reads one of the kernel's lists: "online" or "possible". */
bool cpu_list_read(struct cpu_list *list, const char *name);
/* One more than the highest CPU in the list. */
uint32_t cpu_list_end(const struct cpu_list *list);

/* Differs each time that the CPU has come online, however short its absence. 0 if unknown. */
uint64_t cpu_generation(uint32_t cpu);

static inline bool cpu_list_has(const struct cpu_list *list, uint32_t cpu)
{
	return cpu < CPU_LIMIT && (list->bits[cpu / 64] >> (cpu % 64) & 1);
}

bool cpu_lists_equal(const struct cpu_list *a, const struct cpu_list *b);
