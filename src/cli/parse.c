/* Reads the command line. */
#include "cli/parse.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

#include "cli/configuration.h"
#include "cli/diff_sides.h"
#include "cli/finish.h"
#include "cli/home.h"
#include "cli/perf_commands.h"
#include "cli/repeats.h"
#include "cli/sort_keys.h"
#include "diff/formats.h"
#include "views/list.h"

struct parser {
	char *const *next;
	struct arguments *arguments;
	struct error *error;
	const struct perf_command *perf; /* NULL unless the line is one of perf's */
	bool is_past_subcommand; /* perf's subcommand, such as `contention`, has been read */
	bool has_seen_separator; /* the first -- of `c2c record` has been read */
	bool has_verb;		 /* record, watch, diff, info or doctor */
	word_list sides;	 /* the first two operands of diff */
	given_values given;
	struct {
		char spelling[32];
	} refused[MODE_COUNT]; /* by mode: the first option that has no effect there */
};

static const struct view *only_view(const struct parser *parser)
{
	const view_list *named = &parser->arguments->display.views;

	return named->count == 1 ? named->items[0] : NULL;
}

static bool is_spelt(const struct option *option, const char *spelling)
{
	if (spelling[1] == '-')
		return !strcmp(option->name, spelling + 2);
	return option->letter == spelling[1];
}

/* `spelling` is "-x" or "--name". A letter may mean one thing to record, and another to a view. */
static const struct option *find_option(const struct parser *parser, const char *spelling)
{
	bool is_recording = parser->arguments->line.is_recording;
	const struct option *found = NULL, *elsewhere = NULL;
	struct guess guess = { .typed = spelling + 2 };

	if (parser->perf)
		return perf_find_option(parser->perf, parser->is_past_subcommand, spelling,
					parser->error);
	if (is_recording && perf_record_option(spelling))
		return perf_record_option(spelling);
	for (const struct option *option = options; option->name; option++) {
		if (!option->help)
			continue;
		guess_consider(&guess, option->name);
		if (!is_spelt(option, spelling))
			continue;
		if (option->view && option->view != only_view(parser))
			elsewhere = option;
		else if (option->modes & (is_recording ? MODE_RECORD : MODE_SHOW))
			return option;
		else
			found = option;
	}
	if (is_recording && perf_refuses("record", perf_record_lacking, spelling, parser->error))
		return NULL;
	if (elsewhere && (!found || !is_recording))
		error_set(parser->error, "%s is valid only after a single view, as in: pxtop %s %s",
			  spelling, elsewhere->view->name, spelling);
	else if (found)
		return found;
	else
		error_set(parser->error, "unknown option %.100s%s", spelling,
			  guess_describe(&guess, "--").text);
	return NULL;
}

/*
 * A shell does not expand the ~ of --output=~/x. As in a shell, ~NAME stays if there is no such
 * user.
 */
static const char *keep_expanded(struct command_line *line, const char *path)
{
	char *expanded = expand_home(path);

	if (!expanded)
		return path;
	vector_push(&line->texts, expanded);
	return expanded;
}

/* `attached` is a value in the same word as the option, or NULL. */
static bool apply(struct parser *parser, const struct option *option, const char *spelling,
		  const char *attached)
{
	const char *value = attached;
	struct error reason;

	for (size_t mode = 0; mode < ARRAY_SIZE(parser->refused); mode++) {
		if (!(option->modes >> mode & 1) && !parser->refused[mode].spelling[0])
			copy_name(parser->refused[mode].spelling, spelling,
				  sizeof(parser->refused[mode].spelling));
	}
	if (!option->value && attached)
		return fail(parser->error, "%s takes no value", spelling);
	if (option->value && !attached && !*parser->next)
		return fail(parser->error, "%s needs a value: %s", spelling, option->value);
	if (option->value && !attached)
		value = *parser->next++;
	if (value && option->takes_path)
		value = keep_expanded(&parser->arguments->line, value);
	if (!option->apply(parser->arguments, value, &reason))
		return fail(parser->error, "invalid value '%.100s' for %s: %.300s", value, spelling,
			    reason.message);
	return repeats_check(&parser->given, option, spelling, value, parser->error);
}

static bool parse_long(struct parser *parser, const char *word)
{
	const char *equals = strchr(word, '=');
	scoped_free char *spelling = must_asprintf("%.*s", (int)strcspn(word, "="), word);
	const struct option *option = find_option(parser, spelling);

	return option && apply(parser, option, spelling, equals ? equals + 1 : NULL);
}

static bool parse_letters(struct parser *parser, const char *letters)
{
	for (; *letters; letters++) {
		const char spelling[] = { '-', *letters, '\0' };
		const struct option *option = find_option(parser, spelling);

		if (!option)
			return false;
		if (option->value)
			return apply(parser, option, spelling, letters[1] ? letters + 1 : NULL);
		if (!apply(parser, option, spelling, NULL))
			return false;
	}
	return true;
}

