/* Parses kallsyms, and looks symbols up in it. */
#include "symbols/kernel/kallsyms.h"

#include <string.h>

#include "base/text.h"

static uint32_t add_name(struct kallsyms *table, const char *name)
{
	uint32_t offset = (uint32_t)table->names.size;

	buffer_append(&table->names, name, strlen(name) + 1);
	return offset;
}

/* The bytes before each function, in kernels built for control-flow integrity or call patching. */
static bool is_padding(const char *name)
{
	return starts_with(name, "__cfi_") || starts_with(name, "__pfx_");
}

/*
 * Notes the bounds of the sections that matter. Returns true for a symbol that only marks a bound,
 * since it may share its address with a real function.
 */
static bool note_boundary(struct kallsyms *table, const char *name, uint64_t address)
{
	if (name[0] != '_')
		return false;
	if (!strcmp(name, "__sched_text_start"))
		table->scheduler_text.start = address;
	else if (!strcmp(name, "__sched_text_end"))
		table->scheduler_text.end = address;
	else if (!strcmp(name, "__lock_text_start"))
		table->lock_text.start = address;
	else if (!strcmp(name, "__lock_text_end"))
		table->lock_text.end = address;
	else if (!strcmp(name, "_etext"))
		table->text_end = address;
	else if (!strcmp(name, "_edata"))
		table->data_end = address;
	return ends_with(name, "_text_start") || ends_with(name, "_text_end") ||
	       !strcmp(name, "_etext") || !strcmp(name, "_einittext") || !strcmp(name, "_end");
}

/*
 * A kernel that lists no variables still lists the bounds of its tables. Taken as symbols, these
 * would give their names to all the data after them.
 */
static bool marks_data(char type, const char *name)
{
	return !strchr("tTwW", type) &&
	       (starts_with(name, "__start_") || starts_with(name, "__stop_"));
}

/* "ffffffffc0001000 t name\t[module]" */
static void parse_line(struct kallsyms *table, char *line, uint32_t *last_module)
{
	char *rest;
	struct kallsym symbol = { .address = strtoull(line, &rest, 16) };
	const char *type = strtok_r(rest, " \t\r", &rest);
	const char *name = type ? strtok_r(NULL, " \t\r", &rest) : NULL;
	const char *module = name ? strtok_r(NULL, " \t\r[]", &rest) : NULL;

	/* Absolute symbols are offsets into per-CPU areas, and hidden ones are all zero. */
	if (!name || type[1] || *type == 'a' || *type == 'A' || !symbol.address)
		return;
	if (!note_boundary(table, name, symbol.address) && !is_padding(name) &&
	    !marks_data(*type, name))
		symbol.name = add_name(table, name);
	if (module) {
		if (strcmp(module, kallsyms_text(table, *last_module)) != 0)
			*last_module = add_name(table, module);
		symbol.module = *last_module;
	} else {
		if (!table->image.start || symbol.address < table->image.start)
			table->image.start = symbol.address;
		table->image.end = MAX(table->image.end, symbol.address);
	}
	vector_push(&table->symbols, symbol);
}

/*
 * A lookup finds the last entry at an address. So those are sorted to end with the name that was
 * listed first, which has the lowest offset. The offset 0 of a nameless entry wraps, and sorts
 * first.
 */
static int compare_symbols(const void *left, const void *right)
{
	const struct kallsym *a = left, *b = right;

	if (a->address != b->address)
		return COMPARE(a->address, b->address);
	return COMPARE(b->name - 1, a->name - 1);
}

void kallsyms_parse(struct kallsyms *table, char *text)
{
	uint32_t last_module = 0;

	*table = (struct kallsyms){ 0 };
	add_name(table, "");
	for (char *line; (line = strsep(&text, "\n"));)
		parse_line(table, line, &last_module);
	vector_sort(&table->symbols, compare_symbols);
}

void kallsyms_add(struct kallsyms *table, struct address_range range, const char *name,
		  const char *module)
{
	if (!table->names.size)
		add_name(table, "");

	struct kallsym symbol = { .address = range.start, .name = add_name(table, name) };

	symbol.module = *module ? add_name(table, module) : 0;
	vector_push(&table->symbols, symbol);
	vector_push(&table->symbols, (struct kallsym){ .address = range.end });
}

void kallsyms_copy(struct kallsyms *table, const struct kallsyms *built)
{
	*table = (struct kallsyms){ .image.end = UINT64_MAX,
				    .scheduler_text = built->scheduler_text,
				    .lock_text = built->lock_text,
				    .has_ends = true };
	buffer_append(&table->names, built->names.bytes, built->names.size);
	vector_for_each(symbol, &built->symbols)
		vector_push(&table->symbols, *symbol);
	vector_sort(&table->symbols, compare_symbols);
}

void kallsyms_free(struct kallsyms *table)
{
	vector_free(&table->symbols);
	buffer_free(&table->names);
}

const struct kallsym *kallsyms_below(const struct kallsyms *table, uint64_t address)
{
	size_t low = vector_count_up_to(&table->symbols, address);

	return low ? &table->symbols.items[low - 1] : NULL;
}

const struct kallsym *kallsyms_named(const struct kallsyms *table, const char *name)
{
	vector_for_each(symbol, &table->symbols) {
		if (!strcmp(kallsyms_text(table, symbol->name), name))
			return symbol;
	}
	return NULL;
}
