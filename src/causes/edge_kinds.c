/* A wait's object says more than its stack, and so is asked first. */
#include "causes/edge_kinds.h"

#include "entries/cause.h"
#include "entries/offcpu.h"

bool waits_in_kernel_function(const struct stack *stack, const char *name)
{
	for (uint32_t i = 0; stack && i < stack->count && stack->frames[i]->kernel; i++) {
		if (stack->frames[i]->symbol && starts_with(stack->frames[i]->symbol, name))
			return true;
	}
	return false;
}

bool waits_for_thaw(const struct key *wait)
{
	static const char *const writers[] = {
		"vfs_write",	 "mnt_want_write",  "sb_start_",	   "__sb_start_",
		"vfs_fallocate", "do_ftruncate",    "vfs_copy_file_range", "do_splice",
		"do_writev",	 "do_page_mkwrite", "aio_write",	   "io_write"
	};
	const struct stack *stack = stack_resolved(wait->stack);

	if (!waits_in_kernel_function(stack, "percpu_rwsem_wait") &&
	    !waits_in_kernel_function(stack, "__percpu_down_read"))
		return false;
	/* A write to a cgroup's file may wait for a lock of the same type. */
	if (waits_in_kernel_function(stack, "kernfs_") || waits_in_kernel_function(stack, "proc_"))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(writers); i++) {
		if (waits_in_kernel_function(stack, writers[i]))
			return true;
	}
	return false;
}

/* EDGE_KINDS if the object does not tell. */
static enum edge_kind kind_of_object(const struct wait_object *object, bool is_io)
{
	if (!object)
		return EDGE_KINDS;
	if (wait_object_is_lock(object))
		return EDGE_FILE_LOCK;
	if (object->type == OBJECT_FILE && (object->flags & (OBJECT_ON_FUSE | OBJECT_ON_NETWORK)))
		return EDGE_FILE_SYSTEM;
	if (object->type == OBJECT_FILE && (object->flags & OBJECT_IS_FROZEN) && !is_io)
		return EDGE_FILE_SYSTEM;
	if (object->type != OBJECT_PIPE && !wait_object_is_socket(object))
		return EDGE_KINDS;
	if (object->use == USE_REQUEST)
		return EDGE_CLIENT;
	if (object->use == USE_SUBSCRIPTION)
		return EDGE_INPUT;
	if (object->use == USE_READ)
		return object->flags & OBJECT_IN_EVENT_LOOP ? EDGE_IDLE : EDGE_INPUT;
	return object->use == USE_OTHER ? EDGE_KINDS : EDGE_PEER;
}

static bool is_in_lock_view(const struct graph *graph, const struct key *wait, struct cause cause)
{
	if (wait->hint == HINT_KERNEL_LOCK)
		return graph->lock_view_has_kernel_locks;
	return hint_is_futex(wait->hint) &&
	       (wait->hint != HINT_PARKED || graph->lock_view_has_parked) &&
	       graph->lock_view_has_futexes && cause.reason == REASON_LOCK;
}

static enum edge_kind kind_of_reason(const struct key *wait, struct cause cause)
{
	const struct stack *stack = stack_resolved(wait->stack);

	switch (cause.reason) {
	case REASON_LOCK:
		return EDGE_LOCK;
	case REASON_DISK:
	case REASON_PAGE_FAULT:
		return waits_in_kernel_function(stack, "balance_dirty_pages") ? EDGE_WRITEBACK
									      : EDGE_DISK;
	case REASON_MEMORY:
		return EDGE_RECLAIM;
	case REASON_TIMER:
		return cause.is_idle ? EDGE_SLEEP : EDGE_PAUSE;
	case REASON_PARKED:
		return cause.is_idle ? EDGE_PARKED : EDGE_COLLEAGUE;
	case REASON_PAUSE:
		return EDGE_SAFEPOINT;
	case REASON_CHILD:
		return EDGE_CHILD;
	default:
		break;
	}
	if (cause.is_idle)
		return EDGE_IDLE;
	if (waits_in_kernel_function(stack, "request_wait_answer") ||
	    waits_in_kernel_function(stack, "rpc_wait_bit_killable"))
		return EDGE_FILE_SYSTEM;
	if (cause.reason == REASON_TERMINAL || (cause.rule && cause.rule->description))
		return EDGE_PEER;
	return wait->kind == STATE_UNINTERRUPTIBLE && stack ? EDGE_KERNEL : EDGE_UNEXPLAINED;
}

enum edge_kind edge_kind_of_wait(const struct graph *graph, const struct key *wait)
{
	struct cause cause = offcpu_cause(wait);
	enum edge_kind kind = kind_of_object(wait->object, wait->hint == HINT_IO);

	if (wait->kind == STATE_STOPPED)
		return EDGE_STOPPED;
	if ((kind == EDGE_FILE_SYSTEM && !cause.is_idle) || kind == EDGE_FILE_LOCK)
		return kind;
	if (wait->kind == STATE_UNINTERRUPTIBLE && waits_for_thaw(wait))
		return EDGE_FILE_SYSTEM;
	if (is_in_lock_view(graph, wait, cause))
		return EDGE_KNOWN_LOCK;
	/* A rule may know that a poll is a wait for a lock, whatever is in its set. */
	if (kind == EDGE_KINDS || kind == EDGE_FILE_SYSTEM || offcpu_is_hindered(wait) ||
	    (cause.rule && cause.rule->description) ||
	    (kind == EDGE_INPUT && cause.is_idle && cause.reason != REASON_POLL))
		return kind_of_reason(wait, cause);
	return kind;
}

enum edge_kind edge_kind_of_activity(enum activity activity, const struct wait_object *object)
{
	enum edge_kind kind = kind_of_object(object, activity == ACTIVITY_DISK);

	if (kind != EDGE_KINDS)
		return kind;
	switch (activity) {
	case ACTIVITY_READY:
		return EDGE_CPU;
	case ACTIVITY_STOPPED:
	case ACTIVITY_FROZEN:
		return EDGE_STOPPED;
	case ACTIVITY_DISK:
		return EDGE_DISK;
	case ACTIVITY_UNINTERRUPTIBLE:
		return object && object->type == OBJECT_FILE ? EDGE_DISK : EDGE_KERNEL;
	case ACTIVITY_SLEEP:
		return EDGE_SLEEP;
	case ACTIVITY_FUTEX:
		return EDGE_PARKED;
	case ACTIVITY_CHILD:
		return EDGE_CHILD;
	default:
		return EDGE_IDLE;
	}
}

/* The workers of Node's pools await their tasks in Atomics.wait(), from within a callback. */
static bool is_idle_worker(const struct key *wait)
{
	return wait->tid != wait->pid &&
	       stack_resolved(wait->stack)->language == LANGUAGE_JAVASCRIPT;
}

/* A loop that lacks a CPU or the GIL, or is stopped, is held up as any thread would be. */
bool wait_blocks_loop(enum edge_kind kind, const struct key *wait)
{
	const struct stack *stack = stack_resolved(wait->stack);

	if (!stack || !stack->is_in_callback || (kind == EDGE_PARKED && is_idle_worker(wait)))
		return false;
	return kind != EDGE_CPU && kind != EDGE_STEAL && kind != EDGE_RECLAIM &&
	       kind != EDGE_STOPPED && !cause_is_gil(offcpu_cause(wait));
}
