/* Completes and checks the arguments, once the whole command line has been read. */
#include "cli/finish.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/sort_keys.h"
#include "export/brief.h"
#include "views/list.h"

#define DEFAULT_OVERHEAD (SHARE_UNIT / 100)
#define FULL_TRACING_NS (10 * NS_PER_SECOND)
#define EVENTS_THRESHOLD_NS (100 * NS_PER_US)

void arguments_add_view(struct arguments *arguments, const struct view *view)
{
	if (arguments->line.is_recording && view->recording.instead) {
		for (const struct view *const *other = view->recording.instead; *other; other++)
			arguments_add_view(arguments, *other);
	} else if (!view_list_has(&arguments->display.views, view)) {
		vector_push(&arguments->display.views, view);
	}
}

void arguments_choose_format(struct arguments *arguments)
{
	struct command_line *line = &arguments->line;
	const struct format *format = line->output ? format_of_file(line->output) : NULL;

	if (format && !arguments->has_format && !line->is_recording)
		line->export.format = format;
}

static bool finish_recording(struct arguments *arguments, struct error *error)
{
	struct capture_options *capture = &arguments->line.dataset.capture;
	struct record_options *record = &arguments->line.record;
	const view_list *named = &arguments->display.views;
	const char *path = arguments->line.output;
	const struct format *format = path ? format_of_file(path) : NULL;

	if (arguments->outputs_to_stdout)
		return fail(error, "a recording cannot go to standard output. Give -o a file");
	if (format && (format->is_page || ends_with(path, trace_format.extension)))
		return fail(error,
			    "record writes a recording, not %s. Leave out record, or record first "
			    "and then run: pxtop -i " DEFAULT_RECORDING " -o %.200s",
			    format->name, path);
	arguments->line.batch = true;
	capture->keeps_addresses = true;
	record->samples_cpu = arguments->adds_offcpu || record->has_addresses || record->frequency;
	record->has_threshold = arguments->has_threshold;
	record->threshold_ns = arguments->threshold_ns;
	capture->omits_culprit_runs = true;
	if (arguments->adds_offcpu)
		arguments_add_view(arguments, &offcpu_view);
	/* The cpu view reads the samples of perf's own event just as well, and a file needs one. */
	if (record->samples_cpu)
		view_list_remove(&arguments->display.views, &cpu_view);

	bool has_default_views = !named->count && !record->samples_cpu;
	bool has_offcpu_options = capture->exact || capture->perf_copies_stacks ||
				  capture->source == SOURCE_BPF || arguments->has_off_cpu_threshold;

	if (has_offcpu_options && !has_default_views && !view_list_has(named, &offcpu_view) &&
	    !view_list_has(named, &cpu_view))
		return fail(error, "--exact, --stack-size, --off-cpu-thresh and --source bpf have "
				   "an effect only on a recording of offcpu or cpu");
	return true;
}

/* The screen can start c2c later, and a recording may turn out to have it. */
static bool check_memory_options(const struct arguments *arguments, struct error *error)
{
	const struct command_line *line = &arguments->line;
	const struct memory_options *memory = &line->dataset.capture.memory;
	const struct display *display = &arguments->display;
	bool may_run = !line->batch || arguments->action == ACTION_DIFF ||
		       (line->input && !display->names_views) ||
		       view_list_has(&display->views, &c2c_view);

	if (arguments->has_memory_options && !may_run)
		return fail(error, "the options of c2c have no effect unless that view is named");
	if (memory->only_user && memory->only_kernel)
		return fail(error, "--all-user cannot go with --all-kernel");
	if (memory->engine == ENGINE_SOFTWARE && (memory->events.count || memory->has_own_latency))
		return fail(error, "--event and --ldlat are the hardware engine's");
	return true;
}

static bool check_output(const struct arguments *arguments, struct error *error)
{
	const struct command_line *line = &arguments->line;
	const struct format *format = line->export.format;

	if (line->batch && arguments->screen_option)
		return fail(error, "%s has an effect only on the screen", arguments->screen_option);
	if (format->fields && line->export.max_stack)
		return fail(error, "--max-stack has no effect on %s", format->name);
	if (!format->needs_file || line->output)
		return true;
	if (line->interval_ns || line->count > 1)
		return fail(error,
			    "one %s file holds one interval. Give -o a file for each to replace",
			    format->name);
	return !isatty(STDOUT_FILENO) ||
	       fail(error, "%s is no text for a terminal. Give -o a file, such as pxtop%s",
		    format->name, format->extension);
}

static bool check_views_have_events(const struct arguments *arguments, struct error *error)
{
	const struct format *format = arguments->line.export.format;
	scoped_buffer struct buffer fitting = { 0 };

	if (!format->is_of_events)
		return true;
	vector_for_each(view, &arguments->display.views) {
		if (view_lists_events(*view))
			return true;
	}
	views_describe(view_lists_events, "or", &fitting);
	return fail(error, "a %s is made of single events, so name %s, or no view", format->name,
		    buffer_text(&fitting));
}

static void choose_default_views(struct arguments *arguments)
{
	const struct command_line *line = &arguments->line;
	bool has_room = line->export.format->is_page && arguments->action != ACTION_DIFF;

	for (size_t i = 0; i < view_count && !line->record.samples_cpu; i++) {
		if (!views[i]->runs_only_if_named &&
		    (has_room || !views[i]->is_printed_only_if_named) &&
		    !(line->is_recording && views[i]->recording.instead))
			vector_push(&arguments->display.views, views[i]);
	}
}

