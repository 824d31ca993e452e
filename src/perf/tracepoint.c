/* The formats of tracepoints. libtraceevent reads them, once, and samples are read by offset. */
#include "perf/tracepoint.h"

#include <ctype.h>
#include <traceevent/event-parse.h>

#include "base/text.h"
#include "perf/layout.h"

#define PRINT_FORMAT "\nprint fmt:"

static bool skip(const char **text, const char *expected)
{
	*text += strspn(*text, " \t\n");
	if (!starts_with(*text, expected))
		return false;
	*text += strlen(expected);
	return true;
}

static bool skip_number(const char **text, const char *label, const char *end)
{
	size_t digits = skip(text, label) && skip(text, "") ? strspn(*text, "0123456789") : 0;

	*text += digits;
	return digits && digits <= 5 && skip(text, end);
}

/* "unsigned int flags", "char comm[16]" or "__data_loc char[] name", and its place. */
static bool copy_field(const char **text, struct buffer *out)
{
	const char *declaration = *text, *end = strchrnul(declaration, ';'), *place = end;
	const char *name_end = end;

	if (!skip(&place, ";") || !skip_number(&place, "offset:", ";") ||
	    !skip_number(&place, "size:", ";"))
		return false;
	if (end > declaration && end[-1] == ']')
		name_end = memrchr(declaration, '[', (size_t)(end - declaration));

	const char *name = name_end;

	while (name && name > declaration && (isalnum((unsigned char)name[-1]) || name[-1] == '_'))
		name--;
	if (name == name_end || isdigit((unsigned char)*name))
		return false;

	const char *type = "int";

	if (starts_with(declaration, "__data_loc"))
		type = "__data_loc char[]";
	else if (starts_with(declaration, "__rel_loc"))
		type = "__rel_loc char[]";
	buffer_printf(out, "\tfield:%s %.*s%.*s\tsigned:0;\n", type, (int)(name_end - name), name,
		      (int)(place - end), end);
	*text = strchrnul(place, '\n');
	return true;
}

/*
 * libtraceevent trusts its input, and pxtop may be root. So it gets a copy of checked shape, with
 * plain types and without the print format, which is C that the kernel's author wrote.
 */
static bool copy_checked(const char *format, struct buffer *out)
{
	const char *text = format;

	if (!skip(&text, "name: ") || isdigit((unsigned char)*text))
		return false;
	while (isalnum((unsigned char)*text) || *text == '_')
		text++;
	if (!skip_number(&text, "ID:", "format:"))
		return false;
	buffer_printf(out, "%.*s\n\tfield:int type;\toffset:0;\tsize:0;\tsigned:0;\n\n",
		      (int)(text - format), format);
	while (skip(&text, "field:") || skip(&text, "field special:")) {
		if (!copy_field(&text, out))
			return false;
	}
	buffer_puts(out, PRINT_FORMAT " \"\"\n");
	return true;
}

static void add_fields(struct tracepoint *tracepoint, const struct tep_format_field *field)
{
	for (; field; field = field->next) {
		enum field_kind kind = FIELD_PLAIN;

		if (field->flags & TEP_FIELD_IS_RELATIVE)
			kind = FIELD_REL_LOC;
		else if (field->flags & TEP_FIELD_IS_DYNAMIC)
			kind = FIELD_DATA_LOC;
		vector_push(&tracepoint->fields,
			    (struct named_field){ .name = must_strdup(field->name),
						  .field = { .offset = (uint16_t)field->offset,
							     .size = (uint16_t)field->size,
							     .kind = kind } });
	}
}

static const struct tracepoint *keep(struct tracepoints *set, const struct tep_event *parsed,
				     const char *format)
{
	uint64_t id = (uint64_t)parsed->id;
	bool created;
	struct tracepoint *tracepoint =
		map_obtain(&set->by_id, &id, sizeof(id), sizeof(*tracepoint), &created);

	if (created) {
		tracepoint->id = id;
		tracepoint->name = must_asprintf("%.100s:%.100s", parsed->system, parsed->name);
		tracepoint->format = must_strdup(format);
		add_fields(tracepoint, parsed->format.fields);
	}
	return tracepoint;
}

