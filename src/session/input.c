/* Opens the recording that a command line names. */
#include "session/input.h"

#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "dataset/playback.h"
#include "dataset/store_playback.h"
#include "recording/recorded_names.h"
#include "recording/store/plan.h"
#include "session/demo.h"

static void do_nothing(int signal)
{
	(void)signal;
}

/*
 * Ctrl-C ends the recorder at the other end of a pipe too, and its
 * last records are still to come.
 */
static struct recording *open_file(const char *path, const struct progress *progress,
				   struct error *error)
{
	struct sigaction once = { .sa_handler = do_nothing, .sa_flags = SA_RESETHAND | SA_RESTART },
			 before;
	struct stat status;
	bool is_piped =
		!strcmp(path, "-") && !fstat(STDIN_FILENO, &status) && S_ISFIFO(status.st_mode);

	sigaction(SIGINT, is_piped ? &once : NULL, &before);

	struct recording *recording = recording_open(path, progress, true, error);

	sigaction(SIGINT, &before, NULL);
	return recording;
}

static struct recording *open_demo(const struct progress *progress, struct error *error)
{
	scoped_fd int fd = demo_open(error);
	scoped_free char *path = must_asprintf(DESCRIPTOR_DIRECTORY "%d", fd);

	return fd < 0 ? NULL : recording_open(path, progress, true, error);
}

/* Only pxtop's own samples say who waited for them. */
static bool explains_culprits_of(const struct dataset *dataset, const struct view *view,
				 const struct view *reader)
{
	if (!view->source.samples_culprits || !view_culprit_column(reader))
		return false;
	return dataset->store ||
	       (playback_has_ticks(dataset, view) && playback_has_ticks(dataset, reader));
}

static bool is_played(const struct dataset *dataset, const struct command_line *line,
		      const struct display *display, const struct view *view)
{
	if (view_owning_history(view) != view)
		return false;
	/* The screen can turn to any view, and a file is played only once. */
	if (!line->batch)
		return true;
	vector_for_each(shown, &display->views) {
		if (view_owning_history(*shown) == view || view_is_input_of(view, *shown) ||
		    explains_culprits_of(dataset, view, *shown))
			return true;
	}
	return false;
}

static uint32_t fields_to_keep(const struct command_line *line, const struct display *display,
			       const struct view *view)
{
	return line->batch ? command_line_fields_in_use(line, display, view) : BY_EVERYTHING;
}

static bool explain_emptiness(const struct dataset *dataset, const struct display *display,
			      struct error *error)
{
	const struct recording *recording = dataset->recording;
	scoped_buffer struct buffer events = { 0 };

	vector_for_each(view, &display->views) {
		if (display->views.count == 1 || recording->format_error.message[0] ||
		    playback_has_view(dataset, *view))
			return fail(error, "%s", dataset_view_problem(dataset, *view));
	}
	recording_list_events(recording, &events);
	return fail(error, "%.100s has nothing for %s: it holds %.250s. Record with: %s",
		    recording->input.file->path, display->names_views ? "these views" : "any view",
		    buffer_text(&events),
		    display->names_views ? view_record_command(display->views.items[0])
					 : "pxtop record");
}

static bool add_views(struct dataset *dataset, const struct command_line *line,
		      struct display *display, struct error *error)
{
	for (size_t i = 0; i < view_count && !display->names_views; i++) {
		if (views[i]->runs_only_if_named && playback_has_view(dataset, views[i]))
			vector_push(&display->views, views[i]);
		if (views[i]->recording.is_optional && !playback_has_view(dataset, views[i]))
			view_list_remove(&display->views, views[i]);
	}
	for (size_t i = 0; i < view_count; i++) {
		if (is_played(dataset, line, display, views[i]))
			playback_add_view(dataset, views[i],
					  fields_to_keep(line, display, views[i]), !line->batch);
	}
	vector_for_each(view, &display->views) {
		if (dataset_view_runs(dataset, *view))
			return true;
	}
	return explain_emptiness(dataset, display, error);
}

static bool check_options_for_store(const struct command_line *line, struct error *error)
{
	const struct capture_options *capture = &line->dataset.capture;

	if (line->time.start_ns || line->time.end_ns)
		return fail(error, "--time has no effect on a store. Give --since and --until");
	if (line->dataset.target.cpus.count)
		return fail(error, "a store's waits were counted by thread, not by CPU. Give -C to "
				   "pxtop watch instead");
	if (capture->observer || capture->source == SOURCE_PERF)
		return fail(error, "a store has no single perf events. Use pxtop record for those");
	return true;
}

static struct dataset *open_store(const struct command_line *line, const struct display *display,
				  struct error *error)
{
	struct store *store =
		check_options_for_store(line, error) ? store_open(line->input, error) : NULL;
	struct dataset *dataset =
		store ? dataset_create_of_store(&line->dataset, store, error) : NULL;

	if (!dataset)
		return NULL;
	for (size_t i = 0; i < view_count; i++) {
		if (is_played(dataset, line, display, views[i]))
			store_playback_add_view(dataset, views[i],
						fields_to_keep(line, display, views[i]));
	}
	vector_for_each(view, &display->views) {
		if (dataset_view_runs(dataset, *view))
			return dataset;
	}
	error_set(error, "%s", dataset_view_problem(dataset, display->views.items[0]));
	dataset_destroy(dataset);
	return NULL;
}

struct dataset *input_open(struct command_line *line, struct display *display,
			   struct progress_bar *bar, struct error *error)
{
	const struct run_observer *observer = line->dataset.capture.observer;
	struct progress progress = progress_bar_start(bar);

	if (!line->is_demo && is_store(line->input))
		return open_store(line, display, error);
	/* A report that prints as it goes is its own sign of progress. */
	if (observer && !observer->see_switch && isatty(STDOUT_FILENO))
		progress.report = NULL;

	struct recording *recording = line->is_demo ? open_demo(&progress, error)
						    : open_file(line->input, &progress, error);

	progress_bar_clear(bar);
	if (recording && !recorded_names_resolve(recording, &line->dataset.target, error)) {
		recording_close(recording);
		return NULL;
	}

	struct dataset *dataset =
		recording ? dataset_create(&line->dataset, recording, error) : NULL;

	if (!dataset)
		return NULL;
	playback_init(dataset, &progress);
	if (add_views(dataset, line, display, error))
		return dataset;
	dataset_destroy(dataset);
	return NULL;
}

static bool begin_store(struct dataset *dataset, const struct command_line *line,
			struct error *error)
{
	const struct store *store = dataset->store;
	uint64_t interval_ns =
		line->interval_ns || !line->count ? line->interval_ns : NS_PER_SECOND;
	struct wall_range wanted;

	return time_range_resolve(line->times, store->extent, store->path, &wanted, error) &&
	       store_playback_begin(dataset, wanted, line->batch ? interval_ns : 0, error);
}

bool input_begin(struct dataset *dataset, const struct command_line *line, struct error *error)
{
	struct window bounds = line->time;

	if (dataset->store)
		return begin_store(dataset, line, error);
	if (time_range_is_given(line->times) &&
	    !playback_choose_bounds(dataset, line->times, &bounds, error))
		return false;

	/* The time that perf has summed belongs to no part of the file, so the screen shows it
	 * whole. */
	bool has_intervals = line->batch ? line->interval_ns || line->count
					 : !dataset->recording->input.has_sums;

	return playback_begin(dataset, bounds, has_intervals, error);
}
