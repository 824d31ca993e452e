/* What a key of the lock view says about its lock. */
#include "views/lock/locks.h"

#include <inttypes.h>
#include <string.h>

#include "collect/bpf/collector.h"
#include "entries/cause.h"
#include "symbols/callers.h"

/* perf's names, but for the last five. */
const struct kind_name lock_types[] = {
	{ .name = "semaphore", .kind = 0 },
	{ .name = "spinlock", .kind = LOCK_SPIN },
	{ .name = "rwlock:R", .kind = LOCK_SPIN | LOCK_READ },
	{ .name = "rwlock:W", .kind = LOCK_SPIN | LOCK_WRITE },
	{ .name = "rwsem:R", .kind = LOCK_READ },
	{ .name = "rwsem:W", .kind = LOCK_WRITE },
	{ .name = "rt-mutex", .kind = LOCK_RT },
	{ .name = "rwlock-rt:R", .kind = LOCK_RT | LOCK_READ },
	{ .name = "rwlock-rt:W", .kind = LOCK_RT | LOCK_WRITE },
	{ .name = "pcpu-sem:R", .kind = LOCK_PERCPU | LOCK_READ },
	{ .name = "pcpu-sem:W", .kind = LOCK_PERCPU | LOCK_WRITE },
	{ .name = "mutex", .kind = LOCK_MUTEX },
	{ .name = "mutex:spin", .kind = LOCK_MUTEX },
	{ .name = "futex", .kind = LOCK_FUTEX },
	{ .name = "parked", .kind = LOCK_PARKED },
	{ .name = "futex-wait", .kind = LOCK_FUTEX_UNKNOWN },
	{ .name = "flock", .kind = LOCK_FILE },
	{ .name = "goroutine", .kind = LOCK_GOROUTINE },
	{ 0 },
};

/*
 * In a queued lock, such as Abseil's or PostgreSQL's, each waiter sleeps on a futex of its own.
 * Nothing says which lock that is for, so each calling function stands for one.
 */
static void identify_by_caller(struct key *wait)
{
	const struct frame *caller = stack_lock_caller(stack_resolved(wait->stack));
	scoped_buffer struct buffer name = { 0 };

	buffer_puts(&name, wait->process);
	if (caller)
		frame_name(&name, caller);
	wait->address = hash_bytes(name.bytes, name.size, 0) >> 1 | 1;
	wait->own = 0;
	wait->variable = NULL;
	wait->name = NULL;
}

bool lock_has_same_caller(struct stack *one, struct stack *other)
{
	const struct frame *a = stack_lock_caller(stack_resolved(one));
	const struct frame *b = stack_lock_caller(stack_resolved(other));

	return a && b && frame_hash_function(a) == frame_hash_function(b);
}

/*
 * An owner's own time in a queued lock's queue can pass for a wait during its hold. The BPF
 * programs, which set `awaited`, lose track of it if a wait on another futex follows. And the owner
 * of an open wait may have let go, and come back for more, since it was seen.
 */
static void forget_wait_in_queue(struct key *wait, const struct reason_rule *lock)
{
	struct culprit *owner = &wait->culprit;

	if (!owner->waited || cause_of_hold(owner).rule != lock ||
	    (!owner->awaited && !lock_has_same_caller(owner->stack, wait->stack)))
		return;
	owner->stack = NULL;
	owner->awaited = 0;
	owner->waited = owner->hint = 0;
	owner->doubts |= DOUBT_NO_STACK;
}

void lock_interpret(struct key *wait)
{
	if (!is_futex_kind(wait->kind))
		return;
	/* The words beside a futex name its owner only if the lock is glibc's. */
	if ((wait->culprit.doubts & DOUBT_FROM_LOCK_FIELD) &&
	    !stack_waits_in_libc(stack_resolved(wait->stack)))
		wait->culprit = (struct culprit){ 0 };

	struct cause cause = lock_cause(wait);

	if (wait->address && cause.is_queued)
		identify_by_caller(wait);
	if (wait->address && cause_is_gil(cause)) {
		wait->address = gil_identity(wait->pid);
		wait->name = "GIL";
	}
	if (cause.is_queued)
		forget_wait_in_queue(wait, cause.rule);
	wait->kind = lock_type_of(wait);
}

bool lock_is_contended(const struct key *wait)
{
	return !is_futex_kind(wait->kind) || wait->kind == LOCK_FUTEX;
}

bool lock_is_in_chains(const struct key *wait)
{
	return lock_is_contended(wait) && wait->kind != LOCK_FILE && wait->kind != LOCK_GOROUTINE;
}

const char *lock_type_name(uint32_t kind)
{
	return kind_name(lock_types, kind);
}

const char *lock_kind_name(const struct key *wait)
{
	const struct reason_rule *rule = lock_cause(wait).rule;
	uint32_t type = wait->kind & ~(uint32_t)LOCK_RT;

	if (is_futex_kind(wait->kind) && wait->kind != LOCK_FUTEX)
		return "futex";
	if (wait->kind == LOCK_FILE)
		return "flock";
	if (wait->kind == LOCK_GOROUTINE)
		return wait->name && !strcmp(wait->name, GO_RWLOCK_NAME) ? "rwlock" : "mutex";
	if (rule && rule->lock_kind)
		return rule->lock_kind;
	if (wait->kind == LOCK_FUTEX || wait->kind == LOCK_MUTEX || wait->kind == LOCK_RT)
		return "mutex";
	if (type & (LOCK_READ | LOCK_WRITE))
		return "rwlock";
	return type == LOCK_SPIN ? "spinlock" : "semaphore";
}

uint64_t lock_address(const struct key *wait)
{
	if (wait->kind == LOCK_FILE || wait->kind == LOCK_GOROUTINE)
		return 0;
	return is_futex_kind(wait->kind) ? lock_key_of(wait).futex_address : wait->address;
}

bool lock_describe_container(const struct key *wait, struct buffer *out)
{
	static const char *const containers[LOCK_NAMES] = { [NAME_MMAP_LOCK] = "pid",
							    [NAME_I_RWSEM] = "inode",
							    [NAME_RQ_LOCK] = "cpu",
							    [NAME_SIGLOCK] = "pid" };
	uint64_t container = lock_key_of(wait).container;

	/* The identity of a futex is never such an address. */
	if (!wait->name || !is_kernel_address(wait->address))
		return false;
	for (size_t i = NAME_NONE + 1; i < LOCK_NAMES; i++) {
		/* 0 is a CPU, but no pid or inode. */
		if (!strcmp(wait->name, inner_lock_names[i]) && (container || i == NAME_RQ_LOCK)) {
			buffer_printf(out, "%s %" PRIu64, containers[i], container);
			return true;
		}
	}
	return false;
}

/* A user knows a futex by its address in the process. */
bool lock_is_selected(const struct selection *selection, const struct key *wait)
{
	if (selection_keeps(selection, wait))
		return true;
	if (!selection->addresses.count || !is_futex_kind(wait->kind))
		return false;

	struct key as_shown = *wait;

	as_shown.address = lock_address(wait);
	return selection_keeps(selection, &as_shown);
}