static struct guess_text guess_operand(const char *word)
{
	static const char *const verbs[] = { "record", "watch", "diff", "info", "doctor" };
	struct guess guess = { .typed = word };

	for (size_t i = 0; i < ARRAY_SIZE(verbs); i++)
		guess_consider(&guess, verbs[i]);
	return guess.nearest ? guess_describe(&guess, "") : guess_view(word);
}

static bool add_view(struct parser *parser, const char *name)
{
	const struct view *view = view_named(name);
	scoped_buffer struct buffer known = { 0 };

	if (view) {
		arguments_add_view(parser->arguments, view);
		return true;
	}
	views_describe(NULL, "and", &known);
	return fail(parser->error,
		    "unknown view '%.100s'%s. The views are %s; a process's name goes after -p, "
		    "and a command after --",
		    name, guess_operand(name).text, buffer_text(&known));
}

static bool parse_verb(struct parser *parser, const char *word)
{
	static const struct {
		const char *word;
		enum action action;
	} verbs[] = { { "record", ACTION_RUN },
		      { "watch", ACTION_RUN },
		      { "diff", ACTION_DIFF },
		      { "info", ACTION_INFO },
		      { "doctor", ACTION_DOCTOR } };
	struct arguments *arguments = parser->arguments;

	if (parser->has_verb || arguments->display.views.count)
		return false;
	arguments->line.is_recording = !strcmp(word, "record");
	arguments->line.is_watching = !strcmp(word, "watch");
	for (size_t i = 0; i < ARRAY_SIZE(verbs); i++) {
		if (strcmp(word, verbs[i].word) != 0)
			continue;
		parser->has_verb = true;
		if (arguments->action == ACTION_RUN)
			arguments->action = verbs[i].action;
	}
	return parser->has_verb;
}

static bool parse_views(struct parser *parser, const char *word)
{
	word_list names = { 0 };

	words_split(&names, word, ",");

	bool valid = names.count || add_view(parser, word);

	vector_for_each(name, &names)
		valid = valid && add_view(parser, *name);
	words_free(&names);
	return valid;
}

static bool parse_operand(struct parser *parser, const char *word)
{
	struct command_line *line = &parser->arguments->line;
	const struct display *display = &parser->arguments->display;
	scoped_free char *first = must_asprintf("%.*s", (int)strcspn(word, ","), word);

	if (parser->perf && !parser->is_past_subcommand) {
		parser->is_past_subcommand = true;
		if (line->is_recording && line->output)
			return fail(
				parser->error,
				"before record, --output would name a report. Give -o after it");
		return true;
	}
	if (line->is_recording && !parser->perf && display->views.count && view_named(word))
		return fail(parser->error, "unexpected '%s'. Views go between commas", word);
	/* As in perf, a command needs no --. */
	if (parser->perf || (line->is_recording && (display->views.count || !view_named(first)))) {
		line->command = parser->next - 1;
		return true;
	}
	if (parse_verb(parser, word))
		return true;
	if (line->is_watching)
		return fail(
			parser->error,
			"unexpected '%.100s'. watch keeps the default views. Give its directory "
			"with --dir, and a command after --",
			word);
	if (parser->arguments->action == ACTION_DIFF && parser->sides.count < 2 &&
	    (!view_named(first) || !access(word, F_OK))) {
		vector_push(&parser->sides, must_strdup(word));
		return true;
	}
	if (parser->arguments->action == ACTION_DIFF && !display->views.count)
		return parse_views(parser, word);
	if (parser->arguments->action == ACTION_INFO && !line->input)
		return apply(parser, option_named("input", NULL), "info", word);
	if (only_view(parser) == &lock_view && perf_lock_lacks(word))
		return fail(parser->error, "perf lock %s is not supported. Use lock contention",
			    word);
	if ((parser->has_verb && !line->is_recording) || display->views.count)
		return fail(parser->error, "unexpected '%s'. %s", word,
			    parser->arguments->action == ACTION_INFO
				    ? "info takes one file"
				    : "Views go between commas, and a command after --");
	return parse_views(parser, word);
}

static enum mode mode_of(const struct arguments *arguments)
{
	if (arguments->action == ACTION_INFO)
		return MODE_INFO;
	if (arguments->action == ACTION_DIFF)
		return MODE_DIFF;
	if (arguments->line.is_watching)
		return MODE_WATCH;
	if (arguments->line.is_recording)
		return MODE_RECORD;
	return arguments->line.input ? MODE_FILE : MODE_LIVE;
}

