/* Background threads. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

/* The thread gets no signals but its own faults. Returns 0 or an errno. */
int thread_start(pthread_t *thread, void *(*body)(void *), void *argument);
/* Gives up after two seconds. The thread is then stuck, and what it uses must not be freed. */
bool thread_join(pthread_t thread);
/* The deadlines of pthread_cond_timedwait() on it are by now_ns(), which no one can set. */
void monotonic_cond_init(pthread_cond_t *cond);
/*
 * Gives the calling thread about nine times its share of a busy CPU, if it may have that and the
 * user has not chosen its priority. The threads and processes that it starts do not inherit it.
 */
void thread_raise_priority(void);
/*
 * Asks for short time slices, so that the calling thread runs as soon as it wakes. Kernels before
 * 6.12 ignore that, and mostly let it anyway.
 */
void thread_shorten_slices(void);
/* Whether the calling thread has asked for that. */
bool thread_wants_priority(void);
