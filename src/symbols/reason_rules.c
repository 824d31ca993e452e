/* Reads and matches the rules that tell why a thread waits. */
#include "symbols/reason_rules.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#include "base/file.h"
#include "symbols/name_pattern.h"
#include "symbols/stack.h"

#define RULE_LIMIT 4096
#define BLANKS " \t\r"
#define KIND_PREFIX "kind="
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static const char built_in_rules[] = {
#include "data/reasons.inc"
	0
};

const char *reason_name(enum reason reason)
{
	static const char *const names[REASONS] = {
		[REASON_UNKNOWN] = "unknown", [REASON_PREEMPTED] = "preempted",
		[REASON_STOPPED] = "stopped", [REASON_LOCK] = "lock",
		[REASON_DISK] = "disk",	      [REASON_PAGE_FAULT] = "page fault",
		[REASON_MEMORY] = "memory",   [REASON_NETWORK] = "network",
		[REASON_PIPE] = "pipe",	      [REASON_TERMINAL] = "terminal",
		[REASON_CHILD] = "child",     [REASON_TIMER] = "timer",
		[REASON_POLL] = "poll",	      [REASON_SIGNAL] = "signal",
		[REASON_PARKED] = "parked",   [REASON_WORKER] = "worker",
		[REASON_OTHER] = "other",     [REASON_FUTEX] = "futex",
		[REASON_PAUSE] = "pause",
	};

	return names[reason];
}

static bool check_modifier(const struct reason_rule *rule, struct error *error)
{
	if (rule->reason == REASON_LOCK && rule->is_idle)
		return fail(error, "a wait for a lock is never idle");
	if (rule->reason != REASON_LOCK && rule->is_queued)
		return fail(error, "only a lock can be queued");
	if (rule->reason != REASON_LOCK && rule->lock_kind)
		return fail(error, "only a lock has a kind");
	return true;
}

/* Reads "[PREFIX:]PATTERN[@FILE]". The rule owns its patterns afterwards, even on failure. */
static bool read_name(const char *word, struct reason_rule *rule, struct error *error)
{
	static const char *const prefixes[] = { [SCOPE_KERNEL] = "kernel:",
						[SCOPE_USER] = "user:",
						[SCOPE_FUTEX] = "futex:",
						[SCOPE_PARKED] = "parked:",
						[SCOPE_WAKER] = "waker:" };

	rule->scope = SCOPE_EITHER;
	for (enum rule_scope scope = 0; scope < ARRAY_SIZE(prefixes); scope++) {
		size_t length = prefixes[scope] ? strlen(prefixes[scope]) : 0;

		/* "user::f" is a C++ name, and has no prefix. */
		if (length && !strncasecmp(word, prefixes[scope], length) && word[length] != ':') {
			rule->scope = scope;
			word += length;
			break;
		}
	}

	/* "read@@GLIBC_2.2.5" and "read@plt" name no file. */
	const char *at = strchr(word, '@');

	if (at && at[1] != '@' && strpbrk(at, "/*")) {
		rule->pattern = must_asprintf("%.*s", (int)(at - word), word);
		rule->file_pattern = must_strdup(at + 1);
	} else {
		rule->pattern = must_strdup(word);
	}
	rule->names_library = pattern_names_library(rule->pattern);
	return pattern_prepare(rule->pattern, error);
}

/* Reads "library [LANGUAGE]" or "dependency [LANGUAGE]". Returns false if it is neither. */
static bool read_mark(const char *text, struct reason_rule *rule)
{
	size_t length = strcspn(text, " ");
	scoped_free char *mark = must_asprintf("%.*s", (int)length, text);

	rule->marks_dependency = !strcasecmp(mark, "dependency");
	if (!rule->marks_dependency && strcasecmp(mark, "library") != 0)
		return false;
	for (enum language language = 0; text[length] && language < LANGUAGES; language++) {
		if (!strcasecmp(text + length + 1, language_name(language)))
			rule->language = language;
	}
	return !text[length] || rule->language != LANGUAGE_NATIVE;
}

