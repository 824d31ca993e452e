/* The defaults of a run, and what follows from its command line. */
#include "session/command_line.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "collect/tasks/live_names.h"

#define DEFAULT_STACK_BYTES (32 << 10)
#define DEFAULT_HISTORY_BYTES (16 << 20)
#define DEFAULT_MEMORY_BYTES (1024 << 20)

void command_line_init(struct command_line *line)
{
	*line = (struct command_line){
		.dataset.capture.stack_bytes = DEFAULT_STACK_BYTES,
		.dataset.capture.memory_bytes = DEFAULT_MEMORY_BYTES,
		.dataset.capture.memory.latency = DEFAULT_LOAD_LATENCY,
		.dataset.capture.memory.least_share = DEFAULT_LEAST_SHARE,
		.history_bytes = DEFAULT_HISTORY_BYTES,
		.export.format = &text_format,
	};
}

void command_line_free(struct command_line *line)
{
	words_free(&line->texts);
	if (line->export.observer)
		line->export.observer->destroy(line->export.observer->context);
	words_free(&line->dataset.capture.memory.events);
	target_free(&line->dataset.target);
}

static bool check_readable(const char *path, struct error *error)
{
	if (path && access(path, R_OK) != 0)
		return fail(error, "cannot read %s: %s", path, strerror(errno));
	return true;
}

bool command_line_resolve(struct command_line *line, struct error *error)
{
	const struct symbol_options *symbols = &line->dataset.symbols;
	struct target *target = &line->dataset.target;

	if (!check_readable(symbols->kallsyms, error) || !check_readable(symbols->vmlinux, error))
		return false;
	if (line->input)
		return true;
	/* A process that is found by name, and exits at once, is no mistake of the user's. */
	if (!target_check(target, error) || !live_names_resolve(target, error))
		return false;
	return !line->cgroup || cgroup_target_find(&target->cgroup, line->cgroup, error);
}

bool command_line_hides_idle(const struct command_line *line)
{
	if (line->idle != IDLE_AUTO)
		return line->idle == IDLE_HIDE;
	if (line->batch && !line->export.format->is_page && !line->export.brief_width)
		return false;
	return line->input ? line->is_demo : target_is_machine(&line->dataset.target);
}

static bool any_view_shows_findings(const struct display *display)
{
	vector_for_each(view, &display->views) {
		if ((*view)->shows_findings)
			return true;
	}
	return false;
}

/* A large file is read in little memory only if its threads and locks can be merged. */
bool command_line_wants_findings(const struct command_line *line, const struct display *display)
{
	if (!line->export.format->shows_findings || line->is_recording)
		return false;
	return !line->input || any_view_shows_findings(display);
}

/* Another view takes what it needs from this one's history, whatever this one's grouping. */
static bool is_read_by_another(const struct display *display, const struct view *view)
{
	vector_for_each(shown, &display->views) {
		if ((*shown)->source.history_of && view_is_input_of(view, *shown))
			return true;
		if (view->source.samples_culprits && view_culprit_column(*shown))
			return true;
	}
	return false;
}

uint32_t command_line_fields_in_use(const struct command_line *line, const struct display *display,
				    const struct view *view)
{
	const struct view_settings *settings = display_read(display, view);
	uint32_t fields = format_fields(line->export.format, view, settings);

	/* Findings tell threads and objects apart whatever the grouping, and so do refined rows. */
	if (line->export.format->has_timeline || view->rows.refinement ||
	    is_read_by_another(display, view) || command_line_wants_findings(line, display) ||
	    any_view_shows_findings(display))
		return BY_EVERYTHING;
	return settings->selection.addresses.count ? fields | BY_ADDRESS : fields;
}

static void describe_ids(struct buffer *out, const char *noun, const id_list *ids)
{
	vector_for_each(id, ids) {
		if (id == ids->items)
			buffer_printf(out, "%s%s %" PRIu32, out->size ? ", " : "", noun, *id);
		else
			buffer_printf(out, ",%" PRIu32, *id);
	}
}

static void describe_processes(struct buffer *out, const struct target *target)
{
	id_list numbered = { .items = target->pids.items,
			     .count = target->pids.count - target->named_pids };

	vector_for_each(name, &target->names) {
		buffer_printf(out, "%s%s", out->size ? ", " : "", name->text);
		if (name->processes == 1)
			buffer_printf(out, " (pid %" PRIu32 ")", name->first_pid);
		else if (name->processes)
			buffer_printf(out, " (%zu processes)", name->processes);
	}
	describe_ids(out, "pid", &numbered);
}

void command_line_describe_target(const struct command_line *line, const struct target *target,
				  struct buffer *out)
{
	if (line->is_demo)
		buffer_puts(out, "demo");
	else if (line->input && !strcmp(line->input, "-"))
		buffer_puts(out, "standard input");
	else if (line->input)
		buffer_puts(out, *base_name(line->input) ? base_name(line->input) : line->input);
	else if (target_is_machine(target))
		buffer_puts(out, "machine");
	/* Its arguments may hold secrets, and screens and reports get passed around. */
	if (target->command)
		buffer_puts(out, base_name(line->command[0]));
	describe_processes(out, target);
	describe_ids(out, "tid", &target->tids);
	if (line->cgroup)
		buffer_printf(out, "%scgroup %s", out->size ? ", " : "", line->cgroup);
	if (target->cpus.count)
		buffer_printf(out, ", %" PRIu32 " CPU%s", target->cpus.count,
			      target->cpus.count > 1 ? "s" : "");
}
