/* Reads the command line. */
#include "cli/parse.h"

#include <string.h>

struct parser {
	char *const *next;
	struct arguments *arguments;
	struct error *error;
};

static const struct view *only_view(const struct parser *parser)
{
	const struct request *request = &parser->arguments->request;

	return request->views.count == 1 ? request->views.items[0] : NULL;
}

/* `spelling` is "-x" or "--name". */
static const struct option *find_option(const struct parser *parser, const char *spelling)
{
	const struct option *elsewhere = NULL;

	for (const struct option *option = options; option->name; option++) {
		if (spelling[1] == '-' ? strcmp(option->name, spelling + 2) != 0
				       : option->letter != spelling[1])
			continue;
		if (!option->view || option->view == only_view(parser))
			return option;
		elsewhere = option;
	}
	if (elsewhere)
		error_set(parser->error, "%s is valid only after a single view, as in: pxtop %s %s",
			  spelling, elsewhere->view->name, spelling);
	else
		error_set(parser->error, "unknown option %s", spelling);
	return NULL;
}

/* `attached` is a value in the same word as the option, or NULL. */
static bool apply(struct parser *parser, const struct option *option, const char *spelling,
		  const char *attached)
{
	const char *value = attached;
	struct error reason;

	if (!option->value && attached)
		return fail(parser->error, "%s takes no value", spelling);
	if (option->value && !attached && !*parser->next)
		return fail(parser->error, "%s needs a value: %s", spelling, option->value);
	if (option->value && !attached)
		value = *parser->next++;
	return option->apply(parser->arguments, value, &reason) ||
	       fail(parser->error, "invalid value '%.100s' for %s: %.300s", value, spelling,
		    reason.message);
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

static bool add_view(struct parser *parser, const char *name)
{
	struct request *request = &parser->arguments->request;
	const struct view *view = view_named(name);

	if (!view)
		return fail(
			parser->error,
			"unknown view '%s'. The views are kwork, lock and offcpu; a command goes "
			"after --",
			name);
	vector_for_each(named, &request->views) {
		if (*named == view)
			return true;
	}
	vector_push(&request->views, view);
	return true;
}

static bool parse_operand(struct parser *parser, const char *word)
{
	struct arguments *arguments = parser->arguments;
	word_list names = { 0 };

	if (arguments->action == ACTION_DOCTOR || arguments->request.views.count)
		return fail(parser->error,
			    "unexpected '%s'. Views go between commas, and a command after --",
			    word);
	if (!strcmp(word, "doctor")) {
		if (arguments->action == ACTION_RUN)
			arguments->action = ACTION_DOCTOR;
		return true;
	}
	words_split(&names, word, ",");

	bool valid = names.count || add_view(parser, word);

	vector_for_each(name, &names)
		valid = valid && add_view(parser, *name);
	words_free(&names);
	return valid;
}

static bool unknown_key(const struct request *request, const char *key, bool is_grouping,
			struct error *error)
{
	scoped_buffer struct buffer known = { 0 };

	vector_for_each(each, &request->views) {
		const struct view *view = *each;

		buffer_printf(&known, "%s%s has", known.size ? "; " : "", view->name);
		for (size_t i = 0; is_grouping && view->groupings[i].name; i++)
			buffer_printf(&known, " %s", view->groupings[i].name);
		for (size_t i = 0; !is_grouping && view->columns[i]; i++) {
			if (view->columns[i]->unit != UNIT_FLAG)
				buffer_printf(&known, " %s", view->columns[i]->name);
		}
	}
	return fail(error, "unknown %s '%.40s': %s", is_grouping ? "grouping" : "sort key", key,
		    buffer_text(&known));
}

/* A grouping or sort key applies to each view that has it. One of the views must. */
static bool apply_grouping(struct request *request, const char *name, struct error *error)
{
	bool known = false;

	vector_for_each(view, &request->views) {
		const struct grouping *grouping = view_grouping(*view, name);

		if (grouping)
			request->settings[view_index(*view)].grouping = grouping;
		known = known || grouping;
	}
	return known || unknown_key(request, name, true, error);
}

static bool add_sort_key(const struct request *request, struct sorting *sortings, const char *name,
			 struct error *error)
{
	bool known = false;

	vector_for_each(view, &request->views) {
		struct sorting *sorting = &sortings[view_index(*view)];
		const struct column *column = view_column(*view, name);

		if (column && sorting->count == SORT_KEY_LIMIT)
			return fail(error, "give at most %d sort keys", SORT_KEY_LIMIT);
		if (column)
			sorting->keys[sorting->count++] = column;
		known = known || column;
	}
	return known || unknown_key(request, name, false, error);
}

static bool apply_sorting(struct request *request, const char *list, struct error *error)
{
	struct sorting sortings[VIEW_COUNT] = { 0 };
	word_list names = { 0 };

	words_split(&names, list, ", ");

	bool valid = names.count || unknown_key(request, list, false, error);

	vector_for_each(name, &names)
		valid = valid && add_sort_key(request, sortings, *name, error);
	words_free(&names);
	for (size_t i = 0; i < VIEW_COUNT; i++) {
		if (sortings[i].count)
			request->settings[i].sorting = sortings[i];
	}
	return valid;
}

static bool finish(struct arguments *arguments, struct error *error)
{
	struct request *request = &arguments->request;
	struct scope *scope = &request->scope;
	bool has_target = scope->pids.count || scope->tids.count || request->cgroup;
	bool has_views = request->views.count;

	if (arguments->whole_machine && has_target)
		return fail(error,
			    "-a watches the whole machine, so it cannot go with -p, --tid or "
			    "--cgroup");
	/* Beside another target, the command only sets the length of the run. */
	scope->command = request->command && !has_target && !arguments->whole_machine;
	for (size_t i = 0; i < VIEW_COUNT; i++) {
		if (!has_views)
			vector_push(&request->views, views[i]);
		if (arguments->has_threshold)
			request->settings[i].threshold_ns = arguments->threshold_ns;
		if (views[i]->has_load && scope->cpus.count)
			request->settings[i].selection.cpus = &scope->cpus;
	}
	if (arguments->has_off_cpu_threshold)
		request->settings[view_index(&offcpu_view)].threshold_ns =
			arguments->off_cpu_threshold_ns;
	return (!arguments->group_by || apply_grouping(request, arguments->group_by, error)) &&
	       (!arguments->sort || apply_sorting(request, arguments->sort, error));
}

bool parse_arguments(char *const *words, struct arguments *arguments, struct error *error)
{
	struct parser parser = { .next = words, .arguments = arguments, .error = error };
	bool valid = true;

	*arguments = (struct arguments){ .action = ACTION_RUN };
	request_init(&arguments->request);
	while (valid && *parser.next && !arguments->request.command) {
		const char *word = *parser.next++;

		if (!strcmp(word, "--")) {
			arguments->request.command = parser.next;
			valid = *parser.next || fail(error, "a command must follow --");
		} else if (starts_with(word, "--")) {
			valid = parse_long(&parser, word);
		} else if (word[0] == '-' && word[1]) {
			valid = parse_letters(&parser, word + 1);
		} else {
			valid = parse_operand(&parser, word);
		}
	}
	return valid && finish(arguments, error);
}