/* Reads "REASON [idle|queued] [kind=KIND]", or a mark. The caller frees the kind. */
static bool read_reason(const char *text, struct reason_rule *rule, struct error *error)
{
	scoped_buffer struct buffer name = { 0 };
	scoped_buffer struct buffer known = { 0 };
	word_list words = { 0 };

	words_split(&words, text, BLANKS);
	if (words.count > 1 && starts_with(words.items[words.count - 1], KIND_PREFIX)) {
		scoped_free char *word = words.items[--words.count];

		rule->lock_kind = must_strdup(word + strlen(KIND_PREFIX));
	}

	const char *last = words.count > 1 ? words.items[words.count - 1] : "";

	rule->is_idle = !strcasecmp(last, "idle");
	rule->is_queued = !strcasecmp(last, "queued");

	size_t name_words = rule->is_idle || rule->is_queued ? words.count - 1 : words.count;

	for (size_t i = 0; i < name_words; i++)
		buffer_printf(&name, "%s%s", i ? " " : "", words.items[i]);
	words_free(&words);
	rule->only_marks_library = read_mark(buffer_text(&name), rule);
	if (rule->only_marks_library)
		return true;
	for (rule->reason = REASON_LOCK; rule->reason < REASONS; rule->reason++) {
		if (!strcasecmp(buffer_text(&name), reason_name(rule->reason)))
			return check_modifier(rule, error);
		buffer_printf(&known, "%s%s", known.size ? ", " : "", reason_name(rule->reason));
	}
	return fail(error, "'%.40s' is none of %s, library, dependency", buffer_text(&name),
		    known.bytes);
}

/* Adds a copy of `rule` for each of the names. */
static bool add_rules(reason_rules *rules, struct reason_rule rule, const word_list *names,
		      struct error *error)
{
	if (!names->count)
		return fail(error, "no name follows the colon");
	vector_for_each(name, names) {
		struct reason_rule copy = rule;
		bool is_valid = read_name(*name, &copy, error);

		copy.description = rule.description ? must_strdup(rule.description) : NULL;
		copy.lock_kind = rule.lock_kind ? must_strdup(rule.lock_kind) : NULL;
		/* Even if it is not valid, so that the list frees its pattern. */
		vector_push(rules, copy);
		if (!is_valid)
			return false;
	}
	if (rules->count > RULE_LIMIT)
		return fail(error, "there are over %d names", RULE_LIMIT);
	return true;
}

/* Takes a quoted description from before the colon, and leaves blanks. NULL if there is none. */
static char *take_description(char *line)
{
	char *opening = line + strcspn(line, "\":#");
	char *closing = *opening == '"' ? strchr(opening + 1, '"') : NULL;

	if (!closing)
		return NULL;

	char *description = must_asprintf("%.*s", (int)(closing - opening - 1), opening + 1);

	memset(opening, ' ', (size_t)(closing + 1 - opening));
	return description;
}

/* Reads 'REASON "DESCRIPTION": NAME... # comment'. The line is overwritten. */
static bool read_line(reason_rules *rules, char *line, struct error *error)
{
	scoped_free char *description = take_description(line);
	char *names = strsep(&line, "#");
	const char *reason = strsep(&names, ":");
	struct reason_rule rule = { .description = description };
	word_list words = { 0 };

	if (!names && !reason[strspn(reason, BLANKS)])
		return true;
	if (!names)
		return fail(error,
			    "expected a reason, a colon and names, as in 'lock: user:my_lock'");
	words_split(&words, names, BLANKS ",");

	bool is_valid = read_reason(reason, &rule, error) && add_rules(rules, rule, &words, error);

	free(rule.lock_kind);
	words_free(&words);
	return is_valid;
}

