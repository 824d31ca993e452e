/* What one ELF file says about its code: names, and how to unwind. The unwinding thread's alone. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "symbols/code/frame_layout.h"
#include "symbols/files/debug_file.h"

struct callees;
struct image;

/* Reads all that it needs and keeps no descriptor. NULL if this is not a usable ELF file. */
struct image *image_load(int fd, struct debug_search *search);
/* The kernel's vdso, which is the same in every native process; NULL if there is none. */
struct image *image_load_vdso(void);
void image_destroy(struct image *image);
/* Forgets what it has worked out for single addresses, if there are many. */
void image_trim(struct image *image);
/* An estimate of the memory that it holds. */
size_t image_bytes(const struct image *image);

/* Converts an offset in the file to the address that the file's own tables use. */
bool image_address(const struct image *image, uint64_t file_offset, uint64_t *address);
/* The same for the offset at which a mapping of code starts. */
bool image_segment_address(const struct image *image, uint64_t file_offset, uint64_t *address);
/*
 * The address of what lies `distance` bytes below a mapping of the file at that offset. The mapping
 * is the rest of the code, or begins a later segment. False unless the address is in the code.
 */
bool image_code_below(const struct image *image, uint64_t file_offset, bool is_code,
		      uint64_t distance, uint64_t *address);
/* Appends "stats.hits" or "slots[3]", and gives the offset within that. False if it is in none. */
bool image_variable(struct image *image, uint64_t address, struct buffer *name, uint64_t *offset);
/* The unwinding rules at an address, or NULL. They last until image_trim(). */
Dwarf_Frame *image_rules(struct image *image, uint64_t address);
/* A bit for each register that those rules give another value in the caller. */
uint64_t image_changed_registers(struct image *image, uint64_t address);
/* An image keeps no descriptor, so it is lent a way to read its file. The vdso needs none. */
struct image_file {
	bool (*read)(const void *file, uint64_t file_offset, void *bytes, size_t size);
	const void *file;
};

/* For code with no rules: the frame at an address, as the instructions around it show it. */
struct frame_layout image_layout(struct image *image, struct image_file file, uint64_t address,
				 bool is_return);
/* Whether the function's code up to an address could have set a frame pointer. It needs a name. */
bool image_sets_frame_pointer(struct image *image, struct image_file file, uint64_t address);
/* Whether a call or a signal handler can return to the address. */
bool image_is_return_address(struct image *image, struct image_file file, uint64_t address);
/* What is known of whom its code calls. It lasts as long as the image. */
struct callees *image_callees(struct image *image);
/* The name of the function at an address, or NULL. It lasts as long as the rules. */
const char *image_function(struct image *image, uint64_t address, uint64_t *offset);
/*
 * Packs the frames at an address: inlined calls, and then the function. A return address is looked
 * up one byte earlier, in the call itself, but is reported as it is.
 */
void image_pack(struct image *image, const char *path, uint64_t address, bool is_return,
		struct buffer *packed);
