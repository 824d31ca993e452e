/* Searches the table in .eh_frame_hdr. */
#include "symbols/elf/function_starts.h"

#include <dwarf.h>
#include <string.h>

#include "base/memory.h"
#include "symbols/elf/elf_file.h"

/* As every linker writes it. Other encodings are allowed, and are not read. */
struct header {
	uint8_t version, frames_encoding, count_encoding, table_encoding;
	int32_t frames;
	uint32_t count;
};

struct table_entry {
	int32_t start, description;
};

struct function_starts function_starts_read(Elf *elf)
{
	GElf_Shdr section;
	Elf_Data *data = elf_rawdata(elf_file_section(elf, ".eh_frame_hdr", &section), NULL);
	struct header header;

	if (!data || !data->d_buf || data->d_size < sizeof(header))
		return (struct function_starts){ 0 };
	memcpy(&header, data->d_buf, sizeof(header));
	if (header.version != 1 || header.frames_encoding != (DW_EH_PE_pcrel | DW_EH_PE_sdata4) ||
	    header.count_encoding != DW_EH_PE_udata4 ||
	    header.table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
		return (struct function_starts){ 0 };
	return (struct function_starts){
		.table = (const uint8_t *)data->d_buf + sizeof(header),
		.count = MIN(header.count,
			     (data->d_size - sizeof(header)) / sizeof(struct table_entry)),
		.base = section.sh_addr,
	};
}

uint64_t function_starts_find(const struct function_starts *starts, uint64_t address)
{
	uint64_t found = 0;

	for (size_t low = 0, high = starts->count; low < high;) {
		size_t middle = low + (high - low) / 2;
		struct table_entry entry;

		memcpy(&entry, starts->table + middle * sizeof(entry), sizeof(entry));

		uint64_t start = starts->base + (uint64_t)entry.start;

		if (start <= address) {
			found = start;
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	return found;
}
