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
	bool has_exact_runs;
	struct map threads;

	/* Only for the weighting by latency. */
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
		stats.total_ns = cpu_latency_ns(&key, total_ns);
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

/* Time that a hypervisor stole is runnable, at the places where the thread ran. */
static void add_run(struct walk *walk, const struct key *key, const struct stats *stats,
		    const struct run_times *exact, double share)
{
	add(walk, *key, WALL_RUNNING, stats,
	    (uint64_t)((double)(exact->on_cpu_ns - exact->stolen_ns) * share + 0.5));
	add(walk, *key, WALL_RUNNABLE, stats, (uint64_t)((double)exact->stolen_ns * share + 0.5));
}

/*
 * Live, the two views have the same time for a thread. They differ if the samples are perf's, or
 * began later, and then offcpu's is right: the three states are to sum to the thread's life.
 */
static void see_run(void *context, const struct key *key, const struct stats *stats)
{
	struct walk *walk = context;
	const struct thread_runs *thread = find_thread(walk, key);

	if (key->kind != CPU_RUNNING)
		return;
	if (!walk->has_exact_runs)
		add(walk, *key, WALL_RUNNING, stats, stats->total_ns);
	else if (thread && thread->sampled_ns)
		add_run(walk, key, stats, &thread->exact,
			(double)stats->total_ns / (double)thread->sampled_ns);
}

/* Gives the held waits of one sort as much of the time as they had. Returns what is left. */
static uint64_t share_among_waits(const struct walk *walk, bool of_idle, uint64_t left_ns)
{
	uint64_t waits_ns = 0;

	vector_for_each(wait, &walk->waits) {
		if (wall_cause(&wait->key).is_idle == of_idle)
			waits_ns += wait->stats.total_ns;
	}

	uint64_t shared_ns = MIN(left_ns, waits_ns);

	vector_for_each(wait, &walk->waits) {
		struct stats stats = wait->stats;

		if (wall_cause(&wait->key).is_idle != of_idle)
			continue;
		stats.total_ns =
			(uint64_t)((double)stats.total_ns * (double)shared_ns / (double)waits_ns);
		if (stats.total_ns)
			walk->how->visit(walk->how->context, &wait->key, &stats);
	}
	return left_ns - shared_ns;
}

/*
 * By latency, the elapsed time is divided. While any thread runs, it is the running threads'. The
 * rest goes to the waits, and to idle ones only if the others are too short to explain it.
 */
static void add_held_waits(struct walk *walk, struct window window)
{
	uint64_t left_ns =
		window_length_ns(window) - MIN(window_length_ns(window), walk->running_ns);

	share_among_waits(walk, true, share_among_waits(walk, false, left_ns));
	vector_free(&walk->waits);
}

void wall_walk(const struct view_query *asked, struct window window, struct estimator how)
{
	const struct history *waits = dataset_history(asked->dataset, &offcpu_view);
	const struct history *runs = dataset_history(asked->dataset, &cpu_view);
	struct walk walk = { .how = &how,
			     .weighs_by_latency = asked->display->weighs_by_latency,
			     .has_exact_runs = waits->capabilities & CAN_SEE_RUNS };
	struct estimator of_waits = { .visit = see_wait,
				      .context = &walk,
				      .ignored_fields = how.ignored_fields,
				      .histogram_limit = 1 };
	struct estimator of_runs = of_waits;

	of_runs.visit = see_run;
	history_estimate(waits, window, &of_waits);
	sum_sampled_runs(&walk, runs, window);
	history_estimate(runs, window, &of_runs);
	map_for_each(const struct thread_runs, thread, &walk.threads) {
		if (walk.has_exact_runs && !thread->sampled_ns)
			add_run(&walk, &thread->key,
				&(struct stats){ .sequence = thread->sequence }, &thread->exact, 1);
	}
	map_clear(&walk.threads);
	add_held_waits(&walk, window);
}
