/* Opens the source of each live view, and those that it needs beside it. */
#include <errno.h>
#include <malloc.h>

#include "base/limits.h"
#include "base/units.h"
#include "collect/bpf/collector.h"
#include "collect/memory/hardware.h"
#include "collect/memory/software.h"
#include "collect/perf/tracer.h"
#include "session/state.h"

void sources_choose_engine(struct session *session)
{
	const struct scope *scope = &session->request->scope;
	enum engine engine = scope->memory.events.count ? ENGINE_HARDWARE : scope->memory.engine;
	struct error error;

	if (settings_of(session, &c2c_view)->engine)
		return;
	if (!engine)
		engine = hardware_is_usable(scope, &error) ? ENGINE_HARDWARE : ENGINE_SOFTWARE;
	if (engine == ENGINE_SOFTWARE && scope->memory.has_own_latency)
		context_warn(session->ctx, "--ldlat has no effect: memory events are not supported "
					   "here, so the software engine runs");
	c2c_view_set_engine(settings_of(session, &c2c_view), engine);
}

/* What stands in the way of BPF is the one to report, since most often it stops perf events too. */
static struct source *open_source(struct session *session, const struct view *view,
				  struct running_view *running)
{
	enum source_choice choice = session->request->scope.source;
	struct context *ctx = session->ctx;
	struct source *source = NULL;
	struct error other;

	if (view->has_lines) {
		sources_choose_engine(session);
		if (settings_of(session, view)->engine == ENGINE_SOFTWARE)
			return software_create(ctx, &running->aggregator, &running->problem);
		choice = SOURCE_PERF;
	}
	if (choice != SOURCE_PERF)
		source = collector_create(view->collector, ctx, &running->aggregator,
					  &running->problem);
	if (source || choice == SOURCE_BPF)
		return source;
	source = tracer_create(view_live_decoder(view), ctx, &running->aggregator,
			       choice == SOURCE_PERF ? &running->problem : &other);
	if (source && choice == SOURCE_AUTO) {
		error_set(&other, "using perf events, which cost more, instead of BPF: %.440s",
			  running->problem.message);
		context_warn(ctx, other.message);
		running->problem.message[0] = '\0';
	}
	return source;
}

static bool adopt(struct session *session, const struct view *view, struct source *source)
{
	struct running_view *running = running_of(session, view);

	running->source = source;
	if (!source)
		return false;
	running->source_name = source->type->name;
	source->type->set_threshold(
		source, running->is_partial ? UINT64_MAX : session_threshold(session, view).value);
	loop_watch(&session->loop, source->fd, EVENT_RECORDS);
	if (session->ctx->sideband)
		loop_watch(&session->loop, sideband_fd(session->ctx->sideband), EVENT_RECORDS);
	return true;
}

bool sources_open(struct session *session, const struct view *view)
{
	struct running_view *running = running_of(session, view);

	return running->source || (!running->problem.message[0] &&
				   adopt(session, view, open_source(session, view, running)));
}

static bool uses_bpf(struct session *session, const struct view *view)
{
	const struct source *source = running_of(session, view)->source;

	return source && source_is_bpf(source);
}

void sources_open_helper(struct session *session, const struct view *view)
{
	struct running_view *running = running_of(session, view);
	struct error reason, warning;

	if (running->source || running->problem.message[0] ||
	    session->request->scope.source == SOURCE_PERF)
		return;
	running->is_partial = view == &offcpu_view;
	if (adopt(session, view,
		  collector_create(view->collector, session->ctx, &running->aggregator, &reason)))
		return;
	running->is_partial = false;
	/* What the kernel lacks is for doctor to say, but a limit is the user's to raise. */
	if (limit_remedy(errno)) {
		error_set(&warning, "the other views go without the help of %s: %.400s", view->name,
			  reason.message);
		context_warn(session->ctx, warning.message);
	}
}

/*
 * offcpu learns from kwork which interrupt is the waker, and from lock which waits are for one. The
 * lock view gets its futexes, and its owners' stacks, from the scheduler collector.
 */
void sources_connect(struct session *session)
{
	struct running_view *offcpu = running_of(session, &offcpu_view);
	struct context *ctx = session->ctx;

	if (uses_bpf(session, &offcpu_view) && !offcpu->is_partial) {
		sources_open_helper(session, &kwork_view);
		sources_open_helper(session, &lock_view);
	}
	if (uses_bpf(session, &lock_view) && !ctx->scope->keeps_to_perf)
		sources_open_helper(session, &offcpu_view);
	if (uses_bpf(session, &lock_view) && uses_bpf(session, &offcpu_view))
		ctx->locks = &running_of(session, &lock_view)->aggregator;
	ctx->lock_threshold_ns = settings_of(session, &lock_view)->threshold_ns;
	ctx->times_all_waits = !offcpu->is_partial;
	ctx->sees_interrupts = uses_bpf(session, &kwork_view);
}

/* The threads view draws on all three of the others. */
bool sources_open_view(struct session *session, const struct view *view)
{
	if (view->draws_on && !session->request->is_recording) {
		sources_open(session, &kwork_view);
		sources_open(session, &lock_view);
	}
	return sources_open(session, view_source(view));
}

/* libbpf has parsed and freed the kernel's BTF for each object. */
void sources_finish_loading(struct session *session)
{
	const char *problem = kernel_symbols_problem(session->ctx->kernel_symbols);

	if (problem)
		context_warn(session->ctx, problem);
	features_release(&session->ctx->features);
	malloc_trim(0);
}

/* One source may feed another's aggregator from its first moment. */
void sources_begin(struct session *session, uint64_t start_ns)
{
	for_each_running(running, session) {
		if (!running->began)
			aggregator_restart(&running->aggregator, start_ns);
	}
	for_each_running(running, session) {
		if (!running->began)
			running->source->type->begin(running->source, start_ns);
		running->began = true;
	}
}

/* An event's latency is fixed when it is opened. The history stays. */
void sources_reopen(struct session *session)
{
	for_each_running(running, session) {
		if (!running->must_reopen)
			continue;
		source_destroy(running->source);
		running->source = NULL;
		running->must_reopen = false;
		running->began = sources_open(session, views[running - session->views]);
		if (running->source)
			running->source->type->begin(running->source, now_ns());
	}
}

void session_start_view(struct session *session, const struct view *view)
{
	struct running_view *running = running_of(session, view_source(view));

	if (session_view_runs(session, view) || session_view_problem(session, view))
		return;
	if (running->is_partial) {
		running->is_partial = running->began = false;
		running->source->type->set_threshold(running->source,
						     session_threshold(session, view).value);
	}
	sources_open_view(session, view);
	sources_connect(session);
	sources_begin(session, now_ns());
	sources_finish_loading(session);
}
