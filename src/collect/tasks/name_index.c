/* Finds processes by name, and suggests names. */
#include "collect/tasks/name_index.h"

#include <ctype.h>
#include <inttypes.h>
#include <stddef.h>
#include <strings.h>

#include "base/spelling.h"
#include "base/text.h"
#include "base/units.h"

#define SUGGESTION_LIMIT 3
#define SHOWN_BYTES 64 /* of a name, so that the whole message fits an error */
#define SHORTEST_PART 3

/* Distances between names. A typing mistake counts for more than a case, and less than a part. */
#define DISTANCE_OF_SCRIPT 1
#define DISTANCE_OF_EDIT 2
#define DISTANCE_OF_PART 3
#define FAR SIZE_MAX

struct suggestion {
	const struct known_name *first; /* of the processes that have this name */
	size_t distance;
};

void name_index_add(struct name_index *index, uint32_t pid, const char *process,
		    enum name_kind kind, const char *text)
{
	struct known_name known = { .pid = pid, .kind = kind };

	if (!*text || strlen(text) >= sizeof(known.text))
		return;
	copy_name(known.process, process, sizeof(known.process));
	copy_name(known.text, text, sizeof(known.text));
	map_obtain(&index->names, &known, offsetof(struct known_name, text) + strlen(text) + 1, 1,
		   NULL);
}

void name_index_clear(struct name_index *index)
{
	map_clear(&index->names);
}

bool comm_is_of(const char *comm, const char *name)
{
	return !strncmp(comm, name, COMM_SIZE - 1);
}

/* /proc gives kworker/0:1 a suffix for its latest workqueue, which keeps changing. */
static bool is_kworker(const char *known, const char *wanted)
{
	size_t size = strlen(wanted);

	return starts_with(wanted, "kworker/") && starts_with(known, wanted) &&
	       (known[size] == '-' || known[size] == '+');
}

bool name_index_matches(const struct name_index *index, const struct known_name *known,
			const char *wanted)
{
	if (known->kind == NAME_OF_SCRIPT)
		return false;
	if (index->is_cut)
		return comm_is_of(known->text, wanted);
	return !strcmp(known->text, wanted) || is_kworker(known->text, wanted);
}

void name_index_find(const struct name_index *index, const char *wanted, id_list *pids)
{
	for_each_known_name(known, index) {
		if (known->pid && name_index_matches(index, known, wanted) &&
		    !id_list_has(pids, known->pid))
			vector_push(pids, known->pid);
	}
}

/* app.py is meant by app, app.py, /srv/app.py and "python3 app.py". */
static bool is_script_meant(const char *script, const char *typed)
{
	const char *blank = strrchr(typed, ' ');
	const char *word = base_name(blank ? blank + 1 : typed);
	size_t size = strlen(word);

	return size && starts_with(script, word) && (!script[size] || script[size] == '.');
}

static bool has_part(const char *whole, const char *part)
{
	return strlen(part) >= SHORTEST_PART && strcasestr(whole, part);
}

static size_t distance_to(const struct known_name *known, const char *typed)
{
	struct guess guess = { .typed = typed };
	char lower_case[KNOWN_NAME_SIZE] = "";
	size_t distance = FAR;

	if (known->kind == NAME_OF_SCRIPT)
		return is_script_meant(known->text, typed) ? DISTANCE_OF_SCRIPT : FAR;
	/* The same program is known without its directory too. */
	if (known->kind == NAME_OF_PROGRAM && strchr(known->text, '/'))
		return FAR;
	if (!strcasecmp(known->text, typed))
		return 0;
	if (has_part(known->text, typed) || has_part(typed, known->text))
		distance = DISTANCE_OF_PART;
	for (size_t i = 0; known->text[i]; i++)
		lower_case[i] = (char)tolower((unsigned char)known->text[i]);
	guess_consider(&guess, lower_case);
	return guess.nearest ? MIN(distance, guess.distance * DISTANCE_OF_EDIT) : distance;
}

