/* Divides each thread's time into running, runnable and blocked, by stack. */
#include "views/wall/states.h"

#include "entries/cpu.h"
#include "entries/offcpu.h"
#include "views/list.h"

/* A thread's time on a CPU: as offcpu has counted it, and as the cpu view has it. */
struct thread_runs {
	struct key key;
	struct run_times exact;
	uint64_t sequence;
	uint64_t sampled_ns;
};

/* An entry that has yet to be weighted by latency. */
struct held_wait {
	struct key key;
	struct stats stats;
};

struct walk {
	const struct estimator *how;
	bool weighs_by_latency;
	bool scales_runs; /* the cpu view's times are not exact or not whole, and offcpu's are */
	struct map threads;

	/* Only for the weighting by latency. */
	double mean_parallelism;
	uint64_t running_ns;
	VECTOR(struct held_wait) waits;
};

/* The key of a wait keeps its enum wait_state in `own`. */
struct cause wall_cause(const struct key *key)
{
	struct key wait = *key;

	wait.kind = (uint32_t)key->own;
	if (key->kind == WALL_BLOCKED)
		return offcpu_cause(&wait);
	return (struct cause){ 0 };
}

/* Waits and samples are not to be counted together, so an entry has only its time. */
static void add(struct walk *walk, struct key key, enum wall_state state, const struct stats *from,
		uint64_t total_ns)
{
	struct stats stats = { .total_ns = total_ns,
			       .sequence = from->sequence,
			       .sampled = from->sampled,
			       .summed = true };

	if (!total_ns)
		return;
	key.kind = state;
	if (state != WALL_BLOCKED)
		key.culprit = (struct culprit){ 0 };
	if (walk->weighs_by_latency && state != WALL_RUNNING) {
		vector_push(&walk->waits, (struct held_wait){ .key = key, .stats = stats });
		return;
	}
	if (walk->weighs_by_latency)
		stats.total_ns = cpu_latency_ns(&key, total_ns, walk->mean_parallelism);
	walk->running_ns += stats.total_ns;
	walk->how->visit(walk->how->context, &key, &stats);
}

static uint64_t identity_of(const struct walk *walk, const struct key *thread)
{
	return (uint64_t)thread->pid << 32 | (walk->how->ignored_fields & BY_TID ? 0 : thread->tid);
}

static struct thread_runs *find_thread(const struct walk *walk, const struct key *key)
{
	uint64_t identity = identity_of(walk, key);

	return map_find(&walk->threads, &identity, sizeof(identity));
}

static void see_exact_run(struct walk *walk, const struct key *key, const struct stats *stats)
{
	uint64_t identity = identity_of(walk, key);
	struct thread_runs *thread =
		map_obtain(&walk->threads, &identity, sizeof(identity), sizeof(*thread), NULL);
	struct run_times run = run_times_of(stats);

	thread->key = *key;
	thread->sequence = MAX(thread->sequence, stats->sequence);
	thread->exact.on_cpu_ns += run.on_cpu_ns;
	thread->exact.stolen_ns += run.stolen_ns;
}

static void see_wait(void *context, const struct key *original, const struct stats *stats)
{
	struct walk *walk = context;
	struct key key = *original;

	if (key.kind == KIND_ON_CPU) {
		see_exact_run(walk, &key, stats);
		return;
	}

	uint64_t runnable_ns = offcpu_runnable_ns(&key, stats);

	offcpu_forget_timeout(&key);
	key.own = key.kind;
	add(walk, key, WALL_BLOCKED, stats, stats->total_ns - runnable_ns);
	add(walk, key, WALL_RUNNABLE, stats, runnable_ns);
}

static void sum_sampled_runs(struct walk *walk, const struct history *runs, struct window window)
{
	vector_for_each(tick, &runs->ticks) {
		if (!tick_lies_within(tick, window))
			continue;
		map_for_each(const struct stats, entry, &tick->entries) {
			const struct key *key = map_key(entry);
			struct thread_runs *thread = find_thread(walk, key);

			if (thread && key->kind == CPU_RUNNING)
				thread->sampled_ns += entry->total_ns;
		}
	}
}

static uint64_t part_of(uint64_t whole_ns, double share)
{
	return (uint64_t)((double)whole_ns * share + 0.5);
}

/* Time that a hypervisor stole is runnable, at the places where the thread ran. */
static void see_run(void *context, const struct key *key, const struct stats *stats)
{
	struct walk *walk = context;
	const struct thread_runs *thread = find_thread(walk, key);

	if (key->kind != CPU_RUNNING)
		return;
	if (!walk->scales_runs)
		add(walk, *key, WALL_RUNNING, stats, stats->total_ns);
	if (!thread || !thread->sampled_ns)
		return;

	const struct run_times *exact = &thread->exact;
	double share = (double)stats->total_ns / (double)thread->sampled_ns;

	if (walk->scales_runs)
		add(walk, *key, WALL_RUNNING, stats,
		    part_of(exact->on_cpu_ns - exact->stolen_ns, share));
	add(walk, *key, WALL_RUNNABLE, stats, part_of(exact->stolen_ns, share));
}