static bool read_rules(reason_rules *rules, const char *path, const char *text, struct error *error)
{
	scoped_free char *copy = must_strdup(
		text + (starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0));
	struct error cause;
	size_t number = 1;

	/* A line may end with LF, CR LF or CR. */
	for (char *end = copy; (end = strchr(end, '\r')); end++)
		*end = end[1] == '\n' ? ' ' : '\n';
	for (char *rest = copy, *line; (line = strsep(&rest, "\n")); number++) {
		if (!read_line(rules, line, &cause))
			return fail(error, "%.150s:%zu: %.300s", path, number, cause.message);
	}
	return true;
}

bool reason_rules_load(reason_rules *rules, const char *path, struct error *error)
{
	scoped_buffer struct buffer text = { 0 };

	if (path && !read_file(&text, "%s", path))
		return fail(error, "cannot read %.200s: %s", path, strerror(errno));
	if (strlen(buffer_text(&text)) != text.size)
		return fail(error, "%.200s is not text. Save it as UTF-8", path);
	if (path && !read_rules(rules, path, buffer_text(&text), error))
		return false;

	size_t first_built_in = rules->count;

	if (!read_rules(rules, "data/reasons", built_in_rules, error))
		return false;
	/*
	 * A built-in name with no prefix matches only in the kernel, since any program may have a
	 * function of the same name.
	 */
	for (size_t i = first_built_in; i < rules->count; i++) {
		if (rules->items[i].scope == SCOPE_EITHER && !rules->items[i].only_marks_library)
			rules->items[i].scope = SCOPE_KERNEL;
	}
	return true;
}

void reason_rules_free(reason_rules *rules)
{
	vector_for_each(rule, rules) {
		free(rule->pattern);
		free(rule->file_pattern);
		free(rule->description);
		free(rule->lock_kind);
	}
	vector_free(rules);
}

static bool applies_to(const struct reason_rule *rule, bool is_kernel)
{
	if (!is_kernel)
		return rule->scope != SCOPE_KERNEL;
	return rule->scope != SCOPE_USER && rule->scope != SCOPE_FUTEX &&
	       rule->scope != SCOPE_PARKED && !rule->only_marks_library;
}

static bool rule_matches(const struct reason_rule *rule, const struct frame *frame,
			 const char *library)
{
	const char *name = rule->names_library ? library : frame->symbol;

	/* Each new frame meets every rule, so the first letter is tried before any call. */
	if (!name || (rule->pattern[0] != name[0] && rule->pattern[0] != '*'))
		return false;
	if (rule->language != LANGUAGE_NATIVE && rule->language != frame->language)
		return false;
	if (rule->file_pattern &&
	    !(frame->file && pattern_matches(rule->file_pattern, frame->file)))
		return false;
	return applies_to(rule, frame->kernel) && pattern_matches(rule->pattern, name);
}

void reason_rules_match(const reason_rules *rules, struct frame *frame)
{
	const char *library = frame->object ? base_name(frame->object) : NULL;
	struct matched_rules *matched = &frame->rules;

	/* A function of a runtime that has no source is built into it. */
	frame->is_library = (library && !strcmp(library, "[vdso]")) ||
			    frame->role == ROLE_PLUMBING ||
			    (frame->language == LANGUAGE_JAVASCRIPT && !frame->file);
	*matched = (struct matched_rules){ 0 };
	vector_for_each(rule, rules) {
		if (!rule_matches(rule, frame, library))
			continue;
		if (rule->only_marks_library) {
			frame->is_library = true;
			frame->is_dependency |= rule->marks_dependency;
		} else if (rule->scope == SCOPE_FUTEX) {
			matched->futex_wait = earlier_rule(matched->futex_wait, rule);
			frame->is_library = true;
		} else if (rule->scope == SCOPE_PARKED) {
			matched->parked_wait = earlier_rule(matched->parked_wait, rule);
		} else if (rule->scope == SCOPE_WAKER) {
			matched->wake_up = earlier_rule(matched->wake_up, rule);
		} else {
			matched->any_wait = earlier_rule(matched->any_wait, rule);
		}
	}
}
