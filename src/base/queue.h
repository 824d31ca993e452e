/* A first-in, first-out queue between threads. Items embed their link as their first member. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

struct queue_link {
	struct queue_link *next;
};

/* A chain of items that one thread owns. All zeroes is empty. */
struct batch {
	struct queue_link *first, *last;
};

struct queue {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct batch items;
	bool closed;
};

void batch_append(struct batch *batch, struct queue_link *item);
/* The oldest item, or NULL. */
void *batch_pop(struct batch *batch);

void queue_init(struct queue *queue);
/* Moves all of the batch to the queue, with one wake-up. */
void queue_put(struct queue *queue, struct batch *batch);
/* Takes everything, without waiting. */
struct batch queue_take(struct queue *queue);
/* Waits for items and takes them all. The result is empty only once the queue is closed. */
struct batch queue_wait(struct queue *queue);
/* The same until a time, unless that is 0. Returns false once the queue is closed and empty. */
bool queue_wait_until(struct queue *queue, uint64_t deadline_ns, struct batch *items);
void queue_close(struct queue *queue);
