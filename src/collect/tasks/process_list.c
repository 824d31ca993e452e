/* Tells the numbers from the names in the value of -p. */
#include "collect/tasks/process_list.h"

#include "base/text.h"
#include "base/units.h"

#define BLANKS " \t\r"
#define SEPARATORS ",\n"

static bool add_numbers(struct target *target, const char *item, struct error *error)
{
	word_list numbers = { 0 };
	bool are_valid = true;

	words_split(&numbers, item, BLANKS);
	vector_for_each(number, &numbers) {
		uint64_t pid;

		if (!parse_integer(*number, &pid) || !pid || pid > INT32_MAX)
			are_valid = fail(error, "no process can have the number %.40s", *number);
		else if (!id_list_has(&target->pids, (uint32_t)pid))
			vector_push(&target->pids, (uint32_t)pid);
	}
	words_free(&numbers);
	return are_valid;
}

static void add_name(struct target *target, const char *item)
{
	scoped_buffer struct buffer name = { 0 };

	for (const char *next = item + strspn(item, BLANKS); next[strspn(next, BLANKS)]; next++) {
		if (*next == '\\' && next[1])
			next++;
		buffer_append(&name, next, 1);
	}
	vector_for_each(earlier, &target->names) {
		if (!strcmp(earlier->text, buffer_text(&name)))
			return;
	}
	vector_push(&target->names,
		    (struct target_name){ .text = must_strdup(buffer_text(&name)) });
}

static size_t item_size(const char *item)
{
	size_t size = 0;

	while (item[size] && !strchr(SEPARATORS, item[size]))
		size += item[size] == '\\' && item[size + 1] ? 2 : 1;
	return size;
}

bool process_list_parse(struct target *target, const char *list, struct error *error)
{
	if (!list[strspn(list, SEPARATORS BLANKS)])
		return fail(error, "the list is empty. Give names or numbers, such as nginx,812");
	for (const char *next = list; *next; next += strspn(next, SEPARATORS)) {
		scoped_free char *item = must_asprintf("%.*s", (int)item_size(next), next);

		/* In -p $(pidof nginx) --batch, a pidof that finds none leaves the next option. */
		if (*item == '-')
			return fail(error, "give names or numbers, such as nginx,812. Put a "
					   "backslash before a name that begins with -");
		if (item[strspn(item, BLANKS "0123456789")])
			add_name(target, item);
		else if (!add_numbers(target, item, error))
			return false;
		next += strlen(item);
	}
	return true;
}