static bool check_mode(const struct parser *parser)
{
	static const char *const where[] = {
		"in a live run", "on a recording", "on what is recorded",
		"on info",	 "on watch",	   "on diff"
	};
	const struct command_line *line = &parser->arguments->line;
	enum mode mode = mode_of(parser->arguments);
	int index = __builtin_ctz(mode);

	if (parser->refused[index].spelling[0])
		return fail(parser->error, "%s has no effect %s", parser->refused[index].spelling,
			    where[index]);
	if ((mode & (MODE_INFO | MODE_WATCH)) && line->export.format != &text_format &&
	    line->export.format != &json_format)
		return fail(parser->error, "%s writes text or json",
			    mode == MODE_INFO ? "info" : "watch");
	if (mode == MODE_DIFF && !comparison_writer_of(line->export.format))
		return fail(parser->error, "diff writes text, json, csv, folded, html or svg");
	if (mode == MODE_WATCH && !line->watch.directory)
		return fail(parser->error, "watch needs a directory, as in --dir /var/lib/pxtop");
	if (time_range_is_given(line->times) && (line->time.start_ns || line->time.end_ns))
		return fail(parser->error, "--time cannot go with --since or --until");
	if (mode == MODE_FILE && line->dataset.capture.source == SOURCE_BPF)
		return fail(parser->error, "--source bpf has no effect on a recording");
	if (line->command && !(mode & (MODE_CAPTURE | MODE_WATCH)))
		return fail(parser->error, "a command cannot go with a recording");
	return true;
}

static bool parse_word(struct parser *parser, const char *word)
{
	/* In perf c2c record, the first -- separates its own options from those of perf record. */
	if (!strcmp(word, "--") && parser->perf && parser->perf->view == &c2c_view &&
	    !parser->perf->format && !parser->has_seen_separator) {
		parser->has_seen_separator = true;
		return true;
	}
	if (!strcmp(word, "--")) {
		parser->arguments->line.command = parser->next;
		return *parser->next || fail(parser->error, "a command must follow --");
	}
	if (starts_with(word, "--"))
		return parse_long(parser, word);
	/* A time, such as -10m. */
	if (parser->arguments->action == ACTION_DIFF && word[0] == '-' &&
	    isdigit((unsigned char)word[1]))
		return parse_operand(parser, word);
	if (word[0] == '-' && word[1])
		return parse_letters(parser, word + 1);
	return parse_operand(parser, word);
}

static bool shows_data(const struct arguments *arguments)
{
	return arguments->action == ACTION_RUN || arguments->action == ACTION_DIFF;
}

/* The arguments hold their defaults. */
static bool parse_words(char *const *words, struct arguments *arguments, struct error *error)
{
	struct parser parser = { .next = words + (*words != NULL),
				 .arguments = arguments,
				 .error = error };
	struct command_line *line = &arguments->line;
	scoped_buffer struct buffer sort = { 0 };
	bool valid = true;

	line->record.arguments = words;
	parser.perf = perf_command_of(parser.next);
	if (parser.perf) {
		line->is_recording = !parser.perf->format;
		add_view(&parser, *parser.next++);
	}
	while (valid && *parser.next && !line->command)
		valid = parse_word(&parser, *parser.next++);
	vector_free(&parser.given);
	if (valid && arguments->action == ACTION_DIFF)
		valid = diff_sides_parse(line, &parser.sides, error);
	words_free(&parser.sides);
	if (!valid || (!shows_data(arguments) && arguments->action != ACTION_INFO))
		return valid;
	if (arguments->action == ACTION_INFO && !line->input)
		line->input = DEFAULT_RECORDING;
	if (parser.perf && !perf_command_apply(parser.perf, arguments, &sort, error))
		return false;
	if (!parser.perf)
		arguments_choose_format(arguments);
	return check_mode(&parser) && arguments_finish(arguments, error);
}

/* The first pass learns which configuration applies, and the second goes on top of that. */
bool parse_arguments(char *const *words, struct arguments *arguments, struct error *error)
{
	arguments_init(arguments);
	if (!parse_words(words, arguments, error))
		return false;
	if (!shows_data(arguments))
		return true;

	scoped_free char *path =
		arguments->configuration ? must_strdup(arguments->configuration) : NULL;
	bool is_for_screen = !arguments->line.batch && isatty(STDOUT_FILENO);

	arguments_free(arguments);
	arguments_init(arguments);
	if (!configuration_load(arguments, path, is_for_screen, error))
		return false;
	arguments->screen_option = NULL;
	if (!parse_words(words, arguments, error))
		return false;
	arguments->line.batch = !is_for_screen;
	arguments_choose_overhead(arguments);
	arguments_choose_report(arguments);
	/* Its lines would be drawn over the screen. */
	if (is_for_screen)
		arguments->line.dataset.capture.memory.is_verbose = false;
	return true;
}
