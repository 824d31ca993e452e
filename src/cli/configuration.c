/* The configuration file: "name = value" lines, and a [section] for each view. */
#include "cli/configuration.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "cli/handlers.h"
#include "cli/home.h"
#include "cli/sort_keys.h"

#define SIZE_LIMIT (1 << 20)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

enum value_kind {
	VALUE_WORD, /* in either case */
	VALUE_PATH,
};

struct setting {
	const char *name;
	enum value_kind kind;
	bool is_for_batch; /* it applies in batch too. The rest must not change what scripts read */
	option_handler *apply;
	/* In place of that, for one that goes in a view's section. */
	bool (*apply_to_view)(struct arguments *arguments, const struct view *view,
			      const char *value, struct error *error);
};

static bool read_switch(const char *value, bool *is_on, struct error *error)
{
	static const char *const words[] = { "no", "yes", "off", "on", "false", "true", "0", "1" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		*is_on = i % 2;
		if (!strcmp(value, words[i]))
			return true;
	}
	return fail(error, "give yes or no");
}

static HANDLER(set_mouse)
{
	bool is_on, is_valid = read_switch(value, &is_on, error);

	arguments->line.screen.ignores_mouse = !is_on;
	return is_valid;
}

static HANDLER(switch_debuginfod)
{
	return read_switch(value, &arguments->line.dataset.symbols.debuginfod, error);
}

static bool find_view(const char *name, const struct view **view, struct error *error)
{
	*view = view_named(name);
	return *view || fail(error, "unknown view '%.40s'%s", name, guess_view(name).text);
}

static HANDLER(set_opening_view)
{
	return find_view(value, &arguments->line.screen.opening_view, error);
}

static bool group_view(struct arguments *arguments, const struct view *view, const char *value,
		       struct error *error)
{
	struct view_settings *settings = display_settings(&arguments->display, view);
	const struct grouping *grouping = view_grouping(view, value);

	if (grouping)
		settings->grouping = grouping;
	return grouping || unknown_key(&view, 1, value, true, error);
}

static bool read_columns(const struct view *view, const char *value, column_list *columns,
			 struct error *error)
{
	word_list names = { 0 };
	bool is_valid = true;

	columns->count = 0;
	words_split(&names, value, ", \t");
	vector_for_each(name, &names) {
		const struct column *column = view_column(view, *name);

		if (column)
			vector_push(columns, column);
		else if (is_valid)
			is_valid = unknown_key(&view, 1, *name, false, error);
	}
	words_free(&names);
	if (is_valid && !columns->count)
		return fail(error, "the list is empty");
	return is_valid;
}

static bool choose_columns(struct arguments *arguments, const struct view *view, const char *value,
			   struct error *error)
{
	struct view_settings *settings = display_settings(&arguments->display, view);

	settings->metrics_give_way = true;
	return read_columns(view, value, &settings->metrics, error);
}

static bool sort_view(struct arguments *arguments, const struct view *view, const char *value,
		      struct error *error)
{
	struct view_settings *settings = display_settings(&arguments->display, view);
	column_list keys = { 0 };
	bool is_valid = read_columns(view, value, &keys, error);

	if (is_valid && keys.count > SORT_KEY_LIMIT)
		is_valid = fail(error, "give at most %d sort keys", SORT_KEY_LIMIT);
	if (is_valid) {
		settings->sorting = (struct sorting){ .count = keys.count };
		memcpy(settings->sorting.keys, keys.items, keys.count * sizeof(void *));
	}
	vector_free(&keys);
	return is_valid;
}

static bool has_threshold(const struct view *view)
{
	return view->default_threshold_ns;
}

static bool set_view_threshold(struct arguments *arguments, const struct view *view,
			       const char *value, struct error *error)
{
	struct threshold_choice *threshold = &arguments->line.dataset.thresholds[view_index(view)];
	scoped_buffer struct buffer others = { 0 };

	if (!has_threshold(view)) {
		views_describe(has_threshold, "and", &others);
		return fail(error, "only %s have one", buffer_text(&others));
	}
	threshold->is_given = true;
	return read_duration(value, &threshold->ns, error);
}

