/* Sums entries into groups, and picks those that are worth a finding. */
#include "report/survey.h"

#include <inttypes.h>
#include <string.h>

#include "base/units.h"
#include "table/current_names.h"

/* Less than this is a hiccup, however short the window. */
#define LEAST_NS (20 * NS_PER_MS)
#define MINOR_VICTIM_DIVISOR 20

bool survey_keeps(const struct survey *survey, const struct key *key)
{
	struct key both[] = { *key, *key };

	if (survey->asked->stalled)
		return query_stalled_thread(survey->asked, key->tid);
	/* The filter looks at names only in a key that has no stack. */
	both[1].stack = NULL;
	return stack_filter_keeps_together(&survey->asked->display->stack_filter, both,
					   ARRAY_SIZE(both));
}

/* Any stack outweighs none. Keys come in no order, so of equals it is the lowest tid's. */
static bool is_heaviest(const struct group *group, const struct key *key, uint64_t total_ns)
{
	bool has_stack = key->stack, had_stack = group->heaviest.stack;

	if (has_stack != had_stack)
		return has_stack;
	if (total_ns == group->heaviest_ns && total_ns)
		return key->tid <= group->heaviest.tid;
	return total_ns >= group->heaviest_ns;
}

struct group *survey_add(struct survey *survey, struct group_key group_key, const struct key *key,
			 uint64_t total_ns)
{
	struct group *group =
		map_obtain(&survey->groups, &group_key, sizeof(group_key), sizeof(*group), NULL);
	uint64_t member[] = { (uintptr_t)group, key->tid };
	struct victim *victim =
		map_obtain(&survey->members, member, sizeof(member), sizeof(*victim), NULL);

	victim->thread = key_party(key);
	victim->total_ns += total_ns;
	group->total_ns += total_ns;
	if (is_heaviest(group, key, total_ns)) {
		group->heaviest = *key;
		group->heaviest_ns = total_ns;
	}
	if (key->name) {
		group->name = key->name;
		group->own = key->own;
	}
	culprit_poll_add(&survey->culprits, group, &key->culprit, total_ns);
	return group;
}

static void choose_culprit(void *context, const struct culprit *culprit, uint64_t total_ns)
{
	struct group *group = context;

	if (total_ns < group->culprit_ns ||
	    (total_ns && total_ns == group->culprit_ns && culprit->tid > group->culprit.tid))
		return;
	group->culprit = *culprit;
	group->culprit_ns = total_ns;
}

/* The user will look for a thread by the name that it has now. */
static void use_current_names(const struct current_names *names, struct group *group)
{
	const struct task_names *waiter = current_names_find(names, group->heaviest.tid);
	const struct task_names *culprit = current_names_find(names, group->culprit.tid);

	if (waiter)
		memcpy(group->heaviest.comm, waiter->comm, sizeof(waiter->comm));
	if (culprit)
		copy_name(group->culprit.name, culprit->comm, sizeof(culprit->comm));
}

static int compare_victims(const void *left, const void *right)
{
	const struct victim *a = left, *b = right;

	if (a->total_ns != b->total_ns)
		return COMPARE(b->total_ns, a->total_ns);
	return COMPARE(a->thread.tid, b->thread.tid);
}

/* Time that has lost its thread is nobody's, unless there is no other. */
static void list_victims(struct survey *survey)
{
	map_for_each(const struct victim, victim, &survey->members) {
		struct group *group = *(struct group *const *)map_key(victim);

		if (!group->is_reported &&
		    (victim->thread.tid || victim->total_ns == group->total_ns))
			vector_push(&group->victims, *victim);
	}
}

/* A thread that was hardly touched is no victim, and would only dilute the share of the others. */
static void keep_main_victims(victim_list *victims)
{
	vector_sort(victims, compare_victims);
	if (!victims->count)
		return;

	uint64_t total_ns = 0, median_ns = 0, sum_ns = 0;

	vector_for_each(victim, victims)
		total_ns += victim->total_ns;
	for (size_t i = 0; sum_ns <= total_ns / 2 && i < victims->count; i++) {
		median_ns = victims->items[i].total_ns;
		sum_ns += median_ns;
	}
	while (victims->items[victims->count - 1].total_ns < median_ns / MINOR_VICTIM_DIVISOR)
		victims->count--;
}

void survey_finish(struct survey *survey, group_describer *describe, const void *context)
{
	const struct view_query *asked = survey->asked;
	const struct history *threads = dataset_living_threads(asked->dataset);
	uint64_t least_ns = MAX(window_length_ns(asked->window) / WINDOW_DIVISOR, LEAST_NS);
	struct current_names names = { 0 };

	culprit_poll_end(&survey->culprits, choose_culprit);
	map_for_each(struct group, group, &survey->groups)
		group->is_reported |= group->total_ns < least_ns;
	list_victims(survey);
	map_for_each(struct group, group, &survey->groups) {
		if (group->is_reported) {
			map_remove(&survey->groups, group);
			continue;
		}
		current_names_want(&names, group->heaviest.tid);
		current_names_want(&names, group->culprit.tid);
	}
	if (threads)
		current_names_fill(&names, threads, asked->window.end_ns);
	map_for_each(struct group, group, &survey->groups) {
		uint64_t member[] = { (uintptr_t)group, group->culprit.tid };
		struct finding finding = { .total_ns = group->total_ns,
					   .share = 1,
					   .busy_share = 1,
					   .is_estimated = group->is_estimated };
		scoped_buffer struct buffer text = { 0 };

		group->has_culprit_inside = map_find(&survey->members, member, sizeof(member));
		use_current_names(&names, group);
		keep_main_victims(&group->victims);
		finding.victims = group->victims;
		finding.key = group->heaviest;
		describe(context, group, &finding, &text);
		findings_add(asked->findings, finding, &text);
	}
	current_names_clear(&names);
	map_clear(&survey->groups);
	map_clear_large(&survey->members);
}

void finding_say_who(const struct finding *finding, struct buffer *text)
{
	const struct key *key = &finding->key;

	if (finding->victims.count <= 1) {
		buffer_printf(text, "%s (tid %" PRIu32 ")", key->comm, key->tid);
		return;
	}
	buffer_printf(text, "%zu threads of %s", finding->victims.count, key->process);
	vector_for_each(victim, &finding->victims) {
		if (victim->thread.pid != key->pid &&
		    strcmp(victim->thread.process, key->process) != 0) {
			buffer_puts(text, " and other programs");
			break;
		}
	}
}
