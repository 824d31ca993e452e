/* Background threads. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

/* The thread gets no signals but its own faults. Returns 0 or an errno. */
int thread_start(pthread_t *thread, void *(*body)(void *), void *argument);
/* Gives up after two seconds. The thread is then stuck, and what it uses must not be freed. */
bool thread_join(pthread_t thread);