static const struct setting settings[] = {
	{ .name = "view", .apply = set_opening_view },
	{ .name = "interval", .apply = set_interval },
	{ .name = "window", .apply = set_window },
	{ .name = "history", .apply = set_history },
	{ .name = "idle", .apply = set_idle },
	{ .name = "theme", .apply = set_theme },
	{ .name = "mouse", .apply = set_mouse },
	{ .name = "symfs", .kind = VALUE_PATH, .is_for_batch = true, .apply = set_symfs },
	{ .name = "reasons", .kind = VALUE_PATH, .is_for_batch = true, .apply = set_reasons },
	{ .name = "debuginfod", .is_for_batch = true, .apply = switch_debuginfod },
	{ .name = "group-by", .apply_to_view = group_view },
	{ .name = "sort", .apply_to_view = sort_view },
	{ .name = "columns", .apply_to_view = choose_columns },
	{ .name = "threshold", .apply_to_view = set_view_threshold },
};

struct reader {
	struct arguments *arguments;
	struct arguments *for_screen; /* the same, or a scratch copy */
	const struct view *section;
	const char *path;
	size_t line_number;
	/* For the top of the file, and then for each view's section. */
	size_t set_at_line[1 + VIEW_LIMIT][ARRAY_SIZE(settings)];
};

static char *trimmed(char *text)
{
	text += strspn(text, " \t");
	for (size_t size = strlen(text); size && strchr(" \t", text[size - 1]);)
		text[--size] = '\0';
	return text;
}

static char *lowered(char *text)
{
	for (char *letter = text; *letter; letter++)
		*letter = (char)tolower((unsigned char)*letter);
	return text;
}

static char *unquoted(char *text)
{
	size_t size = strlen(text);

	if (size < 2 || !strchr("\"'", text[0]) || text[size - 1] != text[0])
		return text;
	text[size - 1] = '\0';
	return text + 1;
}

static bool read_path(struct command_line *line, char **value, struct error *error)
{
	if (**value == '$')
		return fail(error, "variables are not expanded. Begin the path with / or ~/");

	char *path = expand_home(*value);

	if (!path)
		return fail(error, "'%.40s' is in no user's home directory", *value);
	vector_push(&line->texts, path);
	*value = path;
	return true;
}

static void warn_if_repeated(struct reader *reader, const struct setting *setting)
{
	size_t section = reader->section ? 1 + view_index(reader->section) : 0;
	size_t *earlier = &reader->set_at_line[section][setting - settings];

	if (*earlier)
		complain("%s:%zu: %s is set again, so line %zu has no effect", reader->path,
			 reader->line_number, setting->name, *earlier);
	*earlier = reader->line_number;
}

static bool apply_setting(const struct reader *reader, const struct setting *setting, char *value,
			  struct error *error)
{
	struct arguments *arguments =
		setting->is_for_batch ? reader->arguments : reader->for_screen;

	if (setting->kind != VALUE_PATH)
		value = lowered(trimmed(value));
	else if (!read_path(&arguments->line, &value, error))
		return false;
	if (setting->apply)
		return setting->apply(arguments, value, error);
	return setting->apply_to_view(arguments, reader->section, value, error);
}

