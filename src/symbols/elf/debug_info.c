/* Loads an object's DWARF, from the object itself or from its debug files. */
#include "symbols/elf/debug_info.h"

#include <elfutils/libdwelf.h>

/* NULL if there is no DWARF, or too much: libdw reads every debug section whole when it begins. */
static Dwarf *begin_within_limit(struct debug_info *info, Elf *elf)
{
	uint64_t bytes = elf ? elf_file_debug_bytes(elf) : 0;

	if (!bytes || info->bytes + bytes > ELF_TABLE_LIMIT)
		return NULL;
	info->bytes += bytes;
	elf_file_expand_zstd(elf, &info->expanded);

	Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);

	/* libdw's own handler would exit without restoring the terminal, or naming a remedy. */
	if (dwarf)
		dwarf_new_oom_handler(dwarf, memory_exhausted);
	return dwarf;
}

/*
 * Gives libdw the file of .gnu_debugaltlink, which it would otherwise open itself, as root, by a
 * name that the object chose. Returns false if the DIEs need a file that cannot be provided.
 */
static bool provide_shared_file(struct debug_info *info, Elf *elf, struct debug_search *search)
{
	const char *name;
	const void *id_bytes = NULL;

	if (elf_file_section(elf, ".debug_sup", NULL))
		return false;

	ssize_t id_size = dwelf_dwarf_gnu_debugaltlink(info->dwarf, &name, &id_bytes);

	if (id_size <= 0)
		return !id_size;

	struct build_id id = build_id_of(id_bytes, id_size);
	struct debug_file file = debug_file_find_shared(search, name, &id);

	info->shared = file.elf;
	if (file.elf && !elf_file_section(file.elf, ".gnu_debugaltlink", NULL))
		info->shared_dwarf = begin_within_limit(info, file.elf);
	elf_file_detach(file.elf);
	close_fd(&file.fd);
	if (info->shared_dwarf)
		dwarf_setalt(info->dwarf, info->shared_dwarf);
	return info->shared_dwarf;
}

void debug_info_load(struct debug_info *info, Elf *object, struct debug_search *search,
		     struct symbol_table *symbols)
{
	struct debug_file file = { .fd = -1 };
	bool has_dwarf = elf_file_section(object, ".debug_info", NULL) ||
			 elf_file_section(object, ".zdebug_info", NULL);

	if (!has_dwarf || !elf_file_section(object, ".symtab", NULL))
		file = debug_file_find(search, object);
	info->separate = file.elf;
	if (file.elf)
		symbol_table_add_elf(symbols, file.elf);

	Elf *holder = file.elf && elf_file_debug_bytes(file.elf) ? file.elf : object;

	info->dwarf = begin_within_limit(info, holder);
	if (info->dwarf) {
		info->debug_frame = dwarf_getcfi(info->dwarf);
		if (provide_shared_file(info, holder, search))
			source_index_init(&info->sources, info->dwarf);
	}
	elf_file_detach(file.elf);
	close_fd(&file.fd);
}

void debug_info_free(struct debug_info *info)
{
	source_index_free(&info->sources);
	dwarf_end(info->dwarf);
	dwarf_end(info->shared_dwarf);
	elf_end(info->separate);
	elf_end(info->shared);
	vector_for_each(contents, &info->expanded)
		free(*contents);
	vector_free(&info->expanded);
}
