/* The handlers that took much of a CPU. */
#include "views/kwork/findings.h"

#include "base/units.h"
#include "entries/kwork.h"
#include "report/survey.h"

/* A handler is one group, on whichever CPUs it ran. */
static void see_handler(void *context, const struct key *handler, const struct stats *stats)
{
	struct survey *survey = context;
	const struct view_query *asked = survey->asked;
	struct group_key key = { .identity = (uintptr_t)handler->name, .kind = handler->kind };

	if (handler->name && survey_keeps(survey, handler) &&
	    selection_keeps(&display_read(asked->display, asked->view)->selection, handler))
		survey_add(survey, key, handler, kwork_stats_of(stats)->self_ns);
}

static void describe_group(const void *context, const struct group *group, struct finding *finding,
			   struct buffer *text)
{
	const struct view_query *asked = context;

	finding->view = asked->view;
	finding->grouping = "name";
	buffer_printf(text, "The %s %s took %s, or %.0f%% of one CPU",
		      kind_name(asked->view->kinds, group->heaviest.kind), group->heaviest.name,
		      format_duration(group->total_ns).text,
		      100 * (double)group->total_ns / (double)window_length_ns(asked->window));
}

void kwork_find(const struct view_query *asked)
{
	struct survey survey = { .asked = asked };

	history_visit(dataset_history(asked->dataset, asked->view), asked->window, see_handler,
		      &survey);
	survey_finish(&survey, describe_group, asked);
}
