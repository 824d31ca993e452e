/* Names the variable that holds an address. */
#include "symbols/elf/data.h"

#include "symbols/stack.h"

/* An object's data follows its code, at a distance that its own tables give. */
static const struct mapping *code_below(const struct space *space, uint64_t address,
					uint64_t time_ns)
{
	const struct mapping *nearest = NULL;

	for (size_t i = 0; space && i < space->mappings.count; i++) {
		const struct mapping *mapping = &space->mappings.items[i];

		if (mapping->object && mapping->start <= address && mapping->mapped_ns <= time_ns &&
		    (!nearest || mapping->start >= nearest->start))
			nearest = mapping;
	}
	return nearest;
}

void data_pack(struct kernel_symbols *kernel, const struct space *space, uint64_t address,
	       uint64_t time_ns, struct buffer *packed)
{
	const struct mapping *code = address >> 63 ? NULL : code_below(space, address, time_ns);
	struct image *image = code ? object_image(code->object) : NULL;
	scoped_buffer struct buffer name = { 0 };
	struct frame frame = { .data = true };
	struct address_range range;
	uint64_t code_address;

	if (address >> 63 && kernel_symbols_extent(kernel, address, &range, &name)) {
		frame.object = "[kernel]";
		frame.offset = address - range.start;
		frame.kernel = true;
	} else if (image && image_segment_address(image, code->file_offset, &code_address) &&
		   image_variable(image, address - code->start + code_address, &name,
				  &frame.offset)) {
		frame.object = code->path;
	} else {
		return;
	}
	frame.symbol = buffer_text(&name);
	frame_pack(packed, &frame);
}
