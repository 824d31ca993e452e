/* Adds the culprits of findings to the target. */
#include "session/follow.h"

#include <inttypes.h>

#include "base/file.h"

#define KTHREADD_PID 2

static uint32_t parent_in(const struct buffer *status)
{
	return (uint32_t)strtoul(status_field(status, "PPid"), NULL, 10);
}

/*
 * init and kthreadd would bring the whole machine with them. In a pid namespace, kthreadd's number
 * is that of an ordinary process, which has a parent.
 */
static bool is_ordinary(uint32_t pid)
{
	scoped_buffer struct buffer status = { 0 };

	if (pid != KTHREADD_PID)
		return pid > KTHREADD_PID;
	return read_file(&status, "/proc/%" PRIu32 "/status", pid) && parent_in(&status);
}

static uint32_t parent_with_same_name(uint32_t pid)
{
	scoped_buffer struct buffer own = { 0 };
	scoped_buffer struct buffer parents = { 0 };

	if (!read_file(&own, "/proc/%" PRIu32 "/status", pid))
		return 0;

	uint32_t parent = parent_in(&own);
	size_t name_size = strcspn(buffer_text(&own), "\n") + 1;

	return is_ordinary(parent) && read_file(&parents, "/proc/%" PRIu32 "/status", parent) &&
			       !strncmp(buffer_text(&own), buffer_text(&parents), name_size)
		       ? parent
		       : 0;
}

/* A server that forks is followed whole, since one of its processes may wait for another. */
static void follow(struct context *ctx, const struct hop *hop, struct buffer *added)
{
	if (!is_ordinary(hop->pid) || !context_add_to_target(ctx, hop->pid))
		return;
	buffer_printf(added, "%s%s (pid %" PRIu32 ")", added->size ? ", " : "", hop->name,
		      hop->pid);

	uint32_t server = parent_with_same_name(hop->pid);

	if (server)
		context_add_to_target(ctx, server);
}

void follow_culprits(struct dataset *dataset, const struct findings *findings, struct buffer *added)
{
	if (target_is_machine(&dataset->ctx->target))
		return;
	vector_for_each(finding, &findings->list) {
		/* The first hop is the victims. */
		for (size_t i = 1; i < finding->path.count; i++)
			follow(dataset->ctx, &finding->path.items[i], added);
	}
}

void follow_latest_culprits(struct dataset *dataset, const struct display *display)
{
	const struct history *threads = dataset_living_threads(dataset);
	scoped_buffer struct buffer added = { 0 };
	struct findings findings = { 0 };

	if (!threads || !threads->ticks.count || target_is_machine(&dataset->ctx->target))
		return;
	query_findings(dataset, display,
		       tick_window(&threads->ticks.items[threads->ticks.count - 1]), &findings);
	follow_culprits(dataset, &findings, &added);
	findings_free(&findings);
	if (added.size)
		context_warn(dataset->ctx, "following %s", added.bytes);
}
