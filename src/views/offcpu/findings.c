/* Leads the search for causes. causes/graph.h explains its steps. */
#include "views/offcpu/findings.h"

#include "causes/event_loop.h"
#include "causes/merge.h"
#include "causes/pause.h"
#include "causes/symptoms.h"
#include "causes/verdict.h"
#include "views/kwork/findings.h"
#include "views/list.h"
#include "views/lock/findings.h"

struct graph offcpu_begin_graph(const struct view_query *asked)
{
	const struct dataset *dataset = asked->dataset;

	return (struct graph){ .asked = asked,
			       .waits = dataset_history(dataset, &offcpu_view),
			       .lock_view_has_kernel_locks = dataset_view_runs(dataset, &lock_view),
			       .lock_view_has_parked = dataset->ctx->options.counts_parked,
			       .lock_view_has_futexes =
				       dataset->ctx->locks ||
				       dataset_read(dataset, &lock_view)->has_recorded_ticks };
}

void offcpu_finish_findings(struct graph *graph, struct survey *locks, const struct chains *chains)
{
	struct findings *findings = graph->asked->findings;
	size_t first = findings->list.count;

	findings->has_searched[view_index(&offcpu_view)] = true;
	graph_complete(graph);
	pauses_explain(graph, &offcpu_view);
	event_loops_explain(graph, &offcpu_view, &cpu_view);
	lock_survey_finish(locks, chains, graph);
	symptoms_explain(graph, &offcpu_view, &threads_view);
	lock_adopt_hidden_waits(findings, first);
	merge_findings(graph, first);
	kwork_find(graph);
	if (dataset_view_runs(graph->asked->dataset, &offcpu_view))
		verdict_without_findings(graph);
	graph_free(graph);
}

void offcpu_find(const struct view_query *asked)
{
	struct graph graph = offcpu_begin_graph(asked);
	struct entry_observer observer = graph_observer(&graph);
	struct survey locks = { .asked = asked };
	struct chains chains;

	chains_build(&chains, asked->dataset, asked->window, lock_survey_observer(&locks));
	history_visit(graph.waits, asked->window, observer.visit, observer.context);
	offcpu_finish_findings(&graph, &locks, &chains);
	chains_free(&chains);
}
