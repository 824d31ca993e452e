/* Asks the histories of a session for tables and findings. */
#include "insight/threads.h"
#include "session/state.h"
#include "views/c2c/line.h"

bool session_hides_idle(const struct session *session)
{
	const struct request *request = session->request;

	if (request->idle != IDLE_AUTO)
		return request->idle == IDLE_HIDE;
	return !request->batch &&
	       (request->is_demo || (!request->input && scope_is_machine(&request->scope)));
}

/* For a view that refines its rows, the caller must set the settings of that. */
static struct query query_of(const struct session *session, const struct question *question)
{
	static const struct refinement of_lines = { .refine = line_refine,
						    .destroy = line_destroy },
				       of_threads = { .refine = thread_refine,
						      .destroy = thread_times_destroy };
	const struct view *view = question->view;
	const struct decoder *decoder = session->views[view_index(view_source(view))].decoder;
	const struct view_settings *settings = settings_of(session, view);

	return (struct query){ .fields = question->fields,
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
			       .lists_open = question->lists_open,
			       .pacer = question->pacer };
}

void session_query(const struct session *session, const struct question *question,
		   struct table *table)
{
	const struct view *view = question->view;
	const struct memory_options *memory = &session->request->scope.memory;
	const struct history nothing = { 0 },
			     *history = session->views[view_index(view_source(view))].is_partial
						? &nothing
						: history_of(session, view);
	struct line_settings lines = { .engine = settings_of(session, view)->engine,
				       .least_share = memory->least_share,
				       .least_latency = memory->latency };
	struct chains chains = { 0 };
	struct thread_settings threads = { .chains = &chains,
					   .hides_idle = session_hides_idle(session) };
	struct query query = query_of(session, question);

	query.window = history_window(history, question->window.start_ns, question->window.end_ns);
	query.refinement_settings = view->has_lines ? (const void *)&lines : &threads;
	if (view->draws_on)
		chains_build(&chains, history_of(session, &lock_view), query.window, query.pacer);
	table_build(table, history, &query);
	chains_free(&chains, query.pacer);
}

static uint64_t total_of(const struct subject *subject, const struct tally *tally)
{
	(void)subject;
	return tally->total_ns;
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

void session_find(const struct session *session, struct window window, finding_list *findings,
		  struct pacer *pacer)
{
	const struct running_view *offcpu = &session->views[view_index(&offcpu_view)],
				  *lock = &session->views[view_index(&lock_view)];
	const struct history nothing = { 0 };
	struct table lines = { 0 };
	struct chains chains;
	struct evidence evidence = {
		.window = window,
		.kwork = history_of(session, &kwork_view),
		.locks = history_of(session, &lock_view),
		.waits = offcpu->is_partial ? &nothing : history_of(session, &offcpu_view),
		.interrupts = &session->request->settings[view_index(&kwork_view)].selection,
		.chosen_locks = &settings_of(session, &lock_view)->selection,
		.stack_filter = &session->request->stack_filter,
		.chains = &chains,
		.lines = &lines,
		.pacer = pacer,
		.has_kernel_locks = session_view_runs(session, &lock_view),
		.has_futexes =
			session->host->locks || (lock->decoder && lock->decoder->type->reads_ticks),
	};

	if (session_view_runs(session, &c2c_view))
		session_query(session,
			      &(struct question){ .view = &c2c_view,
						  .window = window,
						  .fields = c2c_view.groupings->fields,
						  .pacer = pacer },
			      &lines);
	chains_build(&chains, evidence.locks, window, pacer);
	findings_build(findings, &evidence);
	chains_free(&chains, pacer);
	table_free(&lines);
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
