/* Remembers each Python thread, and where it last had the GIL. */
#include "collect/runtimes/gil.h"

#include "base/units.h"

#define THREAD_LIMIT 16384
#define THREAD_LIFE_NS (30 * NS_PER_SECOND)
#define HOLD_LIFE_NS (3 * NS_PER_SECOND)

struct python_thread {
	struct culprit as_holder; /* with a reference to its stack */
	uint64_t seen_ns, held_ns;
};

static void forget_hold(struct culprit *holder)
{
	stack_release(holder->stack);
	holder->stack = NULL;
	holder->waited = holder->hint = 0;
}

static void forget(struct gil_holders *holders, struct python_thread *thread)
{
	forget_hold(&thread->as_holder);
	map_remove(&holders->by_state, thread);
}

void gil_holders_see(struct gil_holders *holders, const struct runtime_sample *sample,
		     const struct wait *wait, bool is_blocked)
{
	uint64_t key[] = { wait->key.pid, sample->python.state };

	if (sample->kind != LAYOUT_OF_PYTHON || !sample->python.state)
		return;
	if (holders->by_state.count == THREAD_LIMIT)
		forget(holders, map_first(&holders->by_state));

	struct python_thread *thread =
		map_obtain(&holders->by_state, key, sizeof(key), sizeof(*thread), NULL);
	struct culprit *holder = &thread->as_holder;

	if (sample->python.holds_gil || holder->tid != wait->key.tid)
		forget_hold(holder);
	thread->seen_ns = wait->end_ns;
	holder->context = CONTEXT_TASK;
	holder->pid = wait->key.pid;
	holder->tid = wait->key.tid;
	/* The record of a waker has no name. */
	if (wait->key.comm[0])
		copy_name(holder->name, wait->key.comm, COMM_SIZE);
	if (!sample->python.holds_gil)
		return;
	thread->held_ns = wait->end_ns;
	holder->stack = stack_hold(wait->key.stack);
	holder->waited = is_blocked ? (uint8_t)(1 + wait->key.kind) : 0;
	holder->hint = is_blocked ? (uint8_t)wait->key.hint : 0;
}

bool gil_is_awaited(const struct runtime_sample *sample, uint64_t futex_address,
		    enum site_kind site)
{
	return sample->kind == LAYOUT_OF_PYTHON && sample->python.gil &&
	       (futex_address - sample->python.gil < GIL_BYTES || site == SITE_GIL);
}

struct culprit gil_holders_find(const struct gil_holders *holders,
				const struct runtime_sample *sample, const struct wait *wait)
{
	uint64_t key[] = { wait->key.pid, sample->python.holder };
	const struct python_thread *thread = map_find(&holders->by_state, key, sizeof(key));

	/* One that has been made to drop it waits until another has taken it. */
	if (thread && thread->as_holder.tid != wait->key.tid && thread->as_holder.name[0])
		return thread->as_holder;
	return (struct culprit){ 0 };
}

void gil_holders_sweep(struct gil_holders *holders, uint64_t now_ns)
{
	map_for_each(struct python_thread, thread, &holders->by_state) {
		if (thread->seen_ns + THREAD_LIFE_NS < now_ns)
			forget(holders, thread);
		else if (thread->held_ns + HOLD_LIFE_NS < now_ns)
			forget_hold(&thread->as_holder);
	}
}

void gil_holders_clear(struct gil_holders *holders)
{
	map_for_each(struct python_thread, thread, &holders->by_state)
		forget(holders, thread);
	map_clear(&holders->by_state);
}
