/* The tables of perf's own commands and options, and how a command line is matched to them. */
#include "cli/perf_commands.h"

#include "base/spelling.h"
#include "views/c2c/perf_report.h"
#include "views/kwork/perf_report.h"
#include "views/list.h"
#include "views/lock/perf_contention.h"

#define SHORTEST_SUBCOMMAND 3

/* An option that has the same name in pxtop. */
#define SAME(option_letter, option_name)                                                           \
	{                                                                                          \
		.letter = (option_letter), .name = (option_name), .means = (option_name)           \
	}
#define OPTIONS(...)                                                                               \
	(const struct perf_option[])                                                               \
	{                                                                                          \
		__VA_ARGS__,                                                                       \
		{                                                                                  \
			0                                                                          \
		}                                                                                  \
	}

/* pxtop never refuses a file for its owner, which is all that --force is for. */
#define FORCE                                                                                      \
	{                                                                                          \
		.letter = 'f', .name = "force", .means = "already"                                 \
	}
#define KWORK_FILTERS SAME('C', "cpu"), SAME('i', "input"), SAME('n', "name"), SAME(0, "time")
#define KWORK_TABLE KWORK_FILTERS, SAME('b', "use-bpf"), SAME('s', "sort")

static const struct perf_options kwork_options = {
	.supported = OPTIONS(FORCE, { .letter = 'k', .name = "kwork", .means = "perf-classes" },
			     SAME('v', "verbose"), SAME('h', "help")),
	.lacking = "D,dump-raw-trace",
};

static const struct perf_options lock_options = {
	.supported = OPTIONS(FORCE, SAME('i', "input"), SAME('q', "quiet"), SAME('v', "verbose"),
			     SAME('h', "help"), SAME(0, "kallsyms"), SAME(0, "vmlinux"),
			     SAME(0, "output")),
	.lacking = "D,dump-raw-trace",
};

static const struct perf_options c2c_options = {
	.supported = OPTIONS(SAME('v', "verbose"), SAME('h', "help")),
};

static const struct perf_options c2c_record_options = {
	.supported = OPTIONS(SAME('e', "event"), SAME('l', "ldlat"), SAME('u', "all-user"),
			     SAME('k', "all-kernel"), SAME(0, "engine"), SAME(0, "no-watch"),
			     SAME(0, "min-share")),
};

static const struct perf_option record_options[] = {
	SAME('a', "all-cpus"),
	SAME('C', "cpu"),
	SAME('G', "cgroup"),
	SAME('g', "call-chains"),
	SAME('m', "mmap-pages"),
	SAME('o', "output"),
	SAME('p', "pid"),
	SAME('q', "quiet"),
	SAME('t', "tid"),
	SAME(0, "vmlinux"),
	{ .letter = 'P', .name = "period", .means = "already" },
	{ .letter = 'R', .name = "raw-samples", .means = "already" },
	{ .letter = 'T', .name = "timestamp", .means = "already" },
	{ .letter = 'N', .name = "no-buildid-cache", .means = "already" },
	{ .name = "sample-cpu", .means = "already" },
	{ .name = "sample-identifier", .means = "already" },
	{ 0 },
};

const char perf_record_lacking[] =
	"b,branch-any B,no-buildid c,count d,data D,delay e,event F,freq I,intr-regs i,no-inherit "
	"j,branch-filter k,clockid n,no-samples r,realtime S,snapshot s,stat u,uid W,weight "
	"z,compression-level affinity aio all-cgroups all-kernel all-user aux-sample buildid-all "
	"buildid-mmap call-graph code-page-size control data-page-size debuginfod dry-run "
	"exclude-perf filter kcore kernel-callchains max-size mmap-flush namespaces no-bpf-event "
	"no-buffering num-thread-synthesize off-cpu overwrite per-thread phys-data "
	"proc-map-timeout "
	"running-time setup-filter strict-freq switch-events switch-max-files switch-output "
	"switch-output-event synth tail-synthesize threads timestamp-boundary timestamp-filename "
	"transaction user-callchains user-regs";

