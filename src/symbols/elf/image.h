/*
 * An *image* is what has been loaded from one ELF file: its names, its source lines, and the call
 * frame information (CFI) that unwinds its code. The file is untrusted, so every table and every
 * search has a limit.
 *
 *   elf_file.h      opens a file, if its tables are of a size that is safe to read
 *   segments.h      converts offsets in the file to addresses
 *   symbol_table.h  finds the function or variable at an address
 *   function_starts.h  finds where a function begins that has no symbol
 *   cfi_row.h       digests the CFI for an address
 *   demangle.h      makes its name readable
 *   debug_info.h    loads the DWARF, from the file or from separate debug files
 *   source.h        finds the source line and the inlined calls at an address
 *   variables.h     finds the member or element at an offset in a variable
 *   elf_contents.h  reads variables, for the runtime that the file may be of
 *   linkage.h       reads the GOT and the dynamic symbols
 *
 * Addresses here are the file's own virtual addresses, not a process's. What is worked out for an
 * address is cached. An image is not locked, and once loaded belongs to the unwinding thread.
 */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "symbols/code/frame_layout.h"
#include "symbols/elf/cfi_row.h"
#include "symbols/elf/segments.h"
#include "symbols/files/debug_file.h"

struct callees;
struct image;
struct runtime_file;

/* Reads all that it needs and keeps no descriptor. NULL if this is not a usable ELF file. */
struct image *image_load(int fd, struct debug_search *search);
/* The kernel's vdso, which is the same in every native process; NULL if there is none. */
struct image *image_load_vdso(void);
void image_destroy(struct image *image);
/* Empties the cache of addresses if it is large. Accepts NULL. */
void image_trim(struct image *image);
/* An estimate of the memory that it holds. */
size_t image_bytes(const struct image *image);

/* NULL unless it is the file of a runtime: see runtimes/runtime.h. */
struct runtime_file *image_runtime(const struct image *image);
const segment_list *image_segments(const struct image *image);
/* Appends "stats.hits" or "slots[3]", and gives the offset within that. False if it is in none. */
bool image_variable(struct image *image, uint64_t address, struct buffer *name, uint64_t *offset);
/* The CFI for an address, from .eh_frame or .debug_frame. It lasts until image_trim(). */
const struct cfi_row *image_cfi(struct image *image, uint64_t address);

/* An image keeps no descriptor, so it is lent a way to read its file. The vdso needs none. */
struct image_file {
	bool (*read)(const void *file, uint64_t file_offset, void *bytes, size_t size);
	const void *file;
};

/* For code with no CFI: the layout of the frame at an address, as the instructions show it. */
struct frame_layout image_layout(struct image *image, struct image_file file, uint64_t address,
				 bool is_return_address);
/*
 * Whether the function's code before an address could have set a frame pointer. False if the
 * address is in no symbol.
 */
bool image_sets_frame_pointer(struct image *image, struct image_file file, uint64_t address);
/* Whether a call or a signal handler can return to the address. */
bool image_is_return_address(struct image *image, struct image_file file, uint64_t address);
/* What its code calls. This lasts as long as the image. */
struct callees *image_callees(struct image *image);
/* The name of the function at an address, or NULL. It lasts until image_trim(). */
const char *image_function(struct image *image, uint64_t address, uint64_t *offset);
/*
 * Packs the frames at an address: inlined calls, and then the function. A return address is looked
 * up one byte earlier, in the call itself, but is reported as it is.
 */
void image_pack(struct image *image, const char *path, uint64_t address, bool is_return_address,
		struct buffer *packed);
