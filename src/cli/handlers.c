/* What each option does with its value. */
#include "cli/handlers.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/spelling.h"
#include "base/units.h"
#include "bpf/lock_pairing.h"
#include "bpf/scheduler.h"
#include "collect/perf/kwork_events.h"
#include "collect/tasks/process_list.h"
#include "views/list.h"

#define LEAST_MEMORY_MIB 64
#define SHORTEST_INTERVAL_NS (10 * NS_PER_MS)
#define RING_BYTES_LIMIT (UINT64_C(1) << 30)

static bool for_each_item(struct arguments *arguments, const char *list, option_handler *handle,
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
	if (parse_integer(text, count) && *count)
		return true;
	return fail(error, "give a whole number above 0");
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
	return &arguments->display.settings[view_index(arguments->display.views.items[0])];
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
SETTER(set_cgroup, line.cgroup, value)
SETTER(set_batch, line.batch, true)
SETTER(set_sort, sort, value)
SETTER(set_group_by, group_by, value)
SETTER(set_follow, line.follows_culprits, true)
SETTER(set_exact, line.dataset.capture.exact, true)
SETTER(set_kallsyms, line.dataset.symbols.kallsyms, value)
SETTER(set_vmlinux, line.dataset.symbols.vmlinux, value)
SETTER(set_quiet, line.quiet, true)
SETTER(set_live, is_live, true)
SETTER(set_off_cpu, adds_offcpu, true)
SETTER(set_data, line.record.has_addresses, true)
SETTER(set_chains, line.dataset.capture.kwork_stacks, true)
SETTER(set_symfs, line.dataset.symbols.symfs, value)
SETTER(set_debuginfod, line.dataset.symbols.debuginfod, true)
SETTER(set_plumbing, line.dataset.symbols.shows_plumbing, true)
SETTER(set_reasons, line.dataset.symbols.reasons, value)
SETTER(set_summary, line.export.summary, true)
SETTER(set_by_thread, group_by, "thread")
SETTER(set_by_lock, group_by, "lock")
SETTER(set_by_owner, group_by, "owner")
SETTER(set_by_cgroup, group_by, "cgroup")

HANDLER(set_weight)
{
	arguments->display.weighs_by_latency = !strcmp(value, "latency");
	return arguments->display.weighs_by_latency || !strcmp(value, "time") ||
	       fail(error, "give time or latency");
}

HANDLER(set_idle)
{
	static const char *const names[] = {
		[IDLE_AUTO] = "auto", [IDLE_SHOW] = "show", [IDLE_HIDE] = "hide"
	};

	for (enum idle_choice choice = 0; choice < ARRAY_SIZE(names); choice++) {
		arguments->line.idle = choice;
		if (!strcmp(value, names[choice]))
			return true;
	}
	return fail(error, "give show, hide or auto");
}

HANDLER(do_nothing)
{
	(void)arguments;
	return true;
}

HANDLER(set_input)
{
	arguments->line.input = value;
	return *value || fail(error, "give a file name, or - for standard input");
}

HANDLER(set_time)
{
	struct window *time = &arguments->line.time;
	scoped_free char *start = must_asprintf("%.*s", (int)strcspn(value, ","), value);
	const char *comma = strchr(value, ',');
	const char *stop = comma ? comma + 1 : "";

	*time = (struct window){ 0 };
	if (!*value || (*start && !parse_time(start, NS_PER_SECOND, &time->start_ns)) ||
	    (*stop && !parse_time(stop, NS_PER_SECOND, &time->end_ns)))
		return fail(error, "give seconds as START,STOP, such as 44005.2,44006 or 44005,");
	if (*stop && time->start_ns >= time->end_ns)
		return fail(error, "STOP must come after START");
	return true;
}

HANDLER(set_source)
{
	static const char *const names[] = {
		[SOURCE_AUTO] = "auto", [SOURCE_BPF] = "bpf", [SOURCE_PERF] = "perf"
	};

	for (enum source_choice choice = 0; choice < ARRAY_SIZE(names); choice++) {
		arguments->line.dataset.capture.source = choice;
		if (!strcmp(value, names[choice]))
			return true;
	}
	return fail(error, "the sources are auto, bpf and perf");
}

HANDLER(set_frequency)
{
	return read_count(value, &arguments->line.record.frequency, error);
}

/* As in perf, a size with its unit will do, and either is rounded up to a power of two. */
HANDLER(set_pages)
{
	static const char units[] = "BKMG";
	const char *unit =
		*value ? strchr(units, toupper((unsigned char)value[strlen(value) - 1])) : NULL;
	scoped_free char *digits = must_asprintf("%.*s", (int)strlen(value) - !!unit, value);
	uint64_t page_bytes = (uint64_t)sysconf(_SC_PAGESIZE), number,
		 *pages = &arguments->line.record.ring_pages;
	uint64_t unit_bytes = unit ? UINT64_C(1) << 10 * (unit - units) : page_bytes;

	if (!parse_integer(digits, &number) || !number || number > RING_BYTES_LIMIT / unit_bytes)
		return fail(error, "give a number of pages, or a size such as 16M, of at most 1G");
	for (*pages = 1; *pages * page_bytes < number * unit_bytes;)
		*pages *= 2;
	return true;
}

HANDLER(add_pids)
{
	return process_list_parse(&arguments->line.dataset.target, value, error);
}

static HANDLER(add_tid)
{
	return add_id(&arguments->line.dataset.target.tids, value, error);
}

HANDLER(add_cpus)
{
	return cpu_list_parse(&arguments->line.dataset.target.cpus, value) ||
	       fail(error, "give CPUs and ranges, such as 0,2-5");
}

HANDLER(set_duration)
{
	return read_seconds(value, NS_PER_MS, &arguments->line.duration_ns, error);
}

HANDLER(set_interval)
{
	return read_seconds(value, SHORTEST_INTERVAL_NS, &arguments->line.interval_ns, error);
}

HANDLER(set_count)
{
	return read_count(value, &arguments->line.count, error);
}

HANDLER(set_entries)
{
	return read_count(value, &arguments->line.export.entries, error);
}

HANDLER(set_max_stack)
{
	return read_count(value, &arguments->line.export.max_stack, error);
}

HANDLER(set_format)
{
	struct guess guess = { .typed = value };

	for (const struct format *const *format = formats; *format; format++)
		guess_consider(&guess, (*format)->name);
	arguments->line.batch = true;
	arguments->has_format = true;
	arguments->line.export.format = format_named(value);
	return arguments->line.export.format ||
	       fail(error,
		    "the formats are text, json, csv, folded, pprof, prometheus, html, svg and "
		    "trace%s",
		    guess_describe(&guess, "").text);
}

HANDLER(set_output)
{
	arguments->line.batch = true;
	arguments->outputs_to_stdout = !strcmp(value, "-");
	arguments->line.output = arguments->outputs_to_stdout ? NULL : value;
	return *value || fail(error, "give a file name, or - for standard output");
}

HANDLER(set_separator)
{
	arguments->line.batch = true;
	arguments->has_format = true;
	arguments->line.export.format = &csv_format;
	arguments->line.export.separator = value;
	for (const char *byte = value; *byte; byte++) {
		if (isalnum((unsigned char)*byte) || strchr("\"\n\r_", *byte))
			return fail(error,
				    "it must not be able to occur in a number or a field's name");
	}
	return *value || fail(error, "give a separator, such as ,");
}

HANDLER(add_stack_filter)
{
	stack_filter_add(&arguments->display.stack_filter, value);
	return true;
}

bool read_duration(const char *text, uint64_t *ns, struct error *error)
{
	return parse_duration(text, ns) ||
	       fail(error, "give a duration with its unit, such as 250us, 2ms or 1s");
}

HANDLER(set_threshold)
{
	arguments->has_threshold = true;
	return read_duration(value, &arguments->threshold_ns, error);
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
	arguments->line.dataset.capture.stack_bytes = (uint32_t)kibibytes * 1024;
	arguments->line.dataset.capture.perf_copies_stacks = true;
	return true;
}

HANDLER(add_verbosity)
{
	arguments->line.verbosity++;
	arguments->line.export.stacks = true;
	arguments->line.dataset.capture.memory.is_verbose = true;
	return true;
}

static HANDLER(add_kind)
{
	const struct view *view = arguments->display.views.items[0];
	uint64_t kinds = view_kinds_named(view, value);
	scoped_buffer struct buffer known = { 0 };

	own_settings(arguments)->selection.kinds |= kinds;
	arguments->line.dataset.capture.counts_parked |= kinds >> LOCK_PARKED & 1;
	if (view == &kwork_view)
		arguments->line.dataset.capture.kwork_classes |= kinds;
	for (const struct kind_name *kind = view->kinds; kind->name; kind++)
		buffer_printf(&known, "%s%s", known.size ? ", " : "", kind->name);
	return kinds || fail(error, "'%s' is none of %s", value, buffer_text(&known));
}

static HANDLER(add_perf_class)
{
	if (strcmp(value, "sched") != 0)
		return add_kind(arguments, value, error);
	arguments->line.dataset.capture.kwork_classes |= KWORK_ALL_SWITCHES;
	return true;
}

/* An interrupt handler's name may hold blanks, so only commas separate these. */
HANDLER(add_names)
{
	words_split(&own_settings(arguments)->selection.names, value, ",");
	return own_settings(arguments)->selection.names.count || fail(error, "the list is empty");
}

/* As in perf, a word that is all hexadecimal digits is an address. */
static HANDLER(add_lock)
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

static HANDLER(add_field)
{
	const struct column *column = view_column(arguments->display.views.items[0], value);

	if (!column || column->is_key)
		return fail(error,
			    "'%s' is none of contended, wait_total, wait_max, wait_min, "
			    "avg_wait, p50, p99, open",
			    value);
	vector_push(&own_settings(arguments)->metrics, column);
	return true;
}

LIST_HANDLER(add_tids, add_tid)
LIST_HANDLER(add_kinds, add_kind)
LIST_HANDLER(add_perf_classes, add_perf_class)
LIST_HANDLER(add_locks, add_lock)
LIST_HANDLER(add_fields, add_field)

HANDLER(set_overhead)
{
	uint64_t *share = &arguments->line.dataset.capture.overhead.share;
	size_t length = strlen(value);
	scoped_free char *number =
		must_asprintf("%.*s", (int)(length - (length && value[length - 1] == '%')), value);

	arguments->has_overhead = true;
	*share = 0;
	if (!strcasecmp(value, "off"))
		return true;
	return (parse_time(number, SHARE_UNIT / 100, share) && *share && *share <= SHARE_UNIT) ||
	       fail(error, "give a percentage of the machine above 0 and up to 100, or off");
}

HANDLER(set_max_memory)
{
	uint64_t mebibytes;

	if (!parse_integer(value, &mebibytes) || mebibytes < LEAST_MEMORY_MIB ||
	    mebibytes > UINT32_MAX)
		return fail(error, "give %d MiB or more", LEAST_MEMORY_MIB);
	arguments->line.dataset.capture.memory_bytes = mebibytes << 20;
	return true;
}
