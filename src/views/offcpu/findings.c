/*
 * The findings of the offcpu view. A *stall* is a wait that holds up a thread with work to do: see
 * offcpu_is_stall().
 */
#include "views/offcpu/findings.h"

#include <string.h>

#include "base/units.h"
#include "collect/perf/decoder.h"
#include "entries/offcpu.h"
#include "report/runners.h"
#include "symbols/callers.h"
#include "views/list.h"
#include "views/lock/chain_text.h"

enum category {
	TOPIC_STALL, /* its group's kind is the reason */
	TOPIC_RUN_QUEUE,
	TOPIC_STEAL,
};

static bool lock_view_has_futexes(const struct dataset *dataset)
{
	const struct decoder *decoder = dataset_read(dataset, &lock_view)->decoder;

	return dataset->ctx->locks || (decoder && decoder->type->reads_ticks);
}

static bool is_in_lock_view(const struct dataset *dataset, const struct key *wait)
{
	if (wait->hint == HINT_KERNEL_LOCK)
		return dataset_view_runs(dataset, &lock_view);
	if (!hint_is_futex(wait->hint) || wait->hint == HINT_PARKED)
		return false;
	return lock_view_has_futexes(dataset) && offcpu_cause(wait).reason == REASON_LOCK;
}

/* Stalls are one group if they have the same reason, at the same place in the same program. */
static void see_stall(struct survey *survey, struct key wait, uint64_t blocked_ns, bool is_sampled)
{
	struct group_key key = { .category = TOPIC_STALL, .kind = offcpu_cause(&wait).reason };
	scoped_buffer struct buffer place = { 0 };

	memcpy(key.process, wait.process, sizeof(key.process));
	stack_describe_place(stack_resolved(wait.stack), PLACE_IN_PROGRAM, &place);
	key.identity = hash_bytes(buffer_text(&place), place.size, 0);
	offcpu_forget_timeout(&wait);
	survey_add(survey, key, &wait, blocked_ns)->is_estimated |= is_sampled;
}

/* A thread's time without a CPU is exact, unless a filter picks some of its sampled stacks. */
static void see_lack_of_cpu(struct survey *survey, enum category category, struct key thread,
			    uint64_t total_ns, bool is_sampled)
{
	bool is_filtered = survey->asked->display->stack_filter.terms.count;
	struct group_key key = { .category = category };

	if (!total_ns)
		return;
	memcpy(key.process, thread.process, sizeof(key.process));
	thread.culprit = (struct culprit){ 0 };
	survey_add(survey, key, &thread, total_ns)->is_estimated |= is_sampled && is_filtered;
}

/* No time is in two findings. The lock view's has the whole wait, with its end on a run queue. */
static void see_entry(void *context, const struct key *key, const struct stats *stats)
{
	struct survey *survey = context;

	if (key->overflow || !survey_keeps(survey, key) ||
	    is_in_lock_view(survey->asked->dataset, key))
		return;
	if (key->kind == KIND_ON_CPU) {
		see_lack_of_cpu(survey, TOPIC_STEAL, *key, run_times_of(stats).stolen_ns, false);
		return;
	}

	uint64_t runnable_ns = offcpu_runnable_ns(key, stats);

	see_lack_of_cpu(survey, TOPIC_RUN_QUEUE, *key, runnable_ns, stats->sampled);
	if (offcpu_is_stall(key))
		see_stall(survey, *key, stats->total_ns - runnable_ns, stats->sampled);
}

static void say_place(const struct stack *stack, enum place_kind kind, struct buffer *text)
{
	scoped_buffer struct buffer place = { 0 };

	if (stack_describe_place(stack, kind, &place))
		buffer_printf(text, " in %s", buffer_text(&place));
}

/* For a lock that the lock view does not know, the waker is the best hint at its owner. */
static void say_waker(const struct runners *runners, const struct group *group, struct buffer *text)
{
	scoped_buffer struct buffer functions = { 0 };
	bool woke_most = group->culprit_ns >= group->total_ns / 2;

	/* Time-outs ended most of the waits, or too many threads for one to matter. */
	if (group->culprit_ns < group->total_ns / WINDOW_DIVISOR && !group->has_culprit_inside)
		return;
	if (!woke_most && group->has_culprit_inside) {
		buffer_puts(text, ", woken by each other");
	} else {
		buffer_puts(text, woke_most ? ", woken by " : ", woken most by ");
		culprit_describe(&group->culprit, text);
	}
	say_place(group->culprit.stack, PLACE_OF_RELEASE, text);
	if (runners_describe(runners, &offcpu_entries, &(struct key){ .culprit = group->culprit },
			     &functions))
		buffer_printf(text, ", after running in %s", buffer_text(&functions));
}

static void say_stall(const struct runners *runners, const struct group *group, enum reason reason,
		      struct buffer *text)
{
	const char *object = strstr(reason_phrase(reason, false), " for ");

	group_say_wait(group, true, text);
	buffer_puts(text, object ? object : " uninterruptibly");
	say_place(stack_resolved(group->heaviest.stack), PLACE_IN_PROGRAM, text);
	if (reason == REASON_LOCK && group->culprit.context == CONTEXT_TASK)
		say_waker(runners, group, text);
}

static void describe_group(const void *context, const struct group *group, struct finding *finding,
			   struct buffer *text)
{
	const struct group_key *key = map_key(group);

	finding->view = &offcpu_view;
	finding->grouping = "stack";
	if (key->category == TOPIC_STALL) {
		say_stall(context, group, key->kind, text);
	} else if (key->category == TOPIC_RUN_QUEUE) {
		group_say_wait(group, true, text);
		buffer_puts(text, " for a CPU");
	} else {
		finding->view = &threads_view;
		finding->grouping = "thread";
		buffer_printf(text, "The hypervisor stole %s of CPU time from ",
			      format_duration(group->total_ns).text);
		group_say_who(group, true, text);
	}
}

struct entry_observer offcpu_survey_observer(struct survey *survey)
{
	return (struct entry_observer){ .visit = see_entry, .context = survey };
}

void offcpu_survey_finish(struct survey *survey)
{
	struct runners runners;

	runners_find(&runners, survey->asked->dataset, survey->asked->window);
	survey->asked->findings->has_searched[view_index(&offcpu_view)] = true;
	survey_finish(survey, describe_group, &runners);
	runners_clear(&runners);
}

void offcpu_find(const struct view_query *asked)
{
	struct survey survey = { .asked = asked };

	history_visit(dataset_history(asked->dataset, &offcpu_view), asked->window, see_entry,
		      &survey);
	offcpu_survey_finish(&survey);
}
