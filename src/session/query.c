/* Asks the histories of a session for tables and findings. */
#include "insight/threads.h"
#include "session/state.h"
#include "views/c2c/line.h"

/* The threads view has no percentiles, and in a crowd a thread's chart would only be its pool's. */
#define THREAD_HISTOGRAM_LIMIT 1024

bool session_hides_idle(const struct session *session)
{
	const struct request *request = session->request;

	if (request->idle != IDLE_AUTO)
		return request->idle == IDLE_HIDE;
	return !request->batch &&
	       (request->is_demo || (!request->input && scope_is_machine(&request->scope)));
}

/* A history that holds only what another view needed of it says nothing. */
static const struct history *whole_history_of(const struct session *session,
					      const struct view *view)
{
	static const struct history nothing;

	return session->views[view_index(view_source(view))].is_partial ? &nothing
									: history_of(session, view);
}

/* For a view that refines its rows, the caller must set the settings of that. */
static struct query query_of(const struct session *session, const struct question *question)
{
	static const struct refinement of_lines = { .refine = line_refine,
						    .destroy = line_destroy },
				       of_threads = { .add = thread_add,
						      .refine = thread_refine,
						      .destroy = thread_times_destroy };
	const struct view *view = question->view;
	const struct decoder *decoder = session->views[view_index(view_source(view))].decoder;
	const struct view_settings *settings = settings_of(session, view);

	return (struct query){ .window = history_window(whole_history_of(session, view),
							question->window.start_ns,
							question->window.end_ns),
			       .fields = question->fields,
			       .adapt = view->adapt,
			       .selection = &settings->selection,
			       .stack_filter = &session->request->stack_filter,
			       .sorting = settings->sorting,
			       .refinement = view->has_lines  ? &of_lines
					     : view->draws_on ? &of_threads
							      : NULL,
			       .threshold_ns = view->draws_on ? UINT64_MAX : settings->threshold_ns,
			       .waits = history_of(session, &offcpu_view),
			       .has_stacks = view->has_stacks,
			       .has_causes = view == &offcpu_view,
			       .hides_idle = view == &offcpu_view && session_hides_idle(session),
			       .is_inexact = decoder && decoder->is_inexact,
			       .lists_open = question->lists_open };
}

static void query_lines(const struct session *session, struct query query, struct table *table)
{
	const struct memory_options *memory = &session->request->scope.memory;
	struct line_settings lines = { .engine = settings_of(session, &c2c_view)->engine,
				       .least_share = memory->least_share,
				       .least_latency = memory->latency };

	query.refinement_settings = &lines;
	table_build(table, whole_history_of(session, &c2c_view), &query);
}

static struct evidence evidence_of(const struct session *session, struct window window,
				   const struct chains *chains)
{
	const struct decoder *locks = session->views[view_index(&lock_view)].decoder;

	return (struct evidence){
		.window = window,
		.kwork = history_of(session, &kwork_view),
		.waits = whole_history_of(session, &offcpu_view),
		.interrupts = &session->request->settings[view_index(&kwork_view)].selection,
		.chosen_locks = &settings_of(session, &lock_view)->selection,
		.stack_filter = &session->request->stack_filter,
		.chains = chains,
		.has_kernel_locks = session_view_runs(session, &lock_view),
		.has_futexes = session->ctx->locks || (locks && locks->type->reads_ticks),
	};
}

static void conclude(const struct session *session, struct survey *survey, finding_list *findings)
{
	struct question question = { .view = &c2c_view,
				     .window = survey->evidence->window,
				     .fields = c2c_view.groupings->fields };
	struct table lines = { 0 };

	if (session_view_runs(session, &c2c_view))
		query_lines(session, query_of(session, &question), &lines);
	findings_build(findings, survey, &lines);
	table_free(&lines);
}

/* Sharing out the samples is most of the cost of a walk, so the findings ride on these two. */
static void query_threads(const struct session *session, struct query query, struct table *table,
			  finding_list *findings)
{
	struct chains chains = { 0 };
	struct thread_settings threads = { .chains = &chains,
					   .hides_idle = session_hides_idle(session) };
	struct evidence evidence = evidence_of(session, query.window, &chains);
	struct survey survey = { .evidence = &evidence };
	struct entry_observer of_locks = { 0 };

	query.refinement_settings = &threads;
	query.histogram_limit = THREAD_HISTOGRAM_LIMIT;
	if (findings) {
		of_locks = survey_of_locks(&survey);
		query.observer = survey_of_waits(&survey);
	}
	chains_build(&chains, history_of(session, &lock_view), query.window, of_locks);
	table_build(table, evidence.waits, &query);
	if (findings)
		conclude(session, &survey, findings);
	chains_free(&chains);
}

void session_query(const struct session *session, const struct question *question,
		   struct table *table)
{
	const struct view *view = question->view;
	struct query query = query_of(session, question);

	if (view->has_lines)
		query_lines(session, query, table);
	else if (view->draws_on)
		query_threads(session, query, table, question->findings);
	else
		table_build(table, whole_history_of(session, view), &query);
}

static uint64_t total_of(const struct key *key, const struct stats *stats)
{
	(void)key;
	return stats->total_ns;
}

void session_trend(const struct session *session, const struct question *question,
		   const struct row_key *key, trend *points)
{
	struct query query = query_of(session, question);

	trend_fill(points, history_of(session, question->view), &query, key,
		   query.refinement ? question->view->load : total_of);
}

static uint32_t fields_for(const struct format *format, const struct view *view,
			   const struct view_settings *settings)
{
	return format->fields ? format->fields(view, settings) : settings->grouping->fields;
}

struct view_snapshot session_snapshot(const struct session *session, const struct view *view,
				      const struct format *format, struct window window,
				      bool is_last)
{
	struct view_snapshot shown = { .view = view,
				       .settings = settings_of(session, view),
				       .source = session_view_source(session, view),
				       .unavailable = session_view_problem(session, view) };

	session_query(session,
		      &(struct question){ .view = view,
					  .window = window,
					  .fields = fields_for(format, view, shown.settings),
					  .lists_open = is_last },
		      &shown.table);
	return shown;
}

uint32_t session_cpu_count(const struct session *session)
{
	struct cpu_list online;

	if (session->recording)
		return MIN(session->recording->file->online_cpus, CPU_LIMIT);
	return cpu_list_read(&online, "online") ? cpu_list_end(&online) : 0;
}

void session_find(const struct session *session, struct window window, finding_list *findings)
{
	struct chains chains = { 0 };
	struct evidence evidence = evidence_of(session, window, &chains);
	struct survey survey = { .evidence = &evidence };
	struct entry_observer waits = survey_of_waits(&survey);

	chains_build(&chains, history_of(session, &lock_view), window, survey_of_locks(&survey));
	history_visit(evidence.waits, window, waits.visit, waits.context);
	conclude(session, &survey, findings);
	chains_free(&chains);
}

/* Findings and chains tell threads and locks apart, whatever the grouping. */
uint32_t session_fields_in_use(const struct session *session, const struct view *view)
{
	const struct view_settings *settings = &session->request->settings[view_index(view)];

	if (view->has_lines || request_wants_findings(session->request) ||
	    request_has_view(session->request, &threads_view))
		return BY_EVERYTHING;
	return fields_for(session->request->export.format, view, settings) |
	       (settings->selection.addresses.count ? BY_ADDRESS : 0);
}
