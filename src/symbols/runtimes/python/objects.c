/* Reads strings, bytes, tuples and the dictionaries of instances. */
#include "symbols/runtimes/python/objects.h"

#define TYPE_NAME 24
#define TYPE_FLAGS 168
#define TYPE_DICT_OFFSET 288
#define TYPE_NAME_LIMIT 64

enum type_flag {
	HAS_INLINE_VALUES = 1 << 2,
	HAS_MANAGED_DICT = 1 << 4,
	IS_INTEGER = 1 << 24,
	IS_TUPLE = 1 << 26,
	IS_BYTES = 1 << 27,
	IS_STRING = 1 << 28,
	IS_DICT = 1 << 29,
};

#define STRING_STATE 32
#define STATE_IS_COMPACT 0x20
#define STATE_IS_ASCII 0x40
#define BYTES_CONTENTS 32
#define BYTES_LIMIT (1 << 20)
#define TUPLE_LIMIT 1024

#define DICT_KEYS 32
#define DICT_VALUES 40
#define KEY_LIMIT 128
/* A managed dictionary, or its values alone, is found before the object. */
#define MANAGED_DICT 24
#define MANAGED_VALUES_IN_3_11 32
#define INLINE_VALUES 16
#define VALUES_HEADER 8 /* from 3.13 */
#define VALUES_ARE_VALID 3

static uint64_t flags_of(struct python *python, uint64_t object)
{
	struct remote *remote = &python->base.remote;
	uint64_t type = object ? remote_u64(remote, object + OBJECT_TYPE) : 0;

	return type ? remote_u64(remote, type + TYPE_FLAGS) : 0;
}

bool python_read_string(struct python *python, uint64_t object, struct buffer *out)
{
	const struct python_version *version = version_of(python);
	struct remote *remote = &python->base.remote;

	if (!(flags_of(python, object) & IS_STRING))
		return false;

	uint8_t state = remote_u8(remote, object + STRING_STATE);
	uint64_t header = state & STATE_IS_ASCII ? version->ascii_bytes : version->unicode_bytes;

	return (state & STATE_IS_COMPACT) &&
	       remote_append_characters(remote, object + header,
					remote_u64(remote, object + OBJECT_LENGTH), state >> 2 & 7,
					out);
}

bool python_read_bytes(struct python *python, uint64_t object, struct buffer *out)
{
	struct remote *remote = &python->base.remote;

	return (flags_of(python, object) & IS_BYTES) &&
	       remote_append(remote, object + BYTES_CONTENTS,
			     remote_u64(remote, object + OBJECT_LENGTH), BYTES_LIMIT, out);
}

static bool string_equals(struct python *python, uint64_t object, const char *text)
{
	scoped_buffer struct buffer string = { 0 };

	return remote_u64(&python->base.remote, object + OBJECT_LENGTH) == strlen(text) &&
	       python_read_string(python, object, &string) && !strcmp(buffer_text(&string), text);
}

int32_t python_find_string(struct python *python, uint64_t tuple, const char *text)
{
	struct remote *remote = &python->base.remote;
	/* From 3.14, a tuple keeps its hash before its items. */
	uint64_t items = tuple + OBJECT_ITEMS + (version_of(python)->minor >= 14 ? 8 : 0);
	uint64_t count =
		flags_of(python, tuple) & IS_TUPLE ? remote_u64(remote, tuple + OBJECT_LENGTH) : 0;

	for (uint64_t i = 0; i < MIN(count, TUPLE_LIMIT); i++) {
		if (string_equals(python, remote_u64(remote, items + i * sizeof(uint64_t)), text))
			return (int32_t)i;
	}
	return -1;
}

bool python_type_name(struct python *python, uint64_t object, struct buffer *out)
{
	struct remote *remote = &python->base.remote;
	uint64_t type = object ? remote_u64(remote, object + OBJECT_TYPE) : 0;

	return type && remote_append_text(remote, remote_u64(remote, type + TYPE_NAME),
					  TYPE_NAME_LIMIT, out);
}

