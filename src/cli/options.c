/* The one table of options. */
#include "cli/options.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/units.h"
#include "bpf/scheduler.h"

#define SHORTEST_INTERVAL_NS (10 * NS_PER_MS)

typedef bool item_handler(struct arguments *arguments, const char *item, struct error *error);

static bool for_each_item(struct arguments *arguments, const char *list, item_handler *handle,
			  struct error *error)
{
	word_list items = { 0 };

	words_split(&items, list, ", \t\n");

	bool valid = items.count || fail(error, "the list is empty");

	vector_for_each(item, &items)
		valid = valid && handle(arguments, *item, error);
	words_free(&items);
	return valid;
}

static bool add_id(id_list *ids, const char *text, struct error *error)
{
	uint64_t id;

	if (!parse_integer(text, &id) || !id || id > INT32_MAX)
		return fail(error, "give numbers between commas, such as 812,907");
	vector_push(ids, (uint32_t)id);
	return true;
}

static bool read_count(const char *text, uint64_t *count, struct error *error)
{
	return (parse_integer(text, count) && *count) || fail(error, "give a whole number above 0");
}

/* A bare number is in seconds. */
static bool read_seconds(const char *text, uint64_t least_ns, uint64_t *ns, struct error *error)
{
	if ((parse_time(text, NS_PER_SECOND, ns) || parse_duration(text, ns)) && *ns >= least_ns)
		return true;
	return fail(error, "give seconds, such as 2 or 0.5, of at least %g",
		    (double)least_ns / NS_PER_SECOND);
}

/* Options that name no view of their own get the one that the command line names. */
static struct view_settings *own_settings(struct arguments *arguments)
{
	return &arguments->request.settings[view_index(arguments->request.views.items[0])];
}

/* Defines the handler of an option, or of an item of its list, from its statements. */
#define HANDLER(function)                                                                          \
	static bool function(struct arguments *arguments,                                          \
			     const char *value __attribute__((unused)),                            \
			     struct error *error __attribute__((unused)))

/* Defines the handler of an option that only stores something. */
#define SETTER(function, field, stored)                                                            \
	HANDLER(function)                                                                          \
	{                                                                                          \
		arguments->field = (stored);                                                       \
		return true;                                                                       \
	}

/* Defines the handler of an option whose value is a list. */
#define LIST_HANDLER(function, item_function)                                                      \
	HANDLER(function)                                                                          \
	{                                                                                          \
		return for_each_item(arguments, value, item_function, error);                      \
	}

SETTER(set_help, action, ACTION_HELP)
SETTER(set_version, action, ACTION_VERSION)
SETTER(set_whole_machine, whole_machine, true)
SETTER(set_cgroup, request.cgroup, value)
SETTER(set_batch, request.batch, true)
SETTER(set_sort, sort, value)
SETTER(set_group_by, group_by, value)
SETTER(set_by_thread, group_by, "thread")
SETTER(set_by_lock, group_by, "lock")
SETTER(set_exact, request.scope.exact, true)
SETTER(set_kallsyms, request.scope.kallsyms, value)
SETTER(set_symfs, request.scope.symfs, value)
SETTER(set_debuginfod, request.scope.debuginfod, true)
SETTER(set_summary, request.export.summary, true)

HANDLER(add_pid)
{
	return add_id(&arguments->request.scope.pids, value, error);
}

HANDLER(add_tid)
{
	return add_id(&arguments->request.scope.tids, value, error);
}

HANDLER(add_cpus)
{
	return cpu_list_parse(&arguments->request.scope.cpus, value) ||
	       fail(error, "give CPUs and ranges, such as 0,2-5");
}

HANDLER(set_duration)
{
	return read_seconds(value, NS_PER_MS, &arguments->request.duration_ns, error);
}

HANDLER(set_interval)
{
	return read_seconds(value, SHORTEST_INTERVAL_NS, &arguments->request.interval_ns, error);
}

HANDLER(set_count)
{
	return read_count(value, &arguments->request.count, error);
}

HANDLER(set_entries)
{
	return read_count(value, &arguments->request.export.entries, error);
}

HANDLER(set_max_stack)
{
	return read_count(value, &arguments->request.export.max_stack, error);
}

HANDLER(set_format)
{
	arguments->request.batch = true;
	arguments->request.export.format = format_named(value);
	return arguments->request.export.format ||
	       fail(error, "the formats are text, json and csv");
}

HANDLER(set_output)
{
	arguments->request.batch = true;
	arguments->request.output = strcmp(value, "-") != 0 ? value : NULL;
	return *value || fail(error, "give a file name, or - for standard output");
}