const struct perf_command perf_commands[] = {
	{ .view = &kwork_view,
	  .word = "record",
	  .options = { .supported = record_options, .lacking = perf_record_lacking } },
	{ .view = &kwork_view,
	  .word = "report",
	  .format = &perf_report_format,
	  .options.supported = OPTIONS(KWORK_TABLE, SAME('S', "with-summary")),
	  .default_sort = "runtime,max,count",
	  .sort_keys = (const struct alias[]){ { .name = "runtime", .column = "total" },
					       { .name = "max", .column = "max" },
					       { .name = "count", .column = "count" },
					       { .name = "freq", .column = "count" },
					       { .name = "id", .column = "id" },
					       { 0 } } },
	{ .view = &kwork_view,
	  .word = "latency",
	  .format = &perf_latency_format,
	  .options.supported = OPTIONS(KWORK_TABLE),
	  .default_sort = "avg,max,count",
	  .sort_keys = (const struct alias[]){ { .name = "avg", .column = "delay_avg" },
					       { .name = "max", .column = "delay_max" },
					       { .name = "count", .column = "delay_count" },
					       { .name = "freq", .column = "delay_count" },
					       { .name = "id", .column = "id" },
					       { 0 } } },
	{ .view = &kwork_view,
	  .word = "timehist",
	  .format = &perf_timehist_format,
	  .options.supported = OPTIONS(
		  KWORK_FILTERS, { .letter = 'g', .name = "call-graph", .means = "show-chains" },
		  SAME('k', "vmlinux"), SAME(0, "kallsyms"), SAME(0, "max-stack"),
		  SAME(0, "symfs")) },
	{ .view = &kwork_view,
	  .word = "top",
	  .format = &perf_top_format,
	  .options.supported = OPTIONS(KWORK_TABLE),
	  .default_sort = "rate",
	  .sort_keys = (const struct alias[]){ { .name = "rate", .column = "total" },
					       { .name = "runtime", .column = "total" },
					       { .name = "tid", .column = "id" },
					       { 0 } } },
	{ .view = &lock_view,
	  .word = "record",
	  .options = { .supported = record_options, .lacking = perf_record_lacking } },
	{ .view = &lock_view,
	  .word = "contention",
	  .format = &perf_contention_format,
	  .options = { .supported = OPTIONS(
			       SAME('a', "all-cpus"), SAME('b', "use-bpf"), SAME('C', "cpu"),
			       SAME('E', "entries"), SAME('F', "field"),
			       { .letter = 'G', .name = "cgroup-filter", .means = "cgroup" },
			       SAME('k', "key"), SAME('l', "lock-addr"), SAME('L', "lock-filter"),
			       SAME('p', "pid"), SAME('S', "callstack-filter"),
			       SAME('t', "threads"), SAME('x', "field-separator"),
			       SAME('Y', "type-filter"), SAME(0, "lock-cgroup"),
			       SAME(0, "max-stack"), SAME(0, "tid"), SAME('o', "lock-owner")),
		       .lacking = "M,map-nr-entries stack-skip" } },
	{ .view = &c2c_view,
	  .word = "record",
	  .options = { .supported = record_options, .lacking = perf_record_lacking } },
	{ .view = &c2c_view,
	  .word = "report",
	  .format = &perf_c2c_format,
	  .options = { .supported = OPTIONS(FORCE, SAME('i', "input"), SAME('k', "vmlinux"),
					    SAME(0, "no-source"), SAME(0, "stats"),
					    { .letter = 'd', .name = "display", .means = "sort" },
					    { .name = "stdio", .means = "already" },
					    { .name = "show-all", .means = "already" },
					    { .name = "full-symbols", .means = "already" }),
		       .lacking = "c,coalesce g,call-graph N,node-info double-cl stitch-lbr" },
	  .sort_keys = (const struct alias[]){ { .name = "tot", .column = "hitm" },
					       { .name = "lcl", .column = "hitm_local" },
					       { .name = "rmt", .column = "hitm_remote" },
					       { .name = "peer", .column = "peer" },
					       { 0 } } },
	{ 0 },
};

static const struct perf_options *options_before_subcommand(const struct view *view)
{
	if (view == &kwork_view)
		return &kwork_options;
	return view == &lock_view ? &lock_options : &c2c_options;
}

/* The options that a spelling could stand for. A whole name or a letter is an exact match. */
struct match {
	const char *means;   /* NULL if pxtop lacks it */
	struct buffer names; /* of all that it could be */
	size_t count;
	bool is_exact;
};

static void consider(struct match *match, const char *spelling, struct perf_option option)
{
	bool is_long = spelling[1] == '-';
	bool is_exact = is_long ? !strcmp(option.name, spelling + 2) : option.letter == spelling[1];
	scoped_free char *listed = must_asprintf(" --%s ", option.name);
	bool is_new_prefix = is_long && starts_with(option.name, spelling + 2) &&
			     !strstr(buffer_text(&match->names), listed);

	if (match->is_exact || (!is_exact && !is_new_prefix))
		return;
	if (is_exact) {
		buffer_truncate(&match->names, 0);
		match->count = 0;
	}
	/* The list already ends with a blank, unless it is empty. */
	buffer_puts(&match->names, match->count ? listed + 1 : listed);
	match->means = option.means;
	match->is_exact = is_exact;
	match->count++;
}

