/* Converts offsets in an ELF file to its virtual addresses. */
#include "symbols/elf/segments.h"

#include <unistd.h>

#define SEGMENT_LIMIT 256

void segments_read(segment_list *segments, Elf *elf)
{
	GElf_Phdr header;

	for (int i = 0; i < SEGMENT_LIMIT && gelf_getphdr(elf, i, &header); i++) {
		bool wraps = header.p_filesz > UINT64_MAX - MAX(header.p_vaddr, header.p_offset);

		if (header.p_type == PT_LOAD && !wraps)
			vector_push(segments, (struct segment){ .file_offset = header.p_offset,
								.size = header.p_filesz,
								.address = header.p_vaddr,
								.is_code = header.p_flags & PF_X });
	}
}

bool segments_address(const segment_list *segments, uint64_t file_offset, uint64_t *address)
{
	vector_for_each(segment, segments) {
		if (file_offset - segment->file_offset < segment->size) {
			*address = file_offset - segment->file_offset + segment->address;
			return true;
		}
	}
	return false;
}

bool segments_mapping_address(const segment_list *segments, uint64_t file_offset, uint64_t *address)
{
	/* A mapping starts on a page, and so may start a little before its segment. */
	vector_for_each(segment, segments) {
		if (segment->is_code && file_offset < segment->file_offset + segment->size) {
			*address = file_offset - segment->file_offset + segment->address;
			return true;
		}
	}
	return false;
}

const struct segment *segments_find_code(const segment_list *segments, uint64_t address)
{
	vector_for_each(segment, segments) {
		if (segment->is_code && address - segment->address < segment->size)
			return segment;
	}
	return NULL;
}

bool segments_code_below(const segment_list *segments, uint64_t file_offset, bool is_code,
			 uint64_t distance, uint64_t *address)
{
	bool is_past_code = false;

	/* Two segments can share a page of the file, so the offset alone does not tell which. */
	vector_for_each(segment, segments) {
		uint64_t first_page = segment->file_offset & ~((uint64_t)getpagesize() - 1);

		is_past_code |= segment->is_code;
		if (is_past_code && segment->is_code == is_code && file_offset >= first_page &&
		    file_offset < segment->file_offset + segment->size) {
			*address = file_offset - segment->file_offset + segment->address - distance;
			return segments_find_code(segments, *address);
		}
	}
	return false;
}
