/* Sets of CPUs. */
#include "base/cpus.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

static bool add_range(struct cpu_list *list, char *range)
{
	char *dash = strchr(range, '-');
	uint64_t first, last;

	if (dash)
		*dash = '\0';
	if (!parse_integer(range, &first) || !parse_integer(dash ? dash + 1 : range, &last) ||
	    first > last || last >= CPU_LIMIT)
		return false;
	for (uint32_t cpu = (uint32_t)first; cpu <= last; cpu++) {
		if (!cpu_list_has(list, cpu))
			list->count++;
		list->bits[cpu / 64] |= UINT64_C(1) << (cpu % 64);
	}
	return true;
}

bool cpu_list_parse(struct cpu_list *list, const char *text)
{
	word_list ranges = { 0 };

	words_split(&ranges, text, ", \n");

	bool valid = ranges.count > 0;

	vector_for_each(range, &ranges)
		valid = valid && add_range(list, *range);
	words_free(&ranges);
	return valid;
}

bool cpu_list_read(struct cpu_list *list, const char *name)
{
	scoped_buffer struct buffer text = { 0 };

	*list = (struct cpu_list){ 0 };
	return read_file(&text, "/sys/devices/system/cpu/%s", name) &&
	       cpu_list_parse(list, buffer_text(&text));
}

/* The kernel removes this directory with the CPU, and gives the next one a new inode number. */
uint64_t cpu_generation(uint32_t cpu)
{
	scoped_free char *path =
		must_asprintf("/sys/devices/system/cpu/cpu%" PRIu32 "/topology", cpu);
	struct stat status;

	return stat(path, &status) ? 0 : status.st_ino;
}

uint32_t cpu_list_end(const struct cpu_list *list)
{
	uint32_t end = CPU_LIMIT;

	while (end && !cpu_list_has(list, end - 1))
		end--;
	return end;
}

void cpu_list_format(const struct cpu_list *list, struct buffer *out)
{
	const char *comma = "";

	for (uint32_t cpu = 0, end = cpu_list_end(list); cpu < end; cpu++) {
		uint32_t first = cpu;

		if (!cpu_list_has(list, cpu))
			continue;
		while (cpu_list_has(list, cpu + 1))
			cpu++;
		buffer_printf(out, "%s%u", comma, first);
		if (cpu > first)
			buffer_printf(out, "-%u", cpu);
		comma = ",";
	}
}

bool cpu_lists_equal(const struct cpu_list *a, const struct cpu_list *b)
{
	return !memcmp(a->bits, b->bits, sizeof(a->bits));
}
