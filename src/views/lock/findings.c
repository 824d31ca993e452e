/*
 * The findings of the lock view. A survey (report/survey.h) sums the waits by lock while the chains
 * are built. For each lock that took enough time, the sentence follows the chain from its heaviest
 * owner to what that owner was blocked on. Each deadlock is a finding of its own.
 */
#include "views/lock/findings.h"

#include <inttypes.h>

#include "views/list.h"
#include "views/lock/chain_text.h"
#include "views/lock/locks.h"

static bool is_chosen(const struct survey *survey, const struct key *wait)
{
	const struct view_settings *settings = display_read(survey->asked->display, &lock_view);

	return survey_keeps(survey, wait) && lock_is_selected(&settings->selection, wait);
}

static struct group_key group_key_of(const struct key *wait)
{
	return (struct group_key){ .identity = wait->address };
}

/* The key has been through lock_interpret(), so a futex that is no lock is known as such. */
static void see_wait(void *context, const struct key *wait, const struct stats *stats)
{
	struct survey *survey = context;

	if (!wait->address || !lock_is_contended(wait) || !is_chosen(survey, wait))
		return;

	struct group *group = survey_add(survey, group_key_of(wait), wait, stats->total_ns);

	group->is_estimated |= stats->sampled;
}

/* Whether the group's heaviest thread still waits, for the same owner in the same place. */
static bool is_still_waiting(const struct chains *chains, const struct group *group)
{
	const struct link *now = chains_find(chains, group->heaviest.tid);

	if (!now || !now->is_open || now->wait.address != group->heaviest.address)
		return false;
	return now->wait.culprit.tid == group->culprit.tid &&
	       stack_resolved(now->wait.culprit.stack) == group->culprit.stack;
}

/*
 * Writes "3 threads waited 1.20 s for cache_lock, held by ...". The first link is made up,
 * to stand for all waiters of the lock. The rest of the chain is the owner's.
 */
static void describe_group(const void *context, const struct group *group, struct finding *finding,
			   struct buffer *text)
{
	const struct chains *chains = context;
	struct link link = { .wait = group->heaviest,
			     .total_ns = group->total_ns,
			     .owner_ns = group->culprit_ns,
			     .is_open = is_still_waiting(chains, group) };

	link.wait.culprit = group->culprit;
	if (group->name) {
		link.wait.name = group->name;
		link.wait.own = group->own;
	}
	finding->view = &lock_view;
	finding->grouping = "lock";
	group_say_wait(group, false, text);
	buffer_puts(text, " for ");
	chains_describe(chains, &link, text);
}

static void add_deadlock(const struct survey *survey, const struct chains *chains,
			 const struct link *first)
{
	struct finding finding = {
		.view = &lock_view, .grouping = "lock", .key = first->wait, .is_deadlock = true
	};
	scoped_buffer struct buffer text = { 0 };
	const struct link *link = first;
	bool any_is_chosen = false;

	/*
	 * The walk is bounded, because a damaged recording may claim a cycle that does not close.
	 */
	for (size_t left = chains->by_thread.count; left && link; left--) {
		finding.total_ns += link->total_ns;
		any_is_chosen |= is_chosen(survey, &link->wait);
		link = chains_follow(chains, link);
		if (link == first)
			break;
	}
	if (!any_is_chosen)
		return;
	buffer_printf(&text, "Deadlock: %s (tid %" PRIu32 ") %s for ", first->wait.comm,
		      first->wait.tid, first->is_open ? "waits" : "waited");
	chains_describe(chains, first, &text);
	findings_add(survey->asked->findings, finding, &text);
}

struct entry_observer lock_survey_observer(struct survey *survey)
{
	return (struct entry_observer){ .visit = see_wait, .context = survey };
}

void lock_survey_finish(struct survey *survey, const struct chains *chains)
{
	map_for_each(const struct link, link, &chains->by_thread) {
		if (!link->cycle)
			continue;

		struct group_key key = group_key_of(&link->wait);
		struct group *group = map_find(&survey->groups, &key, sizeof(key));

		/*
		 * The locks of a deadlock make no findings of their own. The cycle is reported
		 * once, from its lowest tid.
		 */
		if (group)
			group->is_reported = true;
		if (link->cycle == link->wait.tid)
			add_deadlock(survey, chains, link);
	}
	survey->asked->findings->has_searched[view_index(&lock_view)] = true;
	survey_finish(survey, describe_group, chains);
}

void lock_find(const struct view_query *asked)
{
	struct survey survey = { .asked = asked };
	struct chains chains;

	chains_build(&chains, asked->dataset, asked->window, lock_survey_observer(&survey));
	lock_survey_finish(&survey, &chains);
	chains_free(&chains);
}
