/* These offsets and tags have been the same since long before Node 20. */
#include "symbols/runtimes/v8/objects.h"

#define MAP_TYPE 12
#define ARRAY_LENGTH 8
#define ARRAY_ITEMS 16
#define BYTES_LIMIT (4 << 20)

#define FIRST_NON_STRING_TYPE 128
#define STRING_LENGTH 12
#define STRING_FIRST 16 /* its characters, its first half, its parent or its resource */
#define STRING_SECOND 24
#define STRING_VISIT_LIMIT 64

enum string_tag {
	FORM_MASK = 7,
	FORM_FLAT = 0,
	FORM_JOINED = 1,
	FORM_EXTERNAL = 2,
	FORM_SLICE = 3,
	FORM_FORWARDED = 5,
	IS_ONE_BYTE = 8,
	IS_UNCACHED = 16, /* only a virtual call would find an external string's characters */
};

uint64_t v8_field(struct v8 *v8, uint64_t object, uint64_t offset)
{
	return v8_is_pointer(object) ? remote_u64(&v8->base.remote, v8_address(object, offset)) : 0;
}

uint32_t v8_type(struct v8 *v8, uint64_t object)
{
	uint64_t map = v8_field(v8, object, 0);
	uint16_t type;

	if (!v8_is_pointer(map) ||
	    !remote_read(&v8->base.remote, v8_address(map, MAP_TYPE), &type, sizeof(type)))
		return NO_TYPE;
	return type;
}

static uint32_t length_of(struct v8 *v8, uint64_t array)
{
	return (uint32_t)v8_integer(v8_field(v8, array, ARRAY_LENGTH));
}

uint64_t v8_item_address(struct v8 *v8, uint64_t array, uint32_t index)
{
	if (index >= length_of(v8, array))
		return 0;
	return v8_address(array, ARRAY_ITEMS + index * sizeof(uint64_t));
}

bool v8_read_bytes(struct v8 *v8, uint64_t array, uint32_t offset, struct buffer *out)
{
	return v8_is_pointer(array) &&
	       remote_append(&v8->base.remote, v8_address(array, offset ? offset : ARRAY_ITEMS),
			     length_of(v8, array), BYTES_LIMIT, out);
}

/* What is wanted of a string. */
struct range {
	uint64_t string, first, count;
};

static uint64_t string_length(struct v8 *v8, uint64_t string)
{
	return remote_u32(&v8->base.remote, v8_address(string, STRING_LENGTH));
}

bool v8_find_characters(struct v8 *v8, uint64_t string, string_parts *parts)
{
	struct range pending[STRING_VISIT_LIMIT + 1] = { { string, 0, string_length(v8, string) } };
	size_t count = 1;

	for (size_t visits = 0; count && visits < STRING_VISIT_LIMIT; visits++) {
		struct range range = pending[--count];
		uint32_t type = v8_type(v8, range.string), width = type & IS_ONE_BYTE ? 1 : 2;
		uint64_t first = v8_field(v8, range.string, STRING_FIRST);
		uint64_t start = v8_address(range.string, STRING_FIRST);

		if (type >= FIRST_NON_STRING_TYPE)
			return false;
		switch (type & FORM_MASK) {
		case FORM_JOINED: {
			uint64_t second = v8_field(v8, range.string, STRING_SECOND);

			pending[count++] = (struct range){ second, 0, string_length(v8, second) };
			pending[count++] = (struct range){ first, 0, string_length(v8, first) };
			continue;
		}
		case FORM_SLICE:
			range.first +=
				(uint32_t)v8_integer(v8_field(v8, range.string, STRING_SECOND));
			/* fall through */
		case FORM_FORWARDED:
			pending[count++] = (struct range){ first, range.first, range.count };
			continue;
		case FORM_EXTERNAL:
			if (type & IS_UNCACHED)
				return false;
			start = v8_field(v8, range.string, STRING_SECOND);
			break;
		default:
			break;
		}
		vector_push(parts,
			    (struct characters){ start + range.first * width, range.count, width });
	}
	return !count;
}

bool v8_read_string(struct v8 *v8, uint64_t string, struct buffer *out)
{
	string_parts parts = { 0 };
	bool is_read = v8_is_pointer(string) && v8_find_characters(v8, string, &parts);

	vector_for_each(part, &parts)
		is_read = is_read && remote_append_characters(&v8->base.remote, part->address,
							      part->count, part->width, out);
	vector_free(&parts);
	return is_read;
}
