/* A first-in, first-out queue between threads. */
#include "base/queue.h"

#include "base/thread.h"
#include "base/units.h"

static void move_all(struct batch *to, struct batch *from)
{
	if (to->last)
		to->last->next = from->first;
	else
		to->first = from->first;
	to->last = from->last;
	*from = (struct batch){ 0 };
}

void batch_append(struct batch *batch, struct queue_link *item)
{
	item->next = NULL;
	move_all(batch, &(struct batch){ .first = item, .last = item });
}

void *batch_pop(struct batch *batch)
{
	struct queue_link *item = batch->first;

	if (item)
		batch->first = item->next;
	if (!batch->first)
		batch->last = NULL;
	return item;
}

void queue_init(struct queue *queue)
{
	*queue = (struct queue){ .lock = PTHREAD_MUTEX_INITIALIZER };
	monotonic_cond_init(&queue->changed);
}

void queue_put(struct queue *queue, struct batch *batch)
{
	if (!batch->first)
		return;
	pthread_mutex_lock(&queue->lock);
	move_all(&queue->items, batch);
	pthread_mutex_unlock(&queue->lock);
	pthread_cond_signal(&queue->changed);
}

bool queue_wait_until(struct queue *queue, uint64_t deadline_ns, struct batch *items)
{
	struct timespec deadline = ns_timespec(deadline_ns);
	bool is_late = false;

	pthread_mutex_lock(&queue->lock);
	while (!queue->items.first && !queue->closed && !is_late) {
		if (deadline_ns)
			is_late = pthread_cond_timedwait(&queue->changed, &queue->lock, &deadline);
		else
			pthread_cond_wait(&queue->changed, &queue->lock);
	}

	bool is_open = !queue->closed;

	*items = queue->items;
	queue->items = (struct batch){ 0 };
	pthread_mutex_unlock(&queue->lock);
	return is_open || items->first;
}

struct batch queue_take(struct queue *queue)
{
	pthread_mutex_lock(&queue->lock);

	struct batch items = queue->items;

	queue->items = (struct batch){ 0 };
	pthread_mutex_unlock(&queue->lock);
	return items;
}

struct batch queue_wait(struct queue *queue)
{
	struct batch items;

	queue_wait_until(queue, 0, &items);
	return items;
}

void queue_close(struct queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	queue->closed = true;
	pthread_mutex_unlock(&queue->lock);
	pthread_cond_broadcast(&queue->changed);
}
