/* Source lines and inlined calls, from DWARF. */
#include "symbols/elf/source.h"

#include <dwarf.h>
#include <stdbool.h>

#define RANGE_LIMIT (1U << 22)
#define DEPTH_LIMIT 128
#define VISIT_LIMIT (1U << 22)

static int compare_ranges(const void *left, const void *right)
{
	const struct unit_range *a = left, *b = right;

	return COMPARE(a->start, b->start);
}

static void add_unit(struct source_index *index, Dwarf_Die *unit, uint32_t *budget)
{
	Dwarf_Addr base, start, end;

	for (ptrdiff_t next = 0;
	     *budget && (next = dwarf_ranges(unit, next, &base, &start, &end)) > 0; --*budget) {
		/* The linker moves the functions that it has discarded to 0. */
		if (start && start < end)
			vector_push(&index->ranges,
				    (struct unit_range){ .start = start,
							 .end = end,
							 .unit = dwarf_dieoffset(unit) });
	}
}

/* dwarf_get_units() is avoided: it can open the files of split units, by names that they choose. */
void source_index_init(struct source_index *index, Dwarf *dwarf)
{
	uint32_t budget = RANGE_LIMIT;
	size_t header_size;
	Dwarf_Die unit;

	*index = (struct source_index){ .dwarf = dwarf };
	for (Dwarf_Off offset = 0, next;
	     !dwarf_nextcu(dwarf, offset, &next, &header_size, NULL, NULL, NULL) && next > offset;
	     offset = next) {
		if (dwarf_offdie(dwarf, offset + header_size, &unit))
			add_unit(index, &unit, &budget);
	}
	vector_sort(&index->ranges, compare_ranges);
}

void source_index_free(struct source_index *index)
{
	vector_free(&index->ranges);
}

static bool find_unit(const struct source_index *index, uint64_t address, Dwarf_Die *unit)
{
	size_t low = vector_count_up_to(&index->ranges, address);

	return low && address < index->ranges.items[low - 1].end &&
	       dwarf_offdie(index->dwarf, index->ranges.items[low - 1].unit, unit);
}

static bool may_enclose_functions(int tag)
{
	return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_class_type ||
	       tag == DW_TAG_structure_type || tag == DW_TAG_subprogram;
}

/*
 * Fills `path` with the DIEs from below the unit down to the innermost that covers the address, and
 * returns how many there are. The search is depth first.
 */
static size_t find_scopes(Dwarf_Die *unit, uint64_t address, Dwarf_Die *path)
{
	size_t depth = 0, covered = 0;
	bool exists = !dwarf_child(unit, &path[0]);

	for (uint32_t visits = 0; visits < VISIT_LIMIT; visits++) {
		if (!exists) {
			/* Once a scope covers the address, nothing outside it matters. */
			if (depth == covered)
				break;
			depth--;
		} else {
			bool covers = dwarf_haspc(&path[depth], address) > 0;

			if (covers)
				covered = depth + 1;
			if (depth + 1 < DEPTH_LIMIT &&
			    (covers ||
			     (!covered && may_enclose_functions(dwarf_tag(&path[depth]))))) {
				exists = !dwarf_child(&path[depth], &path[depth + 1]);
				depth++;
				continue;
			}
			if (covers)
				break;
		}
		exists = !dwarf_siblingof(&path[depth], &path[depth]);
	}
	return covered;
}

static const char *function_name(Dwarf_Die *call)
{
	Dwarf_Attribute attribute;
	const char *linkage =
		dwarf_formstring(dwarf_attr_integrate(call, DW_AT_linkage_name, &attribute));

	/* Only a mangled linkage name is used. In C, it is an internal alias such as __GI_read. */
	if (linkage && linkage[0] == '_' && (linkage[1] == 'Z' || linkage[1] == 'R'))
		return linkage;
	return dwarf_diename(call);
}

static struct source_location call_site(Dwarf_Die *unit, Dwarf_Die *call)
{
	struct source_location location = { 0 };
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Word file, line;

	if (!dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &file) &&
	    !dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line) &&
	    !dwarf_getsrcfiles(unit, &files, NULL)) {
		location.file = dwarf_filesrc(files, file, NULL, NULL);
		location.line = (uint32_t)line;
	}
	return location;
}

void source_find(const struct source_index *index, uint64_t address, source_locations *locations)
{
	struct source_location location = { 0 };
	Dwarf_Die unit, path[DEPTH_LIMIT];
	size_t depth = 0;
	int number;

	if (find_unit(index, address, &unit)) {
		Dwarf_Line *line = dwarf_getsrc_die(&unit, address);

		if (line && !dwarf_lineno(line, &number) && number > 0)
			location =
				(struct source_location){ .file = dwarf_linesrc(line, NULL, NULL),
							  .line = (uint32_t)number };
		depth = find_scopes(&unit, address, path);
	}
	while (depth--) {
		if (dwarf_tag(&path[depth]) != DW_TAG_inlined_subroutine)
			continue;
		location.inlined_function = function_name(&path[depth]);
		if (location.inlined_function)
			vector_push(locations, location);
		location = call_site(&unit, &path[depth]);
	}
	vector_push(locations, location);
}
