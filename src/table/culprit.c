/* Names culprits, and weighs them. */
#include "table/culprit.h"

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
 * The state is known of every hold, but the stack only of some, and a release gets one far more
 * often than a wait does. So the heavier state is chosen first, and then a stack within it.
 */
struct candidate {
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

	holds->total_ns += total_ns;
	*weight_ns += total_ns;
	if (rank == best_rank ? *weight_ns >= holds->best_ns : rank > best_rank) {
		holds->best_ns = *weight_ns;
		holds->best = key.culprit;
	}
}

static const struct culprit *best_of(const struct candidate *candidate)
{
	const struct holds *heavier = &candidate->on_cpu, *lighter = &candidate->off_cpu;

	if (lighter->total_ns > heavier->total_ns || !heavier->best.context) {
		heavier = &candidate->off_cpu;
		lighter = &candidate->on_cpu;
	}
	return heavier->best.stack || !lighter->best.stack ? &heavier->best : &lighter->best;
}

void culprit_poll_end(struct culprit_poll *poll,
		      void (*visit)(void *group, const struct culprit *culprit, uint64_t total_ns),
		      struct pacer *pacer)
{
	map_for_each(const struct candidate, candidate, &poll->by_identity) {
		if (!pacer_step(pacer))
			break;
		visit(((const struct poll_key *)map_key(candidate))->group, best_of(candidate),
		      candidate->on_cpu.total_ns + candidate->off_cpu.total_ns);
	}
	map_clear_paced(&poll->by_identity, pacer);
	map_clear_paced(&poll->by_stack, pacer);
}