static int compare_suggestions(const void *left, const void *right)
{
	const struct suggestion *a = left, *b = right;

	if (a->distance != b->distance)
		return COMPARE(a->distance, b->distance);
	if (a->first->kind != b->first->kind)
		return COMPARE(a->first->kind, b->first->kind);
	return COMPARE(a->first->pid, b->first->pid);
}

/* As it would have to be typed. */
static void say_name(const char *name, struct buffer *out)
{
	for (size_t i = 0; name[i] && i < SHOWN_BYTES; i++) {
		if (name[i] == ',' || name[i] == '\\')
			buffer_puts(out, "\\");
		buffer_append(out, &name[i], 1);
	}
}

static void say_suggestion(const struct name_index *index, const struct known_name *known,
			   struct buffer *out)
{
	id_list namesakes = { 0 };

	if (known->kind == NAME_OF_SCRIPT) {
		buffer_printf(out, "-p %" PRIu32 " (%s %.*s)", known->pid, known->process,
			      SHOWN_BYTES, known->text);
		return;
	}
	say_name(known->text, out);
	buffer_printf(out, " (%spid %" PRIu32, known->kind == NAME_OF_THREAD ? "a thread of " : "",
		      known->pid);
	name_index_find(index, known->text, &namesakes);
	if (namesakes.count > 1)
		buffer_printf(out, " and %zu more", namesakes.count - 1);
	buffer_puts(out, ")");
	vector_free(&namesakes);
}

/* A process is suggested once, and so is a name that -p would take. */
static bool is_told(const struct known_name *known, const struct known_name *const *told,
		    size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (told[i]->pid == known->pid ||
		    (known->kind != NAME_OF_SCRIPT && !strcmp(told[i]->text, known->text)))
			return true;
	}
	return false;
}

/* Appends "Did you mean nginx (pid 812)?". Returns false if no name is near. */
static bool suggest(const struct name_index *index, const char *typed, struct buffer *out)
{
	VECTOR(struct suggestion) near = { 0 };
	const struct known_name *chosen[SUGGESTION_LIMIT];
	size_t count = 0;

	for_each_known_name(known, index) {
		size_t distance = distance_to(known, typed);

		if (distance != FAR)
			vector_push(&near, (struct suggestion){ known, distance });
	}
	vector_sort(&near, compare_suggestions);
	vector_for_each(suggestion, &near) {
		if (count < SUGGESTION_LIMIT && !is_told(suggestion->first, chosen, count))
			chosen[count++] = suggestion->first;
	}
	vector_free(&near);
	if (!count)
		return false;
	buffer_puts(out, "Did you mean ");
	for (size_t i = 0; i < count; i++) {
		if (i)
			buffer_puts(out, i + 1 == count ? " or " : ", ");
		say_suggestion(index, chosen[i], out);
	}
	buffer_puts(out, "?");
	return true;
}

/* Such as "nginx 812". */
static bool is_list_without_commas(const struct name_index *index, const char *typed)
{
	word_list words = { 0 };

	words_split(&words, typed, " ");

	bool is_list = words.count > 1;

	vector_for_each(word, &words) {
		id_list pids = { 0 };
		uint64_t number;

		name_index_find(index, *word, &pids);
		is_list = is_list && (pids.count || parse_integer(*word, &number));
		vector_free(&pids);
	}
	words_free(&words);
	return is_list;
}

bool name_index_fail(const struct name_index *index, const char *typed, const char *file,
		     struct error *error)
{
	scoped_buffer struct buffer advice = { 0 };

	if (is_list_without_commas(index, typed))
		buffer_puts(&advice, "Put commas between the items of a list");
	else if (!suggest(index, typed, &advice))
		buffer_puts(&advice, file ? "Leave out -p to see which it has"
					  : "Look it up with ps -e, or pgrep -af");
	return fail(error, "no process%s%.100s is named '%.*s'. %s", file ? " in " : "",
		    file ? file : "", SHOWN_BYTES, typed, advice.bytes);
}