HANDLER(set_separator)
{
	arguments->request.batch = true;
	arguments->request.export.format = &csv_format;
	arguments->request.export.separator = value;
	for (const char *byte = value; *byte; byte++) {
		if (isalnum((unsigned char)*byte) || strchr("\"\n\r_", *byte))
			return fail(error,
				    "it must not be able to occur in a number or a field's name");
	}
	return *value || fail(error, "give a separator, such as ,");
}

HANDLER(add_stack_filter)
{
	stack_filter_add(&arguments->request.stack_filter, value);
	return true;
}

HANDLER(set_threshold)
{
	arguments->has_threshold = true;
	return parse_duration(value, &arguments->threshold_ns) ||
	       fail(error, "give a duration with its unit, such as 250us, 2ms or 1s");
}

HANDLER(set_off_cpu_threshold)
{
	arguments->has_off_cpu_threshold = true;
	return parse_time(value, NS_PER_MS, &arguments->off_cpu_threshold_ns) ||
	       fail(error, "give milliseconds as a number from 0 to 9223372036854, such as 500");
}

HANDLER(set_stack_size)
{
	const uint64_t limit = USER_PAGES_LIMIT * USER_PAGE / 1024;
	uint64_t kibibytes;

	if (!parse_integer(value, &kibibytes) || kibibytes < 4 || kibibytes > limit)
		return fail(error, "give KiB from 4 to %u", (unsigned)limit);
	arguments->request.scope.stack_bytes = (uint32_t)kibibytes * 1024;
	return true;
}

HANDLER(add_verbosity)
{
	arguments->request.verbosity++;
	arguments->request.export.stacks = true;
	return true;
}

HANDLER(add_kind)
{
	const struct view *view = arguments->request.views.items[0];
	uint64_t kinds = view_kinds_named(view, value);
	scoped_buffer struct buffer known = { 0 };

	own_settings(arguments)->selection.kinds |= kinds;
	for (const struct kind_name *kind = view->kinds; kind->name; kind++)
		buffer_printf(&known, "%s%s", known.size ? ", " : "", kind->name);
	return kinds || fail(error, "'%s' is none of %s", value, buffer_text(&known));
}

/* A handler's name may hold blanks, so only commas part these. */
HANDLER(add_names)
{
	words_split(&own_settings(arguments)->selection.names, value, ",");
	return own_settings(arguments)->selection.names.count || fail(error, "the list is empty");
}

/* As in perf, a word that is all hexadecimal digits is an address. */
HANDLER(add_lock)
{
	struct selection *selection = &own_settings(arguments)->selection;
	char *end;

	errno = 0;

	uint64_t address = strtoull(value, &end, 16);

	if (*end && !isdigit((unsigned char)*value)) {
		vector_push(&selection->names, must_strdup(value));
		return true;
	}
	if (*end || errno || !isxdigit((unsigned char)*value))
		return fail(error, "'%s' is not a 64-bit hexadecimal address", value);
	vector_push(&selection->addresses, address);
	return true;
}

HANDLER(add_field)
{
	const struct column *column = view_column(arguments->request.views.items[0], value);

	if (!column || column->naming)
		return fail(error,
			    "'%s' is none of contended, wait_total, wait_max, wait_min, "
			    "avg_wait, p50, p99, open",
			    value);
	vector_push(&own_settings(arguments)->figures, column);
	return true;
}

LIST_HANDLER(add_pids, add_pid)
LIST_HANDLER(add_tids, add_tid)
LIST_HANDLER(add_kinds, add_kind)
LIST_HANDLER(add_locks, add_lock)
LIST_HANDLER(add_fields, add_field)

