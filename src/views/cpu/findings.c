/*
 * The findings of the cpu view. A thread is *busy* if it ran for most of its life in the window.
 * All of a program's threads are, if they *relay*: one or another of them runs nearly all the time.
 * The busy threads of one program make a finding, unless that program's waits have made a large
 * one already.
 */
#include "views/cpu/findings.h"

#include <inttypes.h>
#include <string.h>

#include "base/units.h"
#include "entries/cpu.h"
#include "report/function_poll.h"
#include "report/survey.h"
#include "views/list.h"

#define BUSY_PERCENT 75
#define RELAY_PERCENT 90
/* They must have run for a quarter of the window, and waited a quarter of that at most. */
#define BUSY_DIVISOR 4

struct thread_time {
	uint64_t running_ns, life_ns;
	struct program *program;
};

/* Its key is the name of the process. */
struct program {
	uint64_t running_ns;
	double elapsed_ns;		/* in which any of its threads ran, at the least */
	uint64_t busy_ns, busy_life_ns; /* of its busy threads together */
	bool has_busy_thread, relays;
	struct function_poll poll;
};

struct search {
	struct survey survey;
	struct map threads, programs;
	bool is_estimated; /* the times, and not only their functions */
};

static struct program *program_of(struct search *search, const struct key *key)
{
	return map_obtain(&search->programs, key->process, sizeof(key->process),
			  sizeof(struct program), NULL);
}

static struct thread_time *find_thread(const struct search *search, const struct key *key)
{
	return map_find(&search->threads, &key->tid, sizeof(key->tid));
}

static bool is_enough(const struct search *search, uint64_t running_ns)
{
	return running_ns >= window_length_ns(search->survey.asked->window) / BUSY_DIVISOR;
}

/* Returns whether any program has run for long enough. On a quiet machine, that ends the search. */
static bool sum_running(struct search *search, const struct history *runs)
{
	bool has_candidate = false;

	vector_for_each(tick, &runs->ticks) {
		if (!tick_lies_within(tick, search->survey.asked->window))
			continue;
		map_for_each(const struct stats, entry, &tick->entries) {
			const struct key *key = map_key(entry);

			if (key->overflow || key->kind != CPU_RUNNING)
				continue;

			struct program *program = program_of(search, key);
			struct thread_time *thread =
				map_obtain(&search->threads, &key->tid, sizeof(key->tid),
					   sizeof(*thread), NULL);

			thread->program = program;
			thread->running_ns += entry->total_ns;
			program->running_ns += entry->total_ns;
			has_candidate |= is_enough(search, program->running_ns);
		}
	}
	return has_candidate;
}

/* A thread's life is all that offcpu has of it, which needs no stack and so no estimator. */
static void sum_lives(struct search *search, const struct history *waits)
{
	struct window window = search->survey.asked->window;

	vector_for_each(tick, &waits->ticks) {
		if (!tick_lies_within(tick, window))
			continue;
		map_for_each(const struct stats, entry, &tick->entries) {
			struct thread_time *thread = find_thread(search, map_key(entry));

			if (thread)
				thread->life_ns += entry->total_ns;
		}
	}
	map_for_each(const struct open_wait, wait, &waits->open_waits) {
		struct thread_time *thread = find_thread(search, &wait->key);
		struct stats part = { 0 };

		if (thread && open_wait_clip(wait, window, &part))
			thread->life_ns += part.total_ns;
		stats_free(&part);
	}
}

static void add_elapsed(struct search *search, const struct map *entries)
{
	map_for_each(const struct stats, stats, entries) {
		const struct key *key = map_key(stats);

		if (key->parallelism && !key->overflow)
			program_of(search, key)->elapsed_ns +=
				(double)stats->total_ns / key->parallelism;
	}
}

static bool is_busy(const struct thread_time *thread)
{
	return thread->running_ns && thread->running_ns >= thread->life_ns / 100 * BUSY_PERCENT;
}

static void keep_busy_threads(struct search *search, const struct history *runs)
{
	struct window window = search->survey.asked->window;

	/* Where a thread's life is not known, it was no longer than the window. */
	map_for_each(struct thread_time, thread, &search->threads) {
		thread->life_ns = thread->life_ns ? thread->life_ns : window_length_ns(window);
		thread->life_ns = MAX(thread->life_ns, thread->running_ns);
		if (is_busy(thread) && is_enough(search, thread->running_ns))
			thread->program->has_busy_thread = true;
	}
	vector_for_each(tick, &runs->ticks) {
		if (!tick_lies_within(tick, window))
			continue;
		add_elapsed(search, &tick->entries);
		add_elapsed(search, &tick->samples);
	}
	/* Threads that run together are a pool at work, and relay nothing. */
	map_for_each(struct program, program, &search->programs)
		program->relays =
			!program->has_busy_thread &&
			program->elapsed_ns >=
				(double)window_length_ns(window) / 100 * RELAY_PERCENT &&
			(double)program->running_ns < program->elapsed_ns * SERIAL_PARALLELISM;
	map_for_each(struct thread_time, thread, &search->threads) {
		if (!thread->running_ns || (!is_busy(thread) && !thread->program->relays))
			map_remove(&search->threads, thread);
	}
}

