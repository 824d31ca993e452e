/* Makes a run behave as one of perf's commands does: its input, classes, sort keys and layout. */
#include <string.h>

#include "base/spelling.h"
#include "bpf/lock_pairing.h"
#include "cli/perf_commands.h"
#include "collect/perf/kwork_events.h"
#include "views/kwork/perf_report.h"
#include "views/list.h"

static bool translate_sort(const struct perf_command *command, const char *list,
			   struct buffer *sort, struct error *error)
{
	scoped_buffer struct buffer known = { 0 };
	word_list keys = { 0 };
	bool valid = true;

	for (const struct alias *key = command->sort_keys; key->name; key++)
		buffer_printf(&known, " %s", key->name);
	words_split(&keys, list, ", ");
	vector_for_each(name, &keys) {
		const struct alias *key = command->sort_keys;
		struct guess guess = { .typed = *name };

		for (; key->name && strcmp(key->name, *name) != 0; key++)
			guess_consider(&guess, key->name);
		if (key->name)
			buffer_printf(sort, "%s,", key->column);
		else
			valid = fail(error, "unknown sort key '%.40s'%s: %s has%s", *name,
				     guess_describe(&guess, "").text, command->word, known.bytes);
	}
	words_free(&keys);
	return valid;
}

static bool check_contention(const struct arguments *arguments, struct error *error)
{
	const char *separator = arguments->line.export.separator;
	const struct column *key =
		arguments->sort ? view_column(&lock_view, arguments->sort) : &column_total;

	if (arguments->line.cgroup && strchr(arguments->line.cgroup, ','))
		return fail(error, "-G takes one cgroup, with those below it");
	if (!key || key->is_key || key->unit == UNIT_FLAG)
		return fail(error,
			    "unknown sort key '%.40s': give one of contended wait_total "
			    "wait_max wait_min avg_wait",
			    arguments->sort);
	return !separator || !strpbrk(separator, ":+.") ||
	       fail(error, "the separator must not hold : + or . since callers and stacks do");
}

/* perf knows no futex, so those are shown only if -Y names them. */
static void keep_to_perf(struct arguments *arguments, struct selection *selection)
{
	bool has_futexes = selection->kinds >> LOCK_FUTEX;

	arguments->line.dataset.capture.perf_compatible =
		!has_futexes && !(arguments->group_by && !strcmp(arguments->group_by, "owner"));
	if (!selection->kinds)
		selection->kinds = (UINT64_C(1) << LOCK_FUTEX) - 1;
}

bool perf_command_apply(const struct perf_command *command, struct arguments *arguments,
			struct buffer *sort, struct error *error)
{
	struct command_line *line = &arguments->line;
	struct capture_options *capture = &line->dataset.capture;
	struct selection *selection =
		&arguments->display.settings[view_index(command->view)].selection;
	bool is_top = command->format == &perf_top_format;

	line->batch = line->awaits_interrupt = true;
	if (!capture->kwork_classes && (!command->format || is_top))
		capture->kwork_classes = KWORK_ALL_CLASSES | KWORK_ALL_SWITCHES;
	else if (is_top)
		capture->kwork_classes |= KWORK_ALL_SWITCHES;
	else if (command->format && (capture->kwork_classes & KWORK_ALL_SWITCHES))
		return fail(error, "only kwork top reports the class sched");
	/* Given -k sched alone, top takes no interrupt off a task. */
	if (is_top && !(capture->kwork_classes & KWORK_ALL_CLASSES))
		selection->kinds = 1U << KWORK_WORKQUEUE;
	if (command->view == &lock_view)
		keep_to_perf(arguments, selection);
	if (!command->format)
		return true;
	if (arguments->is_live && line->input)
		return fail(error, "-b traces live, so it cannot go with -i");
	if (!arguments->is_live && line->command)
		return fail(error, "unexpected '%s'. A command needs -b, which traces live",
			    line->command[0]);
	if (!arguments->is_live && !line->input)
		line->input = DEFAULT_RECORDING;
	if (is_top && arguments->is_live)
		capture->source = SOURCE_PERF;
	capture->omits_self_time = true;
	line->export.format = command->format;
	line->export.omits_titles = line->quiet;
	if (command->format->observe)
		capture->observer = line->export.observer =
			command->format->observe(&line->export, selection);
	if (command->view == &lock_view)
		return check_contention(arguments, error);
	capture->keeps_addresses = command->view == &c2c_view;
	if (!command->sort_keys || !(arguments->sort || command->default_sort))
		return true;
	if (!translate_sort(command, arguments->sort ? arguments->sort : command->default_sort,
			    sort, error))
		return false;
	arguments->sort = buffer_text(sort);
	line->export.sorts_by_tid = starts_with(arguments->sort, "id");
	return true;
}
