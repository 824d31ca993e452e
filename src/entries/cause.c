/* Why a thread was off the CPU. */
#include "entries/cause.h"

#include <string.h>

/* The first rule that applies, or NULL. */
static const struct reason_rule *rule_of(const struct stack *stack, const struct stack *waker,
					 uint32_t hint)
{
	const struct reason_rule *rule = stack ? stack->rules.any_wait : NULL;
	/* perf's files have no hints. */
	bool is_futex = hint_is_futex(hint) || (rule && rule->reason == REASON_FUTEX);

	if (stack && is_futex)
		rule = earlier_rule(rule, stack->rules.futex_wait);
	if (rule && rule->reason == REASON_PARKED && stack->rules.parked_wait)
		return stack->rules.parked_wait;
	if (waker && (is_futex || hint == HINT_IO_URING))
		rule = earlier_rule(rule, waker->rules.wake_up);
	return rule;
}

static struct cause cause_by_rule(const struct reason_rule *rule)
{
	return (struct cause){ .reason = rule->reason,
			       .rule = rule,
			       .is_idle = rule->is_idle,
			       .is_queued = rule->is_queued };
}

/* Frames are better evidence than a hint, which may rest on other waits at the same site. */
static struct cause cause_by_futex(const struct reason_rule *rule, uint32_t hint)
{
	if (rule && rule->reason != REASON_FUTEX)
		return cause_by_rule(rule);
	if (hint == HINT_PARKED)
		return (struct cause){ .reason = REASON_PARKED, .is_idle = true };
	return (struct cause){ .reason = hint == HINT_FUTEX_LOCK ? REASON_LOCK : REASON_FUTEX };
}

static struct cause cause_of(const struct stack *stack, const struct stack *waker, uint32_t state,
			     uint32_t hint)
{
	if (state == STATE_PREEMPTED)
		return (struct cause){ .reason = REASON_PREEMPTED };
	if (state == STATE_STOPPED)
		return (struct cause){ .reason = REASON_STOPPED };
	if (hint == HINT_PI_FUTEX || hint == HINT_KERNEL_LOCK)
		return (struct cause){ .reason = REASON_LOCK };

	/* Once it has ended, the waker shows what completed. */
	if (hint == HINT_IO_URING_DISK)
		hint = waker && waker->count ? HINT_IO_URING : HINT_IO;

	const struct reason_rule *rule = rule_of(stack, waker, hint);

	if (hint_is_futex(hint))
		return cause_by_futex(rule, hint);
	if (hint == HINT_IO && (!rule || rule->reason > REASON_NETWORK))
		return (struct cause){ .reason = REASON_DISK };
	if (!rule && hint == HINT_IO_URING)
		return (struct cause){ .reason = REASON_POLL, .is_idle = true };
	if (!rule && hint == HINT_RESUMED_SLEEP && stack)
		return (struct cause){ .reason = REASON_TIMER, .is_idle = true };
	if (!rule)
		return (struct cause){ .reason = stack && stack->count ? REASON_OTHER
								       : REASON_UNKNOWN };
	if (state != STATE_UNINTERRUPTIBLE)
		return cause_by_rule(rule);
	if (rule->reason == REASON_WORKER)
		return (struct cause){ .reason = REASON_OTHER };
	return (struct cause){ .reason = rule->reason, .rule = rule };
}

/* An owner's stack is that of the wake-up, unless it is of a wait of the owner's own. */
static const struct stack *waker_stack(const struct key *wait)
{
	return wait->culprit.waited ? NULL : stack_resolved(wait->culprit.stack);
}

/* A stack cannot tell a server that awaits a request from a client that awaits a reply. */
static struct cause refine_by_object(struct cause cause, const struct wait_object *object)
{
	bool is_transfer = cause.reason == REASON_POLL || cause.reason == REASON_NETWORK;

	if (wait_object_is_lock(object) && cause.reason != REASON_LOCK)
		return (struct cause){ .reason = REASON_LOCK };
	if (object->use == USE_CONNECT_RETRY && cause.reason != REASON_LOCK)
		return (struct cause){ .reason = REASON_NETWORK };
	if (!is_transfer)
		return cause;
	if (object->use == USE_REQUEST)
		cause.is_idle = true;
	if (wait_object_is_socket(object) &&
	    (object->use == USE_REPLY || object->use == USE_CONNECT || object->use == USE_WRITE))
		return (struct cause){ .reason = REASON_NETWORK };
	if (object->type == OBJECT_PIPE && object->use == USE_WRITE)
		return (struct cause){ .reason = REASON_PIPE };
	return cause;
}

struct cause cause_of_wait(const struct key *wait, uint32_t state, uint32_t hint)
{
	struct cause cause = cause_of(stack_resolved(wait->stack), waker_stack(wait), state, hint);

	return wait->object ? refine_by_object(cause, wait->object) : cause;
}

struct cause cause_of_hold(const struct culprit *owner)
{
	return cause_of(stack_resolved(owner->stack), NULL, owner->waited - 1U, owner->hint);
}

bool cause_is_gil(struct cause cause)
{
	return cause.rule && cause.rule->lock_kind && !strcmp(cause.rule->lock_kind, "gil");
}