static void add_unsampled_runs(struct walk *walk)
{
	map_for_each(const struct thread_runs, thread, &walk->threads) {
		struct stats stats = { .sequence = thread->sequence };

		if (thread->sampled_ns)
			continue;
		if (walk->scales_runs)
			add(walk, thread->key, WALL_RUNNING, &stats,
			    thread->exact.on_cpu_ns - thread->exact.stolen_ns);
		add(walk, thread->key, WALL_RUNNABLE, &stats, thread->exact.stolen_ns);
	}
}

/*
 * The three states are to sum to a thread's life. Most often the cpu view has the same running
 * times as offcpu, but not if its samples are perf's, or began later.
 */
static bool must_scale(const struct history *waits, const struct history *runs,
		       struct window window)
{
	struct window sampled = history_window(runs, window.start_ns, window.end_ns);
	struct window waited = history_window(waits, window.start_ns, window.end_ns);

	return (waits->capabilities & CAN_SEE_RUNS) &&
	       ((runs->capabilities & ONLY_SAMPLES_RUNS) ||
		window_length_ns(sampled) < window_length_ns(waited));
}

/*
 * Which waits overlapped with running is not known. But while nothing runs, what the target waits
 * for is outside it, so the waits are taken to explain that time in this order.
 */
enum suspect {
	SUSPECT_OUTSIDE,      /* such as the disk, or a CPU that other programs have */
	SUSPECT_IDLE_OUTSIDE, /* such as a timer */
	SUSPECT_INSIDE,	      /* another thread of the target, or a CPU that those have */
	SUSPECTS,
};

static bool awaits_own_thread(const struct walk *walk, const struct key *wait, enum reason reason)
{
	const struct culprit *waker = &wait->culprit;

	if (waker->context == CONTEXT_TASK)
		return find_thread(walk, &(struct key){ .pid = waker->pid, .tid = waker->tid });
	return !waker->context && (reason == REASON_LOCK || reason == REASON_FUTEX ||
				   reason == REASON_PARKED || reason == REASON_CHILD);
}

static enum suspect suspect_of(const struct walk *walk, const struct key *wait)
{
	struct cause cause = wall_cause(wait);

	if (wait->kind == WALL_RUNNABLE)
		return walk->mean_parallelism < SERIAL_PARALLELISM ? SUSPECT_OUTSIDE
								   : SUSPECT_INSIDE;
	/* The disk's own threads may be in the target, and wake it. */
	if (wait->own != STATE_UNINTERRUPTIBLE && awaits_own_thread(walk, wait, cause.reason))
		return SUSPECT_INSIDE;
	return cause.is_idle ? SUSPECT_IDLE_OUTSIDE : SUSPECT_OUTSIDE;
}

/* By latency, the elapsed time is divided. While any thread runs, it is the running threads'. */
static void add_held_waits(struct walk *walk, struct window window)
{
	uint64_t left_ns =
		window_length_ns(window) - MIN(window_length_ns(window), walk->running_ns);
	uint64_t waits_ns[SUSPECTS] = { 0 }, shared_ns[SUSPECTS];

	vector_for_each(wait, &walk->waits)
		waits_ns[suspect_of(walk, &wait->key)] += wait->stats.total_ns;
	for (enum suspect suspect = 0; suspect < SUSPECTS; suspect++) {
		shared_ns[suspect] = MIN(left_ns, waits_ns[suspect]);
		left_ns -= shared_ns[suspect];
	}
	vector_for_each(wait, &walk->waits) {
		enum suspect suspect = suspect_of(walk, &wait->key);

		wait->stats.total_ns =
			part_of(shared_ns[suspect],
				(double)wait->stats.total_ns / (double)waits_ns[suspect]);
		if (wait->stats.total_ns)
			walk->how->visit(walk->how->context, &wait->key, &wait->stats);
	}
	vector_free(&walk->waits);
}

void wall_walk(const struct view_query *asked, struct window window, struct estimator how)
{
	const struct history *waits = dataset_history(asked->dataset, &offcpu_view);
	const struct history *runs = dataset_history(asked->dataset, &cpu_view);
	struct walk walk = { .how = &how,
			     .weighs_by_latency = asked->display->weighs_by_latency,
			     .scales_runs = must_scale(waits, runs, window) };
	struct estimator of_waits = { .visit = see_wait,
				      .context = &walk,
				      .ignored_fields = how.ignored_fields,
				      .histogram_limit = 1 };
	struct estimator of_runs = of_waits;

	of_runs.visit = see_run;
	if (walk.weighs_by_latency)
		walk.mean_parallelism = cpu_mean_parallelism(runs, window);
	history_estimate(waits, window, &of_waits);
	sum_sampled_runs(&walk, runs, window);
	history_estimate(runs, window, &of_runs);
	add_unsampled_runs(&walk);
	add_held_waits(&walk, window);
	map_clear(&walk.threads);
}
