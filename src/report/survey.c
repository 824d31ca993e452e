/* Sums entries into groups, and picks those that are worth a finding. */
#include "report/survey.h"

#include <inttypes.h>
#include <string.h>

#include "base/units.h"
#include "table/current_names.h"

/* Less than this is a hiccup, however short the window. */
#define LEAST_NS (20 * NS_PER_MS)

bool survey_keeps(const struct survey *survey, const struct key *key)
{
	struct key both[] = { *key, *key };

	/* The filter looks at names only in a key that has no stack. */
	both[1].stack = NULL;
	return stack_filter_keeps_together(&survey->asked->display->stack_filter, both,
					   ARRAY_SIZE(both));
}

/* Any stack outweighs none. */
static bool is_heaviest(const struct group *group, const struct key *key, uint64_t total_ns)
{
	bool has_stack = key->stack, had_stack = group->heaviest.stack;

	return has_stack == had_stack ? total_ns >= group->heaviest_ns : has_stack;
}

struct group *survey_add(struct survey *survey, struct group_key group_key, const struct key *key,
			 uint64_t total_ns)
{
	struct group *group =
		map_obtain(&survey->groups, &group_key, sizeof(group_key), sizeof(*group), NULL);
	uint64_t member[] = { (uintptr_t)group, key->tid };
	bool is_new;

	map_obtain(&survey->members, member, sizeof(member), 0, &is_new);
	if (is_new && (key->tid || !group->threads))
		group->threads++;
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

	if (total_ns < group->culprit_ns)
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

void survey_finish(struct survey *survey, group_describer *describe, const void *context)
{
	const struct view_query *asked = survey->asked;
	const struct history *threads = dataset_living_threads(asked->dataset);
	uint64_t least_ns = MAX(window_length_ns(asked->window) / WINDOW_DIVISOR, LEAST_NS);
	struct current_names names = { 0 };

	culprit_poll_end(&survey->culprits, choose_culprit);
	map_for_each(struct group, group, &survey->groups) {
		if (group->total_ns < least_ns || group->is_reported) {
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
					   .is_estimated = group->is_estimated };
		scoped_buffer struct buffer text = { 0 };

		group->has_culprit_inside = map_find(&survey->members, member, sizeof(member));
		use_current_names(&names, group);
		finding.key = group->heaviest;
		describe(context, group, &finding, &text);
		findings_add(asked->findings, finding, &text);
	}
	current_names_clear(&names);
	map_clear(&survey->groups);
	map_clear_large(&survey->members);
}

void group_say_who(const struct group *group, bool names_process, struct buffer *text)
{
	const struct key *key = &group->heaviest;

	if (group->threads == 1) {
		buffer_printf(text, "%s (tid %" PRIu32 ")", key->comm, key->tid);
		return;
	}
	buffer_printf(text, "%" PRIu64 " threads", group->threads);
	if (names_process)
		buffer_printf(text, " of %s", key->process);
}

void group_say_wait(const struct group *group, bool names_process, struct buffer *text)
{
	group_say_who(group, names_process, text);
	buffer_printf(text, " waited %s%s", group->is_estimated ? "~" : "",
		      format_duration(group->total_ns).text);
}
