/* Names culprits, and weighs them. */
#include "table/culprit.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

struct poll_key {
	void *group;
	struct culprit culprit;
};

/* The waits that a culprit caused in one state, and the stack that best stands for them. */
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
	else if (context)
		buffer_printf(out, "%s%s%s", context, gap, culprit->name);
	return context;
}

/* Of how much its stack tells. */
static int rank_of(const struct culprit *culprit)
{
	if (!culprit->stack)
		return 0;
	return culprit->doubts & DOUBT_OF_PLACE ? 1 : 2;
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
	key.culprit.doubts &= DOUBT_OF_PLACE | DOUBT_LAST_READER;

	uint64_t *weight_ns =
		map_obtain(&poll->by_stack, &key, sizeof(key), sizeof(*weight_ns), NULL);
	bool was_off_cpu = culprit->waited || (culprit->doubts & DOUBT_OF_PLACE);
	struct holds *holds = was_off_cpu ? &candidate->off_cpu : &candidate->on_cpu;
	int rank = rank_of(&key.culprit), best_rank = rank_of(&holds->best);

	candidate->total_ns += total_ns;
	/* A lock's word names its holder, and does not tell what that was doing. */
	if (was_off_cpu || !(culprit->doubts & DOUBT_FROM_WORD))
		holds->total_ns += total_ns;
	*weight_ns += total_ns;
	if (rank == best_rank ? *weight_ns >= holds->best_ns : rank > best_rank) {
		holds->best_ns = *weight_ns;
		holds->best = key.culprit;
	}
}

/* Threads of one process whose names differ only in their digits are taken for a pool. */
static struct poll_key key_of_pool(const struct candidate *candidate)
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

/* Maps each pool to the holds of the member whose wait in the lock caused the most waiting. */
static void gather_pools(const struct culprit_poll *poll, struct map *pools)
{
	map_for_each(const struct candidate, candidate, &poll->by_identity) {
		if (!candidate->off_cpu.best.waited)
			continue;

		struct poll_key key = key_of_pool(candidate);
		struct holds *heaviest =
			map_obtain(pools, &key, sizeof(key), sizeof(*heaviest), NULL);

		if (candidate->off_cpu.best_ns >= heaviest->best_ns)
			*heaviest = candidate->off_cpu;
	}
}

/* Where many threads take turns, the heaviest may have no stack of its wait, and borrows one. */
static struct culprit best_of(const struct candidate *candidate, const struct map *pools)
{
	struct culprit best = candidate->off_cpu.best;

	if (candidate->on_cpu.best.context &&
	    candidate->on_cpu.total_ns >= candidate->off_cpu.total_ns)
		return candidate->on_cpu.best;
	if (best.waited)
		return best;

	struct poll_key key = key_of_pool(candidate);
	const struct holds *lender = map_find(pools, &key, sizeof(key));

	if (lender) {
		best.stack = lender->best.stack;
		best.waited = lender->best.waited;
		best.hint = lender->best.hint;
		best.doubts &= (uint8_t)~DOUBT_OF_PLACE;
	}
	return best;
}

void culprit_poll_end(struct culprit_poll *poll,
		      void (*visit)(void *group, const struct culprit *culprit, uint64_t total_ns))
{
	struct map pools = { 0 };

	gather_pools(poll, &pools);
	map_for_each(const struct candidate, candidate, &poll->by_identity) {

		struct culprit best = best_of(candidate, &pools);

		visit(((const struct poll_key *)map_key(candidate))->group, &best,
		      candidate->total_ns);
	}
	map_clear_large(&pools);
	map_clear_large(&poll->by_identity);
	map_clear_large(&poll->by_stack);
}