static void see_run(void *context, const struct key *key, const struct stats *stats)
{
	struct search *search = context;
	const struct thread_time *thread = find_thread(search, key);
	struct group_key group_key = { 0 };

	if (!thread || key->kind != CPU_RUNNING || !survey_keeps(&search->survey, key))
		return;

	struct program *program = program_of(search, key);

	program->busy_ns += stats->total_ns;
	program->busy_life_ns += (uint64_t)((double)stats->total_ns * (double)thread->life_ns /
					    (double)thread->running_ns);
	function_poll_add(&program->poll, key->stack, stats->total_ns, stats->count);
	memcpy(group_key.process, key->process, sizeof(group_key.process));
	survey_add(&search->survey, group_key, key, stats->total_ns);
}

/* Whether other findings tell of the program: as the one that others wait for, or as a victim. */
static bool is_told_of(const struct findings *findings, const struct group *group)
{
	uint64_t waits_ns = 0;

	vector_for_each(finding, &findings->list) {
		if (finding->kind == FINDING_PEER && finding->culprit_pid == group->heaviest.pid)
			return true;
		if (!memcmp(finding->key.process, group->heaviest.process, COMM_SIZE) &&
		    finding->kind != FINDING_INTERRUPT)
			waits_ns += finding->total_ns;
	}
	return waits_ns > group->total_ns / BUSY_DIVISOR;
}

static void describe_group(const void *context, const struct group *group, struct finding *finding,
			   struct buffer *text)
{
	const struct search *search = context;
	const struct program *program =
		map_find(&search->programs, group->heaviest.process, COMM_SIZE);
	scoped_buffer struct buffer functions = { 0 };

	finding->view = &cpu_view;
	finding->grouping = "function";
	finding->kind = FINDING_BUSY;
	finding->share = (double)program->busy_ns / (double)MAX(program->busy_life_ns, 1);
	finding->is_estimated = search->is_estimated && !program->relays;
	finding_set(&finding->advice, "See its hot lines: pxtop cpu -p %" PRIu32,
		    group->heaviest.pid);
	finding_say_who(finding, text);
	finding_add_hop(finding, text->bytes, group->heaviest.pid, "ran for %s in %s",
			format_duration(group->total_ns).text,
			format_duration(window_length_ns(search->survey.asked->window)).text);
	finding_set(&finding->culprit, "%s (pid %" PRIu32 ")", group->heaviest.process,
		    group->heaviest.pid);
	finding->culprit_pid = group->heaviest.pid;
	buffer_printf(text, " %s not waiting: ", finding->victims.count <= 1 ? "is" : "are");
	if (program->relays)
		buffer_puts(text, "one or another is on a CPU nearly all the time");
	else
		buffer_printf(text, "%s%.0f%% on a CPU", search->is_estimated ? "~" : "",
			      100 * finding->share);
	if (!function_poll_describe(&program->poll, &functions))
		return;
	finding->key.stack = function_poll_stack(&program->poll);
	finding_set(&finding->object, "%s", functions.bytes);
	finding_add_hop(finding, functions.bytes, 0, "by %" PRIu64 " samples",
			program->poll.samples);
	buffer_printf(text, ", in %s", functions.bytes);
}

static void report_busy_programs(struct search *search, const struct history *runs)
{
	const struct view_query *asked = search->survey.asked;

	search->is_estimated = (runs->capabilities & ONLY_SAMPLES_RUNS) ||
			       asked->display->stack_filter.terms.count;
	history_estimate(
		runs, asked->window,
		&(struct estimator){ .visit = see_run, .context = search, .histogram_limit = 1 });
	map_for_each(struct group, group, &search->survey.groups)
		group->is_reported =
			!is_enough(search, group->total_ns) || is_told_of(asked->findings, group);
	survey_finish(&search->survey, describe_group, search);
}

void cpu_find(const struct view_query *asked)
{
	const struct history *runs = dataset_history(asked->dataset, &cpu_view);
	const struct history *waits = dataset_history(asked->dataset, &offcpu_view);
	struct view_query sampled = *asked;
	struct search search = { .survey.asked = &sampled };

	/* This view may have started later than the others. */
	sampled.window = history_window(runs, asked->window.start_ns, asked->window.end_ns);
	if (sum_running(&search, runs)) {
		/* Where it is thinned, waits are the first to lose their thread. */
		if ((waits->capabilities & CAN_SEE_RUNS) &&
		    !history_is_downsampled(waits, sampled.window))
			sum_lives(&search, waits);
		keep_busy_threads(&search, runs);
		if (search.threads.count)
			report_busy_programs(&search, runs);
	}
	map_for_each(struct program, program, &search.programs)
		function_poll_clear(&program->poll);
	map_clear(&search.programs);
	map_clear(&search.threads);
}
