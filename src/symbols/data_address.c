/* Names the variable that holds an address. */
#include "symbols/data_address.h"

#include "symbols/stack.h"

/*
 * The nearest mapping of a file's code at or below the address. Data mappings are not tracked, but
 * an object's data follows its code, at a distance that its program headers give.
 */
static const struct mapping *code_below(const struct address_space *address_space, uint64_t address,
					uint64_t time_ns)
{
	const struct mapping *nearest = NULL;

	for (size_t i = 0; address_space && i < address_space->mappings.count; i++) {
		const struct mapping *mapping = &address_space->mappings.items[i];

		if (mapping->object && mapping->start <= address && mapping->mapped_ns <= time_ns &&
		    (!nearest || mapping->start >= nearest->start))
			nearest = mapping;
	}
	return nearest;
}

static void pack_kernel_variable(struct kernel_symbols *kernel, uint64_t address,
				 struct buffer *packed)
{
	scoped_buffer struct buffer name = { 0 };
	struct address_range range;

	if (!kernel_symbols_extent(kernel, address, &range, &name))
		return;
	frame_pack(packed, &(struct frame){ .symbol = buffer_text(&name),
					    .object = "[kernel]",
					    .offset = address - range.start,
					    .kernel = true,
					    .data = true });
}

static void pack_user_variable(const struct address_space *address_space, uint64_t address,
			       uint64_t time_ns, struct buffer *packed)
{
	const struct mapping *code = code_below(address_space, address, time_ns);
	struct image *image = code ? object_image(code->object) : NULL;
	scoped_buffer struct buffer name = { 0 };
	uint64_t code_address, offset;

	if (!image ||
	    !segments_mapping_address(image_segments(image), code->file_offset, &code_address))
		return;
	if (!image_variable(image, address - code->start + code_address, &name, &offset))
		return;
	frame_pack(packed, &(struct frame){ .symbol = buffer_text(&name),
					    .object = code->path,
					    .offset = offset,
					    .data = true });
}

void data_address_pack(struct kernel_symbols *kernel, const struct address_space *address_space,
		       uint64_t address, uint64_t time_ns, struct buffer *packed)
{
	if (is_kernel_address(address))
		pack_kernel_variable(kernel, address, packed);
	else
		pack_user_variable(address_space, address, time_ns, packed);
}