static bool read_setting(struct reader *reader, char *line, struct error *error)
{
	char *equals = strchr(line, '=');
	struct error reason;

	if (!equals)
		return fail(error, "'%.40s' is neither NAME = VALUE nor [VIEW]", line);
	*equals = '\0';

	char *name = lowered(trimmed(line)), *value = unquoted(trimmed(equals + 1));
	struct guess guess = { .typed = name };

	for (char *gap; (gap = strpbrk(name, "_ "));)
		*gap = '-';
	for (const struct setting *each = settings; each < settings + ARRAY_SIZE(settings);
	     each++) {
		guess_consider(&guess, each->name);
		if (strcmp(each->name, name) != 0)
			continue;
		if ((each->apply && reader->section) || (each->apply_to_view && !reader->section))
			return fail(error, "%s goes %s", name,
				    each->apply ? "before the first [VIEW]"
						: "after the name of a view, such as [lock]");
		if (!*value)
			return fail(error, "%s has no value", name);
		warn_if_repeated(reader, each);
		return apply_setting(reader, each, value, &reason) ||
		       fail(error, "%s: %.400s", name, reason.message);
	}
	return fail(error, "unknown setting '%.40s'%s", name, guess_describe(&guess, "").text);
}

static bool read_line(struct reader *reader, char *line, struct error *error)
{
	for (char *space; (space = strstr(line, NO_BREAK_SPACE));)
		memset(space, ' ', strlen(NO_BREAK_SPACE));
	/* Inside a word, as in a path, these begin no comment. */
	for (char *mark = line; (mark = strpbrk(mark, "#;")); mark++) {
		if (mark == line || strchr(" \t", mark[-1])) {
			*mark = '\0';
			break;
		}
	}
	line = trimmed(line);
	if (line[0] != '[')
		return !*line || read_setting(reader, line, error);
	if (!ends_with(line, "]"))
		return fail(error, "'%.40s' lacks its ]", line);
	line[strlen(line) - 1] = '\0';
	return find_view(lowered(trimmed(line + 1)), &reader->section, error);
}

bool configuration_apply(struct arguments *arguments, const struct buffer *text, const char *path,
			 bool is_for_screen, struct error *error)
{
	struct arguments scratch = { 0 };
	struct reader reader = { .arguments = arguments,
				 .for_screen = is_for_screen ? arguments : &scratch,
				 .path = path };
	const char *next = buffer_text(text);
	struct error reason;
	bool is_valid = true;

	if (strlen(next) < text->size)
		return fail(error, "%.200s:1: it has NUL bytes. Save it as UTF-8", path);
	if (starts_with(next, BYTE_ORDER_MARK))
		next += strlen(BYTE_ORDER_MARK);
	arguments_init(&scratch);
	for (reader.line_number = 1; is_valid && *next; reader.line_number++) {
		size_t size = strcspn(next, "\r\n");
		scoped_free char *line = must_asprintf("%.*s", (int)size, next);

		next += size;
		if (starts_with(next, "\r\n"))
			next += 2;
		else if (*next)
			next++;
		is_valid =
			read_line(&reader, line, &reason) ||
			fail(error, "%.150s:%zu: %.330s", path, reader.line_number, reason.message);
	}
	arguments_free(&scratch);
	return is_valid;
}

/* By the XDG rules, a relative path counts as none. */
static char *own_path(void)
{
	const char *base = getenv("XDG_CONFIG_HOME"), *home = getenv("HOME");

	if (base && base[0] == '/')
		return must_asprintf("%s/pxtop/config", base);
	return home && *home ? must_asprintf("%s/.config/pxtop/config", home) : NULL;
}

bool configuration_load(struct arguments *arguments, const char *path, bool is_for_screen,
			struct error *error)
{
	scoped_free char *own = path ? NULL : own_path();
	scoped_buffer struct buffer text = { 0 };
	struct stat status;

	path = path ? path : own;
	/* After su, HOME may still be that of a user whose directory is closed. */
	if (!path || (own && stat(own, &status)))
		return true;
	if (!read_file(&text, "%s", path))
		return fail(error, "cannot read %.200s: %s", path, strerror(errno));
	if (text.size > SIZE_LIMIT)
		return fail(error, "%.200s is too large to be a configuration file", path);
	return configuration_apply(arguments, &text, path, is_for_screen, error);
}
