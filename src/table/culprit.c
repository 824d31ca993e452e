/* Names culprits, and sums the waiting that each one caused. */
#include "table/culprit.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

struct poll_key {
	void *group;
	struct culprit culprit;
};

/*
 * A culprit's holds of one sort, on or off the CPU: the waiting that they caused, and the best
 * stack.
 */
struct holds {
	uint64_t total_ns, best_ns;
	struct culprit best;
};

/*
 * Each release tells whether its hold was spent on the CPU, but only some have a stack to tell
 * where, and waits get theirs less often. So the heavier state is chosen first, and then a stack.
 */
struct candidate {
	uint64_t total_ns;
	struct holds on_cpu, off_cpu;
};

struct culprit culprit_identity(const struct culprit *culprit)
{
	struct culprit identity = { .pid = culprit->pid,
				    .tid = culprit->tid,
				    .context = culprit->context };

	if (!culprit->tid)
		memcpy(identity.name, culprit->name, sizeof(identity.name));
	return identity;
}

const char *culprit_context_name(const struct culprit *culprit)
{
	switch (culprit->context) {
	case CONTEXT_TASK:
		return "task";
	case CONTEXT_IRQ:
		return "irq";
	case CONTEXT_SOFTIRQ:
		return "softirq";
	default:
		return NULL;
	}
}

bool culprit_describe(const struct culprit *culprit, struct buffer *out)
{
	const char *context = culprit_context_name(culprit), *gap = culprit->name[0] ? " " : "";

	if (culprit->tid)
		buffer_printf(out, "%s%s(tid %" PRIu32 ")", culprit->name, gap, culprit->tid);
	else if (culprit->doubts & DOUBT_INFERRED)
		buffer_puts(out, culprit->name);
	else if (context)
		buffer_printf(out, "%s%s%s", context, gap, culprit->name);
	return context;
}

/* No stack is worst, and then one that is not where the owner was blocked. */
static int stack_quality(const struct culprit *culprit)
{
	if (!culprit->stack)
		return 0;
	return culprit->doubts & DOUBT_NO_STACK ? 1 : 2;
}

void culprit_poll_add(struct culprit_poll *poll, void *group, const struct culprit *culprit,
		      uint64_t total_ns)
{
	struct poll_key key = { .group = group, .culprit = culprit_identity(culprit) };

	if (!culprit->context)
		return;

	struct candidate *candidate =
		map_obtain(&poll->by_identity, &key, sizeof(key), sizeof(*candidate), NULL);

	key.culprit = *culprit;
	key.culprit.stack = stack_resolved(culprit->stack);
	key.culprit.doubts &= DOUBT_NO_STACK | DOUBT_LAST_READER | DOUBT_EXITED | DOUBT_INFERRED;

	uint64_t *weight_ns =
		map_obtain(&poll->by_stack, &key, sizeof(key), sizeof(*weight_ns), NULL);
	bool was_off_cpu = culprit->waited || (culprit->doubts & DOUBT_NO_STACK);
	struct holds *holds = was_off_cpu ? &candidate->off_cpu : &candidate->on_cpu;
	int quality = stack_quality(&key.culprit), best_quality = stack_quality(&holds->best);

	candidate->total_ns += total_ns;
	/* A lock's word names its holder, and does not tell what that was doing. */
	if (was_off_cpu || !(culprit->doubts & DOUBT_FROM_LOCK_FIELD))
		holds->total_ns += total_ns;
	*weight_ns += total_ns;
	if (quality > best_quality || (quality == best_quality && *weight_ns >= holds->best_ns)) {
		holds->best_ns = *weight_ns;
		holds->best = key.culprit;
	}
}

/* Threads of one process whose names differ only in their digits are taken for a thread pool. */
static struct poll_key key_of_thread_pool(const struct candidate *candidate)
{
	const struct culprit *member = &candidate->off_cpu.best;
	struct poll_key key = { .group = ((const struct poll_key *)map_key(candidate))->group,
				.culprit.pid = member->pid };

	for (size_t from = 0, to = 0; from < sizeof(member->name) && member->name[from]; from++) {
		if (!isdigit((unsigned char)member->name[from]))
			key.culprit.name[to++] = member->name[from];
	}
	return key;
}

/*
 * For each thread pool, finds the member that caused most waiting by blocking with the lock held.
 */
static void gather_thread_pools(const struct culprit_poll *poll, struct map *pools)
{
	map_for_each(const struct candidate, candidate, &poll->by_identity) {
		if (!candidate->off_cpu.best.waited)
			continue;

		struct poll_key key = key_of_thread_pool(candidate);
		struct holds *heaviest =
			map_obtain(pools, &key, sizeof(key), sizeof(*heaviest), NULL);

		if (candidate->off_cpu.best_ns >= heaviest->best_ns)
			*heaviest = candidate->off_cpu;
	}
}

/*
 * Where many threads take turns, the heaviest may have no stack of where it blocked. It then gets
 * that of another member of its thread pool.
 */
static struct culprit best_of(const struct candidate *candidate, const struct map *pools)
{
	struct culprit best = candidate->off_cpu.best;

	if (candidate->on_cpu.best.context &&
	    candidate->on_cpu.total_ns >= candidate->off_cpu.total_ns)
		return candidate->on_cpu.best;
	if (best.waited)
		return best;

	struct poll_key key = key_of_thread_pool(candidate);
	const struct holds *donor = map_find(pools, &key, sizeof(key));

	if (donor) {
		best.stack = donor->best.stack;
		best.waited = donor->best.waited;
		best.hint = donor->best.hint;
		best.doubts &= (uint8_t)~DOUBT_NO_STACK;
	}
	return best;
}

void culprit_poll_end(struct culprit_poll *poll,
		      void (*visit)(void *group, const struct culprit *culprit, uint64_t total_ns))
{
	struct map pools = { 0 };

	gather_thread_pools(poll, &pools);
	map_for_each(const struct candidate, candidate, &poll->by_identity) {
		struct culprit best = best_of(candidate, &pools);

		visit(((const struct poll_key *)map_key(candidate))->group, &best,
		      candidate->total_ns);
	}
	map_clear_large(&pools);
	map_clear_large(&poll->by_identity);
	map_clear_large(&poll->by_stack);
}
