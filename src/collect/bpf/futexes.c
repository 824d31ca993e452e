/* Passes the waits for futexes to the lock view. */
#include "collect/bpf/futexes.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/units.h"
#include "bpf/lock_pairing.h"
#include "collect/bpf/wait_records.h"
#include "entries/facts.h"
#include "entries/lock.h"
#include "table/retries.h"

/* A wait that is shorter may have seen an owner that let go just before it ended. */
#define ORPHANED_NS (100 * NS_PER_MS)

void futexes_add_task(struct futexes *futexes, const struct task_identity *task)
{
	uint32_t key[] = { task->namespace, task->namespace_tid };

	if (!futexes->ctx->locks)
		return;

	struct culprit *known = map_obtain(&futexes->tasks, key, sizeof(key), sizeof(*known), NULL);

	*known = (struct culprit){ .context = CONTEXT_TASK, .pid = task->pid, .tid = task->tid };
	copy_name(known->name, task->comm, COMM_SIZE);
}

static const struct culprit *find_holder(const struct map *tasks, uint32_t namespace, uint32_t tid,
					 uint32_t waiter_pid, uint64_t identity)
{
	uint32_t key[] = { namespace, tid };
	const struct culprit *holder = tid ? map_find(tasks, key, sizeof(key)) : NULL;

	/* A child that was forked under a lock has a copy, which still names the parent. */
	return holder && (holder->pid == waiter_pid || (identity & FUTEX_IS_SHARED)) ? holder
										     : NULL;
}

uint32_t futexes_known_holder(const struct futexes *futexes, const struct task_identity *waiter,
			      const struct futex_wait *futex)
{
	const struct culprit *holder = find_holder(&futexes->tasks, waiter->namespace,
						   futex->holder, waiter->pid, futex->identity);

	if (!holder)
		holder = find_holder(&futexes->earlier_tasks, waiter->namespace, futex->holder,
				     waiter->pid, futex->identity);
	return holder ? holder->tid : 0;
}

/*
 * The lock type for the lock view. Only locks are told apart here, as in recordings. A query has
 * the stack too, and then gives the others LOCK_PARKED or LOCK_FUTEX_UNKNOWN: see entries/lock.h.
 */
static uint32_t kind_of_hint(uint32_t hint)
{
	return hint_is_futex_lock(hint) ? LOCK_FUTEX : LOCK_PARKED;
}

/*
 * Makes the key that of a futex. The resolver names the variable at its address later, and the key
 * gets a reference to that name.
 */
static void describe_lock(struct context *ctx, struct key *key, uint64_t identity, uint64_t address,
			  uint64_t time_ns)
{
	key->address = identity;
	lock_key_set(key, (struct lock_key){ .futex_address = address });
	key->variable = resolver_add_stack(
		ctx->resolver,
		&(struct raw_stack){
			.data_address = address,
			.user = { .pid = key->pid, .tid = key->tid, .time_ns = time_ns } });
}

void futexes_add_wait(struct futexes *futexes, enum record_kind kind, const struct wait *wait,
		      const struct task_identity *task, const struct futex_wait *futex)
{
	struct futex_event event = { .kind = kind,
				     .wait = *wait,
				     .namespace = task->namespace,
				     .waiter_tid = task->namespace_tid,
				     .holder = futex->holder };

	/* The freezer of cgroup v1 stops a task inside its futex call. */
	if (!futexes->ctx->locks || !futex->identity || wait->key.kind == STATE_STOPPED)
		return;
	key_hold(&wait->key);
	event.wait.key.kind = kind_of_hint(wait->key.hint);
	event.wait.sites = site_bits(futex->site) | ANY_SITE;
	describe_lock(futexes->ctx, &event.wait.key, futex->identity, futex->address, wait->end_ns);
	vector_push(&futexes->events, event);
}

void futexes_add_estimate(struct futexes *futexes, const struct key *key,
			  const struct counted_waits *waits, const struct task_identity *task,
			  const struct futex_wait *futex)
{
	size_t queued = futexes->events.count;

	if (!futexes->ctx->locks || (!waits->count && !waits->total_ns))
		return;
	futexes_add_wait(futexes, RECORD_WAIT,
			 &(struct wait){ .key = *key, .end_ns = futexes->ctx->locks->tick.end_ns },
			 task, futex);
	if (futexes->events.count == queued)
		return;

	struct futex_event *event = &futexes->events.items[queued];

	event->estimate = *waits;
	event->estimate.sites = event->wait.sites;
}

void futexes_add_hold(struct futexes *futexes, uint64_t identity, uint64_t hold_ns)
{
	if (futexes->ctx->locks && identity && hold_ns)
		facts_add(
			&futexes->ctx->locks->tick.facts,
			&(struct fact){ .kind = FACT_HOLDS, .limit = identity },
			(struct fact_sums){ .values = { [HOLD_COUNT] = 1, [HOLD_NS] = hold_ns } });
}

void futexes_add_counter(struct futexes *futexes, const struct futex_counter *counter)
{
	struct context *ctx = futexes->ctx;

	if (!ctx->locks || !counter->waits.count)
		return;

	struct key key = key_of_slot(ctx, &counter->slot, &counter->task);

	key.hint = hint_of_class(CLASS_FUTEX + tag_kind(counter->slot.tag));
	key.kind = kind_of_hint(key.hint);
	if (!key.overflow)
		describe_lock(ctx, &key, counter->slot.address, counter->address,
			      ctx->locks->tick.end_ns);
	aggregator_add_counted(
		ctx->locks, &key,
		&(struct counted_waits){ .count = counter->waits.count,
					 .total_ns = counter->waits.total_ns,
					 .min_ns = counter->min_ns,
					 .max_ns = counter->waits.max_ns,
					 .sites = key.overflow ? 0 : counter->sites });
	key_release(&key);
}