uint32_t python_small_integer(struct python *python, uint64_t object)
{
	/* From 3.12, the count of digits is above three bits of flags and sign. */
	uint64_t one_digit = version_of(python)->minor >= 12 ? 1 << 3 : 1;
	struct remote *remote = &python->base.remote;

	if (!(flags_of(python, object) & IS_INTEGER) ||
	    remote_u64(remote, object + OBJECT_LENGTH) != one_digit)
		return 0;
	return remote_u32(remote, object + OBJECT_ITEMS);
}

/* A dictionary's keys: a table of indexes, and then the entries in order of insertion. */
struct keys {
	uint64_t first_key, count;
	uint64_t entry_bytes; /* a hash perhaps, the key, and a value */
};

static struct keys read_keys(struct python *python, uint64_t address)
{
	struct remote *remote = &python->base.remote;

	if (version_of(python)->minor < 11) {
		uint64_t size = remote_u64(remote, address + 8);

		return (struct keys){ .first_key = address + 40 + size * (size <= 0xff ? 1 : 2) + 8,
				      .count = remote_u64(remote, address + 32),
				      .entry_bytes = 24 };
	}

	bool has_hashes = !remote_u8(remote, address + 10);
	uint64_t index_bytes = UINT64_C(1) << remote_u8(remote, address + 9) % 32;

	return (struct keys){ .first_key = address + 32 + index_bytes + (has_hashes ? 8 : 0),
			      .count = remote_u64(remote, address + 24),
			      .entry_bytes = has_hashes ? 24 : 16 };
}

/* Instances may share their keys, and then each has only an array of values. */
static uint64_t look_up(struct python *python, uint64_t keys_address, uint64_t values,
			const char *name)
{
	struct remote *remote = &python->base.remote;
	struct keys keys = read_keys(python, keys_address);

	for (uint64_t i = 0; i < MIN(keys.count, KEY_LIMIT); i++) {
		uint64_t key = keys.first_key + i * keys.entry_bytes;

		if (string_equals(python, remote_u64(remote, key), name))
			return remote_u64(remote, values ? values + i * sizeof(uint64_t)
							 : key + sizeof(uint64_t));
	}
	return 0;
}

/* The values of an instance that has not needed a dictionary, or 0. */
static uint64_t bare_values_of(struct python *python, uint64_t object, uint64_t flags)
{
	struct remote *remote = &python->base.remote;
	uint32_t minor = version_of(python)->minor;

	if (minor == 11)
		return remote_u64(remote, object - MANAGED_VALUES_IN_3_11);
	if (minor == 12) {
		uint64_t tagged = remote_u64(remote, object - MANAGED_DICT);

		return tagged & 1 ? tagged + 1 : 0;
	}
	if ((flags & HAS_INLINE_VALUES) &&
	    remote_u8(remote, object + INLINE_VALUES + VALUES_ARE_VALID))
		return object + INLINE_VALUES + VALUES_HEADER;
	return 0;
}

uint64_t python_attribute(struct python *python, uint64_t object, const char *name)
{
	const struct python_version *version = version_of(python);
	struct remote *remote = &python->base.remote;
	uint64_t flags = flags_of(python, object), type = remote_u64(remote, object + OBJECT_TYPE);
	bool is_managed = version->minor >= 11 && (flags & HAS_MANAGED_DICT);
	uint64_t values = is_managed ? bare_values_of(python, object, flags) : 0;

	if (values)
		return look_up(python, remote_u64(remote, type + version->type_cached_keys), values,
			       name);

	uint64_t dict = remote_u64(
		remote, is_managed ? object - MANAGED_DICT
				   : object + remote_u64(remote, type + TYPE_DICT_OFFSET));

	if (!(flags_of(python, dict) & IS_DICT))
		return 0;
	values = remote_u64(remote, dict + DICT_VALUES);
	if (values && version->minor >= 13)
		values += VALUES_HEADER;
	return look_up(python, remote_u64(remote, dict + DICT_KEYS), values, name);
}