static void search(struct match *match, const char *spelling, const struct perf_options *table)
{
	word_list lacking = { 0 };

	for (const struct perf_option *option = table->supported; option && option->name; option++)
		consider(match, spelling, *option);
	words_split(&lacking, table->lacking ? table->lacking : "", " ");
	vector_for_each(word, &lacking) {
		bool has_letter = (*word)[1] == ',';

		consider(match, spelling,
			 (struct perf_option){ .letter = (char)(has_letter ? **word : 0),
					       .name = *word + (has_letter ? 2 : 0) });
	}
	words_free(&lacking);
}

static void refuse(const char *command_name, const char *spelling, const struct match *match,
		   struct error *error)
{
	if (spelling[1] == '-')
		error_set(error, "the option%sof perf %s is not supported", match->names.bytes,
			  command_name);
	else
		error_set(error, "the option %s (%.*s) of perf %s is not supported", spelling,
			  (int)match->names.size - 2, match->names.bytes + 1, command_name);
}

bool perf_refuses(const char *command_name, const char *lacking, const char *spelling,
		  struct error *error)
{
	struct match match = { 0 };

	search(&match, spelling, &(struct perf_options){ .lacking = lacking });
	if (match.is_exact)
		refuse(command_name, spelling, &match, error);
	buffer_free(&match.names);
	return match.is_exact;
}

const struct option *perf_record_option(const char *spelling)
{
	struct match match = { 0 };

	search(&match, spelling, &(struct perf_options){ .supported = record_options });
	buffer_free(&match.names);
	return match.is_exact ? option_named(match.means, NULL) : NULL;
}

static struct guess_text guess_option(const struct perf_command *command, const char *spelling)
{
	struct guess guess = { .typed = spelling + 2 };

	for (const struct perf_option *option = command->options.supported; option && option->name;
	     option++)
		guess_consider(&guess, option->name);
	return guess_describe(&guess, "--");
}

const struct option *perf_find_option(const struct perf_command *command, bool is_past_subcommand,
				      const char *spelling, struct error *error)
{
	scoped_free char *name = must_asprintf("%s %s", command->view->name, command->word);
	struct match match = { 0 };

	if (is_past_subcommand && command->view == &c2c_view && !command->format)
		search(&match, spelling, &c2c_record_options);
	if (is_past_subcommand)
		search(&match, spelling, &command->options);
	search(&match, spelling, options_before_subcommand(command->view));
	if (!match.count)
		error_set(error, "unknown option %.100s for %s%s", spelling, name,
			  guess_option(command, spelling).text);
	else if (match.count > 1)
		error_set(error, "%s could be any of%.*s", spelling,
			  (int)MIN(match.names.size - 1, 300), match.names.bytes);
	else if (!match.means)
		refuse(name, spelling, &match, error);
	buffer_free(&match.names);
	return match.count == 1 && match.means ? option_named(match.means, command->view) : NULL;
}

/* Returns how many words the option takes up, or 0 if `perf VIEW` has no such option. */
static size_t skip_option(const struct view *view, char *const *words)
{
	const char *word = words[0];
	struct perf_command before_word = { .view = view, .word = "" };
	bool is_long = word[1] == '-';
	struct error ignored;

	for (size_t i = 1; word[i]; i++) {
		scoped_free char *spelling =
			is_long ? must_asprintf("%.*s", (int)strcspn(word, "="), word)
				: must_asprintf("-%c", word[i]);
		const struct option *option =
			perf_find_option(&before_word, false, spelling, &ignored);
		bool has_value = is_long ? strchr(word, '=') != NULL : word[i + 1] != '\0';

		if (!option)
			return !strcmp(spelling, "-D") || !strcmp(spelling, "--dump-raw-trace");
		if (option->value || is_long)
			return option->value && !has_value && words[1] ? 2 : 1;
	}
	return 1;
}

const struct perf_command *perf_command_of(char *const *words)
{
	const struct view *view = *words ? view_named(*words++) : NULL;

	for (size_t skipped = 1; view && skipped && *words && **words == '-'; words += skipped)
		skipped = skip_option(view, words);
	for (const struct perf_command *command = perf_commands; view && *words && command->view;
	     command++) {
		if (command->view == view && strlen(*words) >= SHORTEST_SUBCOMMAND &&
		    starts_with(command->word, *words))
			return command;
	}
	return NULL;
}

bool perf_lock_lacks(const char *word)
{
	return strlen(word) >= SHORTEST_SUBCOMMAND &&
	       (starts_with("report", word) || starts_with("info", word) ||
		starts_with("script", word));
}