/* The configuration, which may have chosen another, does not apply to these formats. */
static void choose_groupings_for_programs(struct arguments *arguments)
{
	const struct format *format = arguments->line.export.format;

	for (size_t i = 0; i < view_count && format != &text_format && !format->is_page; i++)
		arguments->display.settings[i].grouping = &views[i]->groupings[0];
}

/* The screen can turn to any view. */
static bool check_weight(const struct arguments *arguments, struct error *error)
{
	vector_for_each(view, &arguments->display.views) {
		if ((*view)->is_profile)
			return true;
	}
	return !arguments->display.weighs_by_latency || !arguments->line.batch ||
	       fail(error, "--weight has an effect only on the cpu and wall views");
}

/* Each event costs something to send live. A file's waits cost nothing, so it gives them all. */
static void lower_thresholds(struct command_line *line)
{
	for (size_t i = 0; i < view_count; i++) {
		bool takes_all = line->input && !views[i]->source.is_machine_wide;

		if (view_lists_events(views[i]))
			line->dataset.thresholds[i] = (struct threshold_choice){
				.is_given = true, .ns = takes_all ? 0 : EVENTS_THRESHOLD_NS
			};
	}
}

static void choose_thresholds(struct arguments *arguments)
{
	struct threshold_choice *thresholds = arguments->line.dataset.thresholds;

	if (arguments->line.export.format->is_of_events) {
		lower_thresholds(&arguments->line);
		arguments->line.dataset.capture.takes_any_threshold =
			!arguments->has_threshold && !arguments->has_off_cpu_threshold;
	}
	for (size_t i = 0; i < view_count && arguments->has_threshold; i++) {
		if (!views[i]->is_profile)
			thresholds[i] = (struct threshold_choice){ .is_given = true,
								   .ns = arguments->threshold_ns };
	}
	if (arguments->has_off_cpu_threshold)
		thresholds[view_index(&offcpu_view)] =
			(struct threshold_choice){ .is_given = true,
						   .ns = arguments->off_cpu_threshold_ns };
}

/*
 * Only a run that may be left on has a budget unasked. If someone awaits its first answer, that is
 * traced fully.
 */
void arguments_choose_overhead(struct arguments *arguments)
{
	struct command_line *line = &arguments->line;
	struct overhead_options *overhead = &line->dataset.capture.overhead;
	bool has_fixed_end = line->duration_ns || line->count || line->command ||
			     (line->batch && !line->interval_ns);

	overhead->interval_ns = line->interval_ns;
	if (line->is_watching && !arguments->has_overhead)
		overhead->share = DEFAULT_OVERHEAD;
	if (arguments->has_overhead || line->is_watching || has_fixed_end || line->input ||
	    line->is_recording || line->awaits_interrupt || line->dataset.capture.exact)
		return;
	overhead->share = DEFAULT_OVERHEAD;
	overhead->grace_ns = FULL_TRACING_NS;
}

/* An option that says how to show the tables asks for the tables. */
static bool wants_brief_report(const struct arguments *arguments)
{
	const struct command_line *line = &arguments->line;
	const struct export_options *export = &line->export;

	if (arguments->action != ACTION_RUN || !line->batch || line->is_recording ||
	    line->is_watching || export->format != &text_format)
		return false;
	return !arguments->display.names_views && !export->stacks && !export->entries &&
	       !export->max_stack && !arguments->group_by && !arguments->sort &&
	       !arguments->has_threshold && !arguments->has_off_cpu_threshold &&
	       !arguments->display.stack_filter.terms.count &&
	       !arguments->display.weighs_by_latency;
}

static uint32_t report_width(const struct command_line *line)
{
	struct winsize size;

	if (line->output || ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) || !size.ws_col)
		return BRIEF_WIDTH;
	return size.ws_col;
}

void arguments_choose_report(struct arguments *arguments)
{
	if (wants_brief_report(arguments))
		arguments->line.export.brief_width = report_width(&arguments->line);
}

bool arguments_finish(struct arguments *arguments, struct error *error)
{
	struct command_line *line = &arguments->line;
	struct display *display = &arguments->display;
	struct target *target = &line->dataset.target;
	bool has_target = target_lists_tasks(target) || line->cgroup;

	if (line->is_recording && !finish_recording(arguments, error))
		return false;
	line->batch |= line->is_watching;
	if (arguments->whole_machine && has_target)
		return fail(error,
			    "-a watches the whole machine, so it cannot go with -p, --tid or "
			    "--cgroup");
	if (line->dataset.capture.exact && line->dataset.capture.overhead.share)
		return fail(error, "--exact cannot keep to an --overhead");
	/* Beside another target, the command only sets the length of the run. */
	target->command = line->command && !has_target && !arguments->whole_machine;
	display->names_views = display->views.count;
	if (!display->names_views)
		choose_default_views(arguments);
	choose_groupings_for_programs(arguments);
	choose_thresholds(arguments);
	if (!check_memory_options(arguments, error) || !check_weight(arguments, error) ||
	    !check_output(arguments, error) || !check_views_have_events(arguments, error))
		return false;
	if (arguments->group_by && !apply_grouping(display, arguments->group_by, error))
		return false;
	return !arguments->sort || apply_sorting(display, arguments->sort, error);
}