const struct option options[] = {
	{ .name = "pid",
	  .letter = 'p',
	  .value = "LIST",
	  .apply = add_pids,
	  .help = "watch these processes and their descendants" },
	{ .name = "tid", .value = "LIST", .apply = add_tids, .help = "watch these threads" },
	{ .name = "cgroup",
	  .value = "PATH",
	  .apply = set_cgroup,
	  .help = "watch this cgroup (v2) and those below it" },
	{ .name = "all-cpus",
	  .letter = 'a',
	  .apply = set_whole_machine,
	  .help = "watch the whole machine while COMMAND runs" },
	{ .name = "cpu",
	  .letter = 'C',
	  .value = "LIST",
	  .apply = add_cpus,
	  .help = "only what begins on these CPUs, such as 0,2-5" },
	{ .name = "batch",
	  .apply = set_batch,
	  .help = "print snapshots instead of opening the screen" },
	{ .name = "duration",
	  .value = "SEC",
	  .apply = set_duration,
	  .help = "end after this long (batch: 2, or COMMAND's life)" },
	{ .name = "interval",
	  .value = "SEC",
	  .apply = set_interval,
	  .help = "refresh period (1); in batch, a snapshot for each" },
	{ .name = "count", .value = "N", .apply = set_count, .help = "end after N intervals" },
	{ .name = "format",
	  .value = "FORMAT",
	  .apply = set_format,
	  .help = "text, json or csv; implies --batch" },
	{ .name = "output",
	  .letter = 'o',
	  .value = "FILE",
	  .apply = set_output,
	  .help = "write snapshots to FILE; implies --batch" },
	{ .name = "sort",
	  .value = "KEY,...",
	  .apply = set_sort,
	  .help = "sort by these columns (total)" },
	{ .name = "entries",
	  .value = "N",
	  .apply = set_entries,
	  .help = "print N rows (text: 20; other formats: all)" },
	{ .name = "group-by",
	  .value = "KEY",
	  .apply = set_group_by,
	  .help = "what one row stands for; see the views above" },
	{ .name = "callstack-filter",
	  .value = "TERMS",
	  .apply = add_stack_filter,
	  .help = "keep stacks with any term in a symbol; !term drops" },
	{ .name = "threshold",
	  .value = "DURATION",
	  .apply = set_threshold,
	  .help = "also list singly each event this long (1ms)" },
	{ .name = "off-cpu-thresh",
	  .value = "MS",
	  .apply = set_off_cpu_threshold,
	  .help = "the same for offcpu, in milliseconds (500)" },
	{ .name = "exact", .apply = set_exact, .help = "take a stack for every wait, at any cost" },
	{ .name = "stack-size",
	  .value = "KIB",
	  .apply = set_stack_size,
	  .help = "copy this much of each user stack (32)" },
	{ .name = "max-stack",
	  .value = "N",
	  .apply = set_max_stack,
	  .help = "print N frames of each stack (all)" },
	{ .name = "kallsyms",
	  .value = "FILE",
	  .apply = set_kallsyms,
	  .help = "take kernel symbols from FILE" },
	{ .name = "symfs",
	  .value = "DIR",
	  .apply = set_symfs,
	  .help = "look for debug files under DIR first" },
	{ .name = "debuginfod",
	  .apply = set_debuginfod,
	  .help = "download debug files from DEBUGINFOD_URLS" },
	{ .name = "verbose",
	  .letter = 'v',
	  .apply = add_verbosity,
	  .help = "print stacks in text; twice, libbpf's log too" },
	{ .name = "help", .letter = 'h', .apply = set_help, .help = "print this" },
	{ .name = "version", .letter = 'V', .apply = set_version, .help = "print the version" },

	{ .view = &kwork_view,
	  .name = "kwork",
	  .letter = 'k',
	  .value = "CLASSES",
	  .apply = add_kinds,
	  .help = "only irq, vector, softirq or workqueue" },
	{ .view = &kwork_view,
	  .name = "name",
	  .letter = 'n',
	  .value = "NAMES",
	  .apply = add_names,
	  .help = "only these, such as NET_RX" },
	{ .view = &kwork_view,
	  .name = "sort",
	  .letter = 's',
	  .value = "KEY,...",
	  .apply = set_sort,
	  .help = "also takes runtime and freq" },
	{ .view = &kwork_view,
	  .name = "with-summary",
	  .letter = 'S',
	  .apply = set_summary,
	  .help = "add the count, runtime, load and time span" },

	{ .view = &lock_view,
	  .name = "callstack-filter",
	  .letter = 'S',
	  .value = "TERMS",
	  .apply = add_stack_filter,
	  .help = "as above" },
	{ .view = &lock_view,
	  .name = "type-filter",
	  .letter = 'Y',
	  .value = "TYPES",
	  .apply = add_kinds,
	  .help = "only these, such as spinlock,rwsem:W" },
	{ .view = &lock_view,
	  .name = "lock-filter",
	  .letter = 'L',
	  .value = "LOCKS",
	  .apply = add_locks,
	  .help = "only these addresses or global symbols" },
	{ .view = &lock_view,
	  .name = "threads",
	  .letter = 't',
	  .apply = set_by_thread,
	  .help = "--group-by thread" },
	{ .view = &lock_view,
	  .name = "lock-addr",
	  .letter = 'l',
	  .apply = set_by_lock,
	  .help = "--group-by lock" },
	{ .view = &lock_view,
	  .name = "key",
	  .letter = 'k',
	  .value = "KEY",
	  .apply = set_sort,
	  .help = "--sort; also takes perf's keys, such as wait_max" },
	{ .view = &lock_view,
	  .name = "field",
	  .letter = 'F',
	  .value = "KEY,...",
	  .apply = add_fields,
	  .help = "show only these figures" },
	{ .view = &lock_view,
	  .name = "entries",
	  .letter = 'E',
	  .value = "N",
	  .apply = set_entries,
	  .help = "as above" },
	{ .view = &lock_view,
	  .name = "field-separator",
	  .letter = 'x',
	  .value = "SEP",
	  .apply = set_separator,
	  .help = "CSV with this separator" },
	{ 0 },
};