static void forget_events(struct futexes *futexes)
{
	vector_for_each(event, &futexes->events)
		key_release(&event->wait.key);
	vector_free(&futexes->events);
}

static bool holder_has_exited(const struct futexes *futexes, const struct futex_event *event)
{
	const struct wait *wait = &event->wait;
	uint32_t key[] = { event->namespace, event->holder };

	if (event->kind != RECORD_OPEN || !event->holder ||
	    wait->end_ns - wait->start_ns < ORPHANED_NS ||
	    map_find(&futexes->tasks, key, sizeof(key)))
		return false;

	/* In another pid namespace, only the waiter's own process is sure to be among the tasks. */
	if (event->waiter_tid != wait->key.tid)
		return !(wait->key.address & FUTEX_IS_SHARED) && !futexes->ctx->target.tids.count;

	scoped_free char *path = must_asprintf("/proc/%" PRIu32, event->holder);

	return access(path, F_OK) && errno == ENOENT;
}

/* A thread's latest waits for one futex, each of which timed out and was retried at once. */
struct attempts {
	uint64_t address, start_ns, end_ns;
};

static bool continues(const struct attempts *attempts, const struct wait *wait)
{
	return attempts && attempts->address == wait->key.address &&
	       wait->start_ns - attempts->end_ns <= RETRY_GAP_NS;
}

static void find_attempts(const struct futexes *futexes, struct map *by_tid)
{
	vector_for_each(event, &futexes->events) {
		const struct wait *wait = &event->wait;

		if (event->kind != RECORD_WAIT || !wait->timed_out)
			continue;

		struct attempts *attempts = map_obtain(
			by_tid, &wait->key.tid, sizeof(wait->key.tid), sizeof(*attempts), NULL);

		if (!continues(attempts, wait))
			*attempts = (struct attempts){ .address = wait->key.address,
						       .start_ns = wait->start_ns };
		attempts->end_ns = wait->end_ns;
	}
}

/* What a runtime said during one attempt holds for the next, since the lock was not taken. */
static uint32_t owner_by_runtime(const struct futexes *futexes, const struct map *attempts_by_tid,
				 const struct futex_event *event)
{
	if (event->kind != RECORD_OPEN || event->holder)
		return 0;

	struct wait whole = event->wait;
	const struct attempts *earlier =
		map_find(attempts_by_tid, &whole.key.tid, sizeof(whole.key.tid));

	if (continues(earlier, &whole))
		whole.start_ns = earlier->start_ns;
	return runtime_reports_owner(&futexes->ctx->runtime_reports, event->waiter_tid, &whole);
}

void futexes_find_holders(struct futexes *futexes, uint32_t holders[HOLDER_SLOTS])
{
	struct map attempts = { 0 };

	find_attempts(futexes, &attempts);
	vector_for_each(event, &futexes->events) {
		struct wait *wait = &event->wait;
		const struct runtime_reports *reports = &futexes->ctx->runtime_reports;
		uint32_t by_runtime = owner_by_runtime(futexes, &attempts, event);
		const struct culprit *holder = find_holder(&futexes->tasks, event->namespace,
							   by_runtime ? by_runtime : event->holder,
							   wait->key.pid, wait->key.address);

		if (holder && !wait->key.culprit.context) {
			wait->key.culprit = *holder;
			runtime_reports_name_culprit(reports, &wait->key.culprit);
			/* In a priority-inheriting futex, the kernel itself maintains the tid. */
			if (wait->key.hint != HINT_PI_FUTEX && !by_runtime)
				wait->key.culprit.doubts = DOUBT_FROM_LOCK_FIELD;
		}
		if (!holder && holder_has_exited(futexes, event))
			wait->key.culprit =
				(struct culprit){ .context = CONTEXT_TASK,
						  .pid = wait->key.pid,
						  .tid = event->holder,
						  .name = "a thread",
						  .doubts = DOUBT_FROM_LOCK_FIELD | DOUBT_EXITED };
		if (holder && event->kind == RECORD_OPEN)
			holders[holder->tid % HOLDER_SLOTS] = holder->tid;
	}
	map_clear(&attempts);
}

void futexes_end_tick(struct futexes *futexes, uint64_t threshold_ns)
{
	vector_for_each(event, &futexes->events) {
		struct wait *wait = &event->wait;

		wait->direct = wait->end_ns - wait->start_ns >= threshold_ns;
		if (event->estimate.count || event->estimate.total_ns)
			aggregator_add_estimate(futexes->ctx->locks, &wait->key, &event->estimate);
		else
			feed_wait(futexes->ctx->locks, event->kind, wait);
	}
	forget_events(futexes);
	map_clear(&futexes->earlier_tasks);
	futexes->earlier_tasks = futexes->tasks;
	futexes->tasks = (struct map){ 0 };
}

void futexes_clear(struct futexes *futexes)
{
	forget_events(futexes);
	map_clear(&futexes->tasks);
	map_clear(&futexes->earlier_tasks);
}
