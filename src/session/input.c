/* Opens the recording that a command line names. */
#include "session/input.h"

#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "dataset/playback.h"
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
	scoped_free char *path = must_asprintf("/proc/self/fd/%d", fd);

	return fd < 0 ? NULL : recording_open(path, progress, true, error);
}

/* Only pxtop's own samples say who waited for them. */
static bool explains_culprits_of(const struct dataset *dataset, const struct view *view,
				 const struct view *reader)
{
	return view->source.samples_culprits && view_culprit_column(reader) &&
	       playback_has_ticks(dataset, view) && playback_has_ticks(dataset, reader);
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
		if (!is_played(dataset, line, display, views[i]))
			continue;
		if (line->batch)
			playback_add_view(dataset, views[i],
					  command_line_fields_in_use(line, display, views[i]),
					  false);
		else
			playback_add_view(dataset, views[i], BY_EVERYTHING, true);
	}
	vector_for_each(view, &display->views) {
		if (dataset_view_runs(dataset, *view))
			return true;
	}
	return explain_emptiness(dataset, display, error);
}

struct dataset *input_open(const struct command_line *line, struct display *display,
			   struct progress_bar *bar, struct error *error)
{
	const struct run_observer *observer = line->dataset.capture.observer;
	struct progress progress = progress_bar_start(bar);

	/* A report that prints as it goes is its own sign of progress. */
	if (observer && !observer->see_switch && isatty(STDOUT_FILENO))
		progress.report = NULL;

	struct recording *recording = line->is_demo ? open_demo(&progress, error)
						    : open_file(line->input, &progress, error);

	progress_bar_clear(bar);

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

bool input_begin(struct dataset *dataset, const struct command_line *line, struct error *error)
{
	/* The time that perf has summed belongs to no part of the file, so the screen shows it
	 * whole. */
	bool has_intervals = line->batch ? line->interval_ns || line->count
					 : !dataset->recording->input.has_sums;

	return playback_begin(dataset, line->time, has_intervals, error);
}
