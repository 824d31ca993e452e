/* Sums a tick by process. It needs no stacks, which have yet to be named. */
#include "collect/surroundings/troubles.h"

#include <string.h>

#include "entries/offcpu.h"

#define NOTABLE_DIVISOR 40 /* of the tick */
/* A thread may be running in reclaim, so much running is worth a look at its limits too. */
#define RUNNING_DIVISOR 16

static struct trouble *add(struct troubles *troubles, const struct party *thread,
			   struct hardship time)
{
	struct trouble *trouble = map_obtain(&troubles->this_tick, &thread->pid,
					     sizeof(thread->pid), sizeof(*trouble), NULL);

	trouble->process.pid = thread->pid;
	memcpy(trouble->process.process, thread->process, COMM_SIZE);
	trouble->time.running_ns += time.running_ns;
	trouble->time.runnable_ns += time.runnable_ns;
	trouble->time.uninterruptible_ns += time.uninterruptible_ns;
	if (time.runnable_ns >= trouble->queued_ns) {
		trouble->queued_tid = thread->tid;
		trouble->queued_ns = time.runnable_ns;
	}
	return trouble;
}

void troubles_add(struct troubles *troubles, const struct party *thread, struct hardship time)
{
	add(troubles, thread, time);
}

static void add_entry(struct troubles *troubles, const struct key *key, const struct stats *stats)
{
	struct party thread = key_party(key);
	struct hardship time = { 0 };

	if (key->kind == KIND_ON_CPU)
		time.running_ns = stats->total_ns;
	else
		time.runnable_ns = offcpu_runnable_ns(key, stats);
	if (key->kind == STATE_UNINTERRUPTIBLE || key->hint == HINT_IO_URING_DISK ||
	    (key->kind == STATE_SLEEPING && key->object && key->object->type == OBJECT_FILE &&
	     !wait_object_is_lock(key->object)))
		time.uninterruptible_ns = stats->total_ns - time.runnable_ns;
	if (key->pid)
		add(troubles, &thread, time)->is_target = true;
}

static uint64_t weight_ns(const struct trouble *trouble)
{
	return trouble->time.runnable_ns + trouble->time.uninterruptible_ns +
	       trouble->time.running_ns / RUNNING_DIVISOR;
}

static int compare_troubles(const void *left, const void *right)
{
	return COMPARE(weight_ns(right), weight_ns(left));
}

void troubles_end_tick(struct troubles *troubles, const struct aggregator *aggregator,
		       trouble_list *worst)
{
	struct window window = tick_window(&aggregator->tick);
	uint64_t least_ns = window_length_ns(window) / NOTABLE_DIVISOR;

	map_for_each(const struct stats, entry, &aggregator->tick.entries)
		add_entry(troubles, map_key(entry), entry);
	map_for_each(const struct open_wait, wait, &aggregator->history.open_waits) {
		uint64_t start_ns = MAX(wait->start_ns, window.start_ns);
		uint64_t end_ns = wait->end_ns ? MIN(wait->end_ns, window.end_ns) : window.end_ns;

		if (start_ns < end_ns)
			add_entry(troubles, &wait->key,
				  &(struct stats){ .total_ns = end_ns - start_ns,
						   .runnable_ns = runnable_part(
							   start_ns, wait->woken_ns, end_ns) });
	}
	map_for_each(struct trouble, trouble, &troubles->this_tick) {
		trouble->lacks_cpu = trouble->time.runnable_ns >= least_ns;
		trouble->awaits_disk = trouble->time.uninterruptible_ns >= least_ns;
		if (weight_ns(trouble) >= least_ns)
			vector_push(worst, *trouble);
	}
	vector_sort(worst, compare_troubles);
	worst->count = MIN(worst->count, TROUBLE_LIMIT);
	map_clear(&troubles->last_tick);
	troubles->last_tick = troubles->this_tick;
	troubles->this_tick = (struct map){ 0 };
}

bool troubles_know_target(const struct troubles *troubles, uint32_t pid)
{
	const struct trouble *trouble = map_find(&troubles->last_tick, &pid, sizeof(pid));

	return trouble && trouble->is_target;
}

void troubles_clear(struct troubles *troubles)
{
	map_clear(&troubles->this_tick);
	map_clear(&troubles->last_tick);
}
