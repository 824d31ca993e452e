/* Turns the records of wakers and owners into culprits. */
#include "collect/bpf/culprits.h"

#include "base/units.h"
#include "bpf/lock_owner.h"
#include "collect/bpf/collector.h"
#include "collect/bpf/kwork_counters.h"
#include "entries/offcpu.h"

#define STACK_LIMIT 16384
#define STACK_LIFE_NS (5 * NS_PER_SECOND)

struct recent_stack {
	struct stack *stack;
	uint64_t swept_ns; /* when a sweep first saw it */
};

static void forget(struct recent_stacks *recent, struct recent_stack *entry)
{
	stack_release(entry->stack);
	map_remove(&recent->stacks, entry);
}

void recent_stacks_add(struct recent_stacks *recent, uint32_t tid, uint64_t id, struct stack *stack)
{
	uint64_t key[] = { tid, id };

	if (!stack)
		return;
	if (recent->stacks.count == STACK_LIMIT)
		forget(recent, map_first(&recent->stacks));

	struct recent_stack *entry =
		map_obtain(&recent->stacks, key, sizeof(key), sizeof(*entry), NULL);

	stack_hold(stack);
	stack_release(entry->stack);
	entry->stack = stack;
}

void recent_stacks_sweep(struct recent_stacks *recent, uint64_t now)
{
	map_for_each(struct recent_stack, entry, &recent->stacks) {
		if (!entry->swept_ns)
			entry->swept_ns = now;
		if (now - entry->swept_ns > STACK_LIFE_NS)
			forget(recent, entry);
	}
}

void recent_stacks_clear(struct recent_stacks *recent)
{
	map_for_each(struct recent_stack, entry, &recent->stacks)
		forget(recent, entry);
	map_clear(&recent->stacks);
}

static struct stack *find_stack(struct recent_stacks *recent, const struct culprit_record *record,
				uint64_t sent_by_ns)
{
	uint64_t key[] = { record->tid, record->stack_id };

	/* Drain the sender's ring, unless an earlier drain would already have brought the stack. */
	if (sent_by_ns > recent->drained_ns && recent->sender &&
	    !map_find(&recent->stacks, key, sizeof(key))) {
		recent->drained_ns = now_ns();
		collector_drain_all(recent->sender);
	}

	const struct recent_stack *entry = map_find(&recent->stacks, key, sizeof(key));

	return entry ? entry->stack : NULL;
}

struct culprit culprit_of_record(struct recent_stacks *recent, const struct culprit_record *record,
				 uint64_t sent_by_ns)
{
	struct culprit culprit = { .pid = record->pid,
				   .tid = record->tid,
				   .context = record->context };
	scoped_buffer struct buffer name = { 0 };

	if (record->context == CONTEXT_UNKNOWN)
		return (struct culprit){ 0 };
	if (record->context == CONTEXT_VECTOR) {
		culprit.context = CONTEXT_IRQ;
		buffer_puts(&name, kwork_vector_name(record->number));
	} else if (record->context == CONTEXT_SOFTIRQ) {
		kwork_softirq_name(record->number, &name);
	} else {
		culprit.doubts = record->doubts;
		buffer_printf(&name, "%.*s", CULPRIT_NAME_SIZE, record->name);
	}
	copy_name(culprit.name, buffer_text(&name), sizeof(culprit.name));
	culprit.stack = record->stack_id ? find_stack(recent, record, sent_by_ns) : NULL;
	if (culprit.stack) {
		culprit.waited = record->waited;
		culprit.hint = record->hint;
		culprit.awaited = record->awaited;
	} else if (record->waited) {
		culprit.doubts |= DOUBT_NO_STACK;
	}
	return culprit;
}

void culprits_find_blocked_owners(struct history *locks, const struct history *waits)
{
	struct map blocked = { 0 }; /* from an owner's tid to its open wait */

	map_for_each(const struct open_wait, open_wait, &locks->open_waits) {
		if (!open_wait->end_ns && open_wait->key.culprit.tid)
			map_obtain(&blocked, &open_wait->key.culprit.tid, sizeof(uint32_t),
				   sizeof(void *), NULL);
	}
	if (!blocked.count)
		return;
	map_for_each(const struct open_wait, open_wait, &waits->open_waits) {
		const struct open_wait **wait =
			map_find(&blocked, &open_wait->key.tid, sizeof(uint32_t));

		if (wait && !open_wait->end_ns && open_wait->key.stack)
			*wait = open_wait;
	}
	map_for_each(struct open_wait, open_wait, &locks->open_waits) {
		struct culprit *owner = &open_wait->key.culprit;
		const struct open_wait **wait = map_find(&blocked, &owner->tid, sizeof(owner->tid));

		if (open_wait->end_ns || !wait)
			continue;
		stack_release(owner->stack);
		owner->stack = NULL;
		owner->waited = 0;
		owner->hint = 0;
		if (*wait) {
			owner->stack = stack_hold((*wait)->key.stack);
			owner->waited = (uint8_t)(1 + (*wait)->key.kind);
			owner->hint = (uint8_t)(*wait)->key.hint;
		}
	}
	map_clear(&blocked);
}

static uint64_t overlap_ns(const struct open_wait *a, const struct open_wait *b)
{
	return length_ns(
		overlap((struct interval){ a->start_ns, a->end_ns },
			(struct interval){ b->start_ns, b->end_ns ? b->end_ns : UINT64_MAX }));
}

static bool needs_explaining(const struct open_wait *wait, uint64_t since_ns)
{
	return wait->end_ns >= since_ns && wait->key.culprit.tid && !wait->key.culprit.waited &&
	       !wait->cycle;
}

typedef VECTOR(const struct open_wait *) own_waits;

void culprits_explain_ended_holds(struct history *locks, const struct history *waits,
				  uint64_t since_ns)
{
	struct map by_owner = { 0 }; /* from a tid to its own_waits */

	map_for_each(const struct open_wait, wait, &locks->open_waits) {
		if (needs_explaining(wait, since_ns))
			map_obtain(&by_owner, &wait->key.culprit.tid, sizeof(uint32_t),
				   sizeof(own_waits), NULL);
	}
	if (!by_owner.count)
		return;
	map_for_each(const struct open_wait, wait, &waits->open_waits) {
		own_waits *own = map_find(&by_owner, &wait->key.tid, sizeof(uint32_t));

		/* A wait for a lock may be the one by which it got this lock. */
		if (own && wait->key.stack &&
		    (!wait->end_ns || wait->end_ns + NS_PER_SECOND >= since_ns) &&
		    offcpu_cause(&wait->key).reason != REASON_LOCK && wait->key.hint != HINT_FUTEX)
			vector_push(own, wait);
	}
	map_for_each(struct open_wait, wait, &locks->open_waits) {
		struct culprit *owner = &wait->key.culprit;

		if (!needs_explaining(wait, since_ns))
			continue;

		const own_waits *owners_waits =
			map_find(&by_owner, &owner->tid, sizeof(owner->tid));

		vector_for_each(own, owners_waits) {
			if (overlap_ns(wait, *own) <= (wait->end_ns - wait->start_ns) / 2)
				continue;
			stack_release(owner->stack);
			owner->stack = stack_hold((*own)->key.stack);
			owner->waited = (uint8_t)(1 + (*own)->key.kind);
			owner->hint = (uint8_t)(*own)->key.hint;
			owner->doubts &= (uint8_t)~DOUBT_NO_STACK;
		}
	}
	map_for_each(own_waits, own, &by_owner)
		vector_free(own);
	map_clear(&by_owner);
}
