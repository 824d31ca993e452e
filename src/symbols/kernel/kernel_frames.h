/* Tells by their names what kernel functions do. A name may be NULL. */
#pragma once

#include <stdbool.h>

/* The glue between a tracepoint and a BPF program or perf event. */
bool is_tracing_function(const char *name);
/* The outermost function of an interrupt or a softirq. */
bool is_interrupt_function(const char *name);
/* Part of a lock's implementation, whichever section it lies in. */
bool is_locking_function(const char *name);
