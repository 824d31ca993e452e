/* Takes from names what differs between two runs of one program. */
#include "diff/names.h"

#include <ctype.h>

#include "symbols/callers.h"

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"

/* From a process's name to its time in all views. It is empty for a whole machine. */
static struct map weigh_programs(const struct dataset *dataset)
{
	struct map programs = { 0 };

	for (size_t i = 0; i < view_count; i++) {
		const struct history *history = dataset_history(dataset, views[i]);

		if (history->capabilities & SEES_WHOLE_MACHINE) {
			map_clear(&programs);
			break;
		}
		vector_for_each(tick, &history->ticks) {
			map_for_each(const struct stats, entry, &tick->entries) {
				const struct key *key = map_key(entry);

				if (key->process[0] && !views[i]->source.is_machine_wide)
					*(uint64_t *)map_obtain(&programs, key->process, COMM_SIZE,
								sizeof(uint64_t), NULL) +=
						entry->total_ns;
			}
		}
	}
	return programs;
}

/* NULL if there is none. */
static const char *busiest_of(const struct map *programs)
{
	const uint64_t *most_ns = map_first(programs);

	map_for_each(const uint64_t, total_ns, programs)
		most_ns = *total_ns > *most_ns ? total_ns : most_ns;
	return most_ns ? map_key(most_ns) : NULL;
}

static void add_functions(struct map *names, const struct map *entries, const char *process)
{
	map_for_each(const struct stats, entry, entries) {
		const struct key *key = map_key(entry);
		const struct frame *frame = stack_application_frame(stack_resolved(key->stack));

		if (frame && frame->symbol && !frame->is_library &&
		    !strcmp(key->process, process) && strcmp(frame->symbol, "main") != 0)
			map_obtain(names, frame->symbol, strlen(frame->symbol) + 1, 1, NULL);
	}
}

/* The set of a program's own functions in which it ran or waited. */
static struct map functions_of(const struct dataset *dataset, const char *process)
{
	struct map names = { 0 };

	for (size_t i = 0; i < view_count; i++) {
		vector_for_each(tick, &dataset_history(dataset, views[i])->ticks) {
			add_functions(&names, &tick->entries, process);
			add_functions(&names, &tick->samples, process);
		}
	}
	return names;
}

/* Two with no symbols may be, too. */
static bool are_related(const struct compared_side sides[SIDES], const char *old_name,
			const char *new_name)
{
	struct map before = functions_of(sides[BEFORE].dataset, old_name);
	struct map after = functions_of(sides[AFTER].dataset, new_name);
	bool is_related = !before.count && !after.count;

	map_for_each(const char, each, &before)
		is_related =
			is_related || map_find(&after, map_key(each), strlen(map_key(each)) + 1);
	map_clear(&before);
	map_clear(&after);
	return is_related;
}

struct renaming renaming_find(const struct compared_side sides[SIDES])
{
	struct map before = weigh_programs(sides[BEFORE].dataset);
	struct map after = weigh_programs(sides[AFTER].dataset);
	const char *old_name = busiest_of(&before), *new_name = busiest_of(&after);
	struct renaming renaming = { 0 };

	if (old_name && new_name && !map_find(&after, old_name, COMM_SIZE) &&
	    !map_find(&before, new_name, COMM_SIZE) && are_related(sides, old_name, new_name)) {
		memcpy(renaming.names[BEFORE], old_name, COMM_SIZE);
		memcpy(renaming.names[AFTER], new_name, COMM_SIZE);
	}
	map_clear(&before);
	map_clear(&after);
	return renaming;
}

/* The length of what is unstable at the start of the text, or 0. */
static size_t unstable_length(const char *text)
{
	static const struct {
		const char *start, *rest;
	} patterns[] = {
		{ "+0x", HEX_DIGITS },	  { " at 0x", HEX_DIGITS }, { "/0x", HEX_DIGITS },
		{ ".0x", HEX_DIGITS },	  { ".isra.", DIGITS },	    { ".constprop.", DIGITS },
		{ ".part.", DIGITS },	  { ".llvm.", DIGITS },	    { ".lto_priv.", DIGITS },
		{ "$$Lambda$", DIGITS },  { ":[", DIGITS "]" },	    { " (pid ", DIGITS ")" },
		{ " (tid ", DIGITS ")" },
	};
	const char *clone_end = starts_with(text, " [clone .") ? strchr(text, ']') : NULL;

	if (clone_end)
		return (size_t)(clone_end + 1 - text);
	if (starts_with(text, ".cold") && !isalpha((unsigned char)text[strlen(".cold")]))
		return strlen(".cold");
	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++) {
		size_t start = strlen(patterns[i].start);

		if (starts_with(text, patterns[i].start) && isxdigit((unsigned char)text[start]) &&
		    strspn(text + start, patterns[i].rest))
			return start + strspn(text + start, patterns[i].rest);
	}
	return 0;
}

/* A program's name stands alone, or in brackets for its code that has no symbol. */
void name_append_stable(struct buffer *out, const char *text, const struct renaming *renaming)
{
	const char *old_name = renaming->names[BEFORE];
	size_t old_size = strlen(old_name);

	if (old_size && !strcmp(text, old_name))
		text = renaming->names[AFTER];
	while (*text) {
		size_t plain = strcspn(text, "+ /.$:["), unstable = unstable_length(text);

		if (plain) {
			buffer_append(out, text, plain);
			text += plain;
		} else if (unstable) {
			text += unstable;
		} else if (old_size && *text == '[' && starts_with(text + 1, old_name) &&
			   text[1 + old_size] == ']') {
			buffer_printf(out, "[%s", renaming->names[AFTER]);
			text += 1 + old_size;
		} else {
			buffer_append(out, text++, 1);
		}
	}
}

void name_append_thread(struct buffer *out, const char *comm, const char *process,
			const struct renaming *renaming)
{
	char pool[COMM_SIZE];

	copy_name(pool, comm, sizeof(pool));
	/* A digit is a part of a program's name, such as python3, but not of ksoftirqd/0. */
	if (strcmp(comm, process) != 0 || strchr(comm, '/'))
		name_keep_prefix(pool);
	name_append_stable(out, pool[0] ? pool : comm, renaming);
}
