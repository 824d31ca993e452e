/* The handlers that took much of a CPU. */
#include "views/kwork/findings.h"

#include <string.h>

#include "base/units.h"
#include "entries/cpu.h"
#include "entries/kwork.h"
#include "report/survey.h"
#include "views/list.h"

struct search {
	struct survey survey;
	struct group *timer; /* the handler of the CPUs' timers; or NULL */
	uint64_t timer_runs;
};

/* A handler is one group, on whichever CPUs it ran. */
static void see_handler(void *context, const struct key *handler, const struct stats *stats)
{
	struct search *search = context;
	const struct view_query *asked = search->survey.asked;
	struct group_key key = { .identity = (uintptr_t)handler->name, .kind = handler->kind };

	if (!handler->name || !survey_keeps(&search->survey, handler) ||
	    !selection_keeps(&display_read(asked->display, asked->view)->selection, handler))
		return;

	struct group *group =
		survey_add(&search->survey, key, handler, kwork_stats_of(stats)->self_ns);

	if (!strcmp(handler->name, "local_timer") || !strcmp(handler->name, "arch_timer")) {
		search->timer = group;
		search->timer_runs += stats->count;
	}
}

/* pxtop's own samples are no finding. */
static void discount_sampling(struct search *search)
{
	const struct view_query *asked = search->survey.asked;
	uint64_t own_runs = cpu_count_interrupts(
		&dataset_read(asked->dataset, &cpu_view)->aggregator.history, asked->window);

	if (!search->timer_runs || !own_runs)
		return;

	double own_share = MIN((double)own_runs / (double)search->timer_runs, 1);

	search->timer->total_ns = (uint64_t)((double)search->timer->total_ns * (1 - own_share));
	search->timer->is_estimated = true;
}

static void describe_group(const void *context, const struct group *group, struct finding *finding,
			   struct buffer *text)
{
	const struct view_query *asked = context;

	finding->view = asked->view;
	finding->grouping = "name";
	buffer_printf(text, "The %s %s took %s%s, or %.0f%% of one CPU",
		      kind_name(asked->view->kinds, group->heaviest.kind), group->heaviest.name,
		      group->is_estimated ? "~" : "", format_duration(group->total_ns).text,
		      100 * (double)group->total_ns / (double)window_length_ns(asked->window));
}

void kwork_find(const struct view_query *asked)
{
	struct search search = { .survey.asked = asked };

	history_visit(dataset_history(asked->dataset, asked->view), asked->window, see_handler,
		      &search);
	discount_sampling(&search);
	survey_finish(&search.survey, describe_group, asked);
}
