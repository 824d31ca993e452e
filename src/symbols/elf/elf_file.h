/* Opens untrusted ELF files, and finds what identifies them. */
#pragma once

#include <gelf.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/vector.h"

/* No table larger than this is read: a sparse file can claim any size at no cost. */
#define ELF_TABLE_LIMIT ((uint64_t)256 << 20)

typedef VECTOR(void *) section_contents;

struct build_id {
	uint8_t bytes[64];
	uint32_t size; /* 0 if there is none */
};

/*
 * NULL unless this is ELF, and safe to hand to libelf and libdw. Sections are read from the
 * descriptor as they are needed, until elf_file_detach(). End it with elf_end().
 */
Elf *elf_file_open(int fd);
/* The bytes must outlive the result. */
Elf *elf_file_in_memory(void *bytes, size_t size);
/* Tells libelf to read no more from the descriptor, which may then be closed. Accepts NULL. */
void elf_file_detach(Elf *elf);

/* The section of this name, or NULL if it is missing or has no contents. `header` may be NULL. */
Elf_Scn *elf_file_section(Elf *elf, const char *name, GElf_Shdr *header);
/* The memory that libdw would need for the debug sections. */
uint64_t elf_file_debug_bytes(Elf *elf);
/*
 * Decompresses the debug sections that use zstd, which libelf cannot before 0.189. Check
 * elf_file_debug_bytes() first. They are left in `expanded`, to be freed after their last use.
 */
void elf_file_expand_zstd(Elf *elf, section_contents *expanded);
/* Decompresses .gnu_debugdata (MiniDebugInfo), which is a small ELF file of symbols. */
bool elf_file_mini_debug_info(Elf *elf, struct buffer *out);

struct build_id elf_file_build_id(Elf *elf);
/* The id is empty if the size makes no sense. */
struct build_id build_id_of(const void *bytes, int64_t size);
bool build_ids_equal(const struct build_id *a, const struct build_id *b);
/* The same for an id from perf, which keeps 20 bytes and may pad a shorter one with zeroes. */
bool build_ids_agree(const struct build_id *a, const struct build_id *b);