const struct tracepoint *tracepoints_add(struct tracepoints *set, const char *system,
					 const char *format, size_t size)
{
	if (size > FORMAT_BYTES_LIMIT || set->by_id.count == TRACEPOINT_LIMIT ||
	    !strcmp(system, "ftrace"))
		return NULL;

	scoped_free char *text = must_asprintf("%.*s", (int)size, format);
	scoped_buffer struct buffer checked = { 0 };
	struct tep_handle *parser = copy_checked(text, &checked) ? tep_alloc() : NULL;
	const struct tracepoint *tracepoint = NULL;
	struct tep_event *parsed;

	tep_set_loglevel(TEP_LOG_NONE);
	if (parser && !tep_parse_format(parser, &parsed, checked.bytes, checked.size, system))
		tracepoint = keep(set, parsed, text);
	tep_free(parser);
	return tracepoint;
}

const struct tracepoint *tracepoints_find(const struct tracepoints *set, uint64_t id)
{
	return map_find(&set->by_id, &id, sizeof(id));
}

void tracepoints_free(struct tracepoints *set)
{
	map_for_each(struct tracepoint, tracepoint, &set->by_id) {
		vector_for_each(field, &tracepoint->fields)
			free(field->name);
		vector_free(&tracepoint->fields);
		free(tracepoint->name);
		free(tracepoint->format);
	}
	map_clear(&set->by_id);
}

static void unpack_system(struct tracepoints *set, struct cursor *data, const char *system)
{
	for (uint32_t left = cursor_u32(data); left && !data->overrun; left--) {
		struct cursor format = cursor_part(data, cursor_u64(data));

		if (format.left)
			tracepoints_add(set, system, (const char *)format.next, format.left);
	}
}

bool tracepoints_unpack(struct tracepoints *set, struct cursor data)
{
	const char *magic = cursor_take(&data, strlen(TRACING_MAGIC));

	if (!magic || memcmp(magic, TRACING_MAGIC, strlen(TRACING_MAGIC)) != 0)
		return false;
	cursor_string(&data); /* the version */
	data.swapped = !!cursor_u8(&data) != (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
	cursor_u8(&data);  /* the size of a long */
	cursor_u32(&data); /* and of a page */
	for (int header = 0; header < 2; header++) {
		cursor_string(&data);
		cursor_take(&data, cursor_u64(&data));
	}
	unpack_system(set, &data, "ftrace");
	for (uint32_t left = cursor_u32(&data); left && !data.overrun; left--)
		unpack_system(set, &data, cursor_string(&data));
	return !data.overrun;
}

struct field tracepoint_field(const struct tracepoint *tracepoint, const char *name)
{
	vector_for_each(field, &tracepoint->fields) {
		if (!strcmp(field->name, name))
			return field->field;
	}
	return (struct field){ 0 };
}

uint64_t tracepoint_flag(const struct tracepoint *tracepoint, const char *text)
{
	scoped_free char *quoted = must_asprintf(", \"%s\"", text);
	const char *format = strstr(tracepoint->format, PRINT_FORMAT);
	const char *found = format ? strstr(format, quoted) : NULL;
	const char *brace = found ? memrchr(format, '{', (size_t)(found - format)) : NULL;

	return brace ? strtoull(brace + 1, NULL, 0) : 0;
}

bool tracepoint_fits(const struct tracepoint *tracepoint, size_t raw_size)
{
	bool has_strings = false;
	size_t size = 0;

	vector_for_each(named, &tracepoint->fields) {
		size = MAX(size, (size_t)named->field.offset + named->field.size);
		has_strings |= named->field.kind != FIELD_PLAIN;
	}
	/* The struct is padded, and so is the sample. */
	return raw_size >= size && (has_strings || raw_size < size + 2 * sizeof(uint64_t));
}

void field_text(struct field field, struct cursor raw, char *text, size_t size)
{
	size_t offset = field.offset, length = field.size;

	if (field.kind != FIELD_PLAIN) {
		uint64_t location = field_number(field, &raw);

		offset = (uint16_t)location +
			 (field.kind == FIELD_REL_LOC ? offset + field.size : 0);
		length = (uint16_t)(location >> 16);
	}
	cursor_take(&raw, offset);

	const char *bytes = cursor_take(&raw, length);

	memset(text, 0, size);
	if (bytes)
		memcpy(text, bytes, strnlen(bytes, MIN(length, size - 1)));
}
