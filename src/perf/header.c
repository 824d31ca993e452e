/* Reads what describes a recording. */
#include "perf/header.h"

#include <inttypes.h>
#include <stddef.h>

#include "base/file.h"

#define ATTRIBUTES_LIMIT 4096
#define BUILD_ID_LIMIT 65536
#define TEXT_LIMIT 4096
#define EVENT_UPDATE_NAME 2

/* The other byte order also lays its bit-fields out from the other end of each byte. */
static void mirror_flags(struct perf_event_attr *attributes)
{
	uint8_t *flags = (uint8_t *)&attributes->read_format + sizeof(attributes->read_format);

	for (size_t i = 0; i < sizeof(uint64_t); i++) {
		uint8_t mirrored = 0;

		for (int bit = 0; bit < 8; bit++)
			mirrored |= (uint8_t)((flags[i] >> bit & 1) << (7 - bit));
		flags[i] = mirrored;
	}
}

/* Fields that an older perf lacks read as zero, and those that a newer one adds are not read. */
static struct perf_event_attr parse_attributes(struct cursor cursor)
{
	struct perf_event_attr attributes = { .type = cursor_u32(&cursor) };

	attributes.size = cursor_u32(&cursor);
	attributes.config = cursor_u64(&cursor);
	attributes.sample_period = cursor_u64(&cursor);
	attributes.sample_type = cursor_u64(&cursor);
	attributes.read_format = cursor_u64(&cursor);
	cursor_read(&cursor,
		    (uint8_t *)&attributes + offsetof(struct perf_event_attr, read_format) +
			    sizeof(uint64_t),
		    sizeof(uint64_t));
	if (cursor.swapped)
		mirror_flags(&attributes);
	cursor_u64(&cursor); /* wake-ups, and the type of a breakpoint */
	attributes.config1 = cursor_u64(&cursor);
	attributes.config2 = cursor_u64(&cursor);
	attributes.branch_sample_type = cursor_u64(&cursor);
	attributes.sample_regs_user = cursor_u64(&cursor);
	attributes.sample_stack_user = cursor_u32(&cursor);
	attributes.clockid = (int32_t)cursor_u32(&cursor);
	attributes.sample_regs_intr = cursor_u64(&cursor);
	cursor_u32(&cursor); /* the AUX watermark */
	attributes.sample_max_stack = cursor_u16(&cursor);
	return attributes;
}

static bool add_event(struct perf_file *file, struct cursor attributes, struct cursor ids,
		      struct error *error)
{
	struct perf_event_attr parsed = parse_attributes(attributes);
	struct perf_event *event = perf_events_add(&file->events, &parsed);

	if (!event)
		return fail(error, "it has more than %d events", EVENT_LIMIT);
	while (ids.left >= sizeof(uint64_t)) {
		if (!perf_events_add_id(&file->events, event, cursor_u64(&ids)))
			return fail(error, "it has more than %u event ids", EVENT_ID_LIMIT);
	}
	return true;
}

/* What is left of the cursor, as far as its first NUL. */
static char *copy_text(struct cursor text)
{
	return must_asprintf("%.*s", (int)MIN(text.left, TEXT_LIMIT),
			     text.left ? (const char *)text.next : "");
}

static char *read_text(struct cursor *section)
{
	return copy_text(cursor_part(section, cursor_u32(section)));
}

static void replace(char **text, char *new_text)
{
	free(*text);
	*text = new_text;
}

static void read_command_line(struct perf_file *file, struct cursor section)
{
	struct buffer line = { 0 };

	for (uint32_t left = cursor_u32(&section);
	     left && section.left && !section.overrun && line.size < TEXT_LIMIT; left--) {
		scoped_free char *word = read_text(&section);

		buffer_printf(&line, "%s%s", line.size ? " " : "", word);
	}
	replace(&file->command_line, line.bytes);
}

/* They are listed in the order of their attributes. */
static void read_event_names(struct perf_file *file, struct cursor section)
{
	uint32_t count = cursor_u32(&section), attributes_size = cursor_u32(&section);

	for (size_t i = 0; i < MIN(count, file->events.list.count); i++) {
		cursor_take(&section, attributes_size);

		uint32_t id_count = cursor_u32(&section);
		scoped_free char *name = read_text(&section);

		cursor_take_array(&section, id_count, sizeof(uint64_t));
		perf_event_set_name(file->events.list.items[i], name);
	}
}

static void read_build_id(struct perf_file *file, uint16_t misc, struct cursor body)
{
	uint16_t mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;

	cursor_u32(&body); /* the pid of a guest */

	const uint8_t *bytes = cursor_take(&body, BUILD_ID_BYTES + sizeof(uint32_t));
	scoped_free char *path = copy_text(body);

	if (!bytes || mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
		return;

	uint8_t size = BUILD_ID_BYTES;

	if (misc & MISC_BUILD_ID_SIZE)
		size = MIN(bytes[BUILD_ID_BYTES], BUILD_ID_BYTES);

	struct build_id id = build_id_of(bytes, size);

	/* If perf has found a vmlinux, the kernel goes by its path. Any other there is a module. */
	if (mode == PERF_RECORD_MISC_KERNEL &&
	    (!strcmp(path, KERNEL_MAP_NAME) || (path[0] != '[' && !strstr(path, ".ko"))))
		file->kernel.build_id = id;
	else if (file->build_ids.count < BUILD_ID_LIMIT)
		*(struct build_id *)map_obtain(&file->build_ids, path, strlen(path), sizeof(id),
					       NULL) = id;
}

static void read_build_ids(struct perf_file *file, struct cursor section)
{
	for (const void *bytes; (bytes = cursor_take(&section, RECORD_HEADER_SIZE));) {
		struct record_header header = record_header_at(bytes, section.swapped);

		read_build_id(file, header.misc,
			      cursor_part(&section, header.size - RECORD_HEADER_SIZE));
	}
}

void perf_read_feature(struct perf_file *file, uint64_t feature, struct cursor section)
{
	switch (feature) {
	case FEATURE_TRACING_DATA:
		if (!tracepoints_unpack(&file->events.formats, section))
			perf_file_damaged(file, "has damaged tracepoint formats");
		break;
	case FEATURE_BUILD_ID:
		read_build_ids(file, section);
		break;
	case FEATURE_HOSTNAME:
		replace(&file->hostname, read_text(&section));
		break;
	case FEATURE_OSRELEASE:
		replace(&file->kernel.release, read_text(&section));
		break;
	case FEATURE_VERSION: {
		scoped_free char *version = read_text(&section);

		replace(&file->recorder, must_asprintf("perf%s%s", *version ? " " : "", version));
		break;
	}
	case FEATURE_ARCH:
		replace(&file->architecture, read_text(&section));
		break;
	case FEATURE_NRCPUS:
		file->possible_cpus = cursor_u32(&section);
		file->online_cpus = cursor_u32(&section);
		break;
	case FEATURE_CMDLINE:
		read_command_line(file, section);
		break;
	case FEATURE_EVENT_DESC:
		read_event_names(file, section);
		break;
	default:
		break;
	}
}

static void read_event_update(struct perf_file *file, struct cursor body)
{
	uint64_t type = cursor_u64(&body);
	struct perf_event *event = perf_events_by_id(&file->events, cursor_u64(&body));
	scoped_free char *name = copy_text(body);

	if (event && type == EVENT_UPDATE_NAME)
		perf_event_set_name(event, name);
}

static bool read_attributes_record(struct perf_file *file, struct cursor body, struct error *error)
{
	uint32_t size = parse_attributes(body).size;
	struct cursor attributes = cursor_part(&body, size ? size : PERF_ATTR_SIZE_VER0);

	if (attributes.left < PERF_ATTR_SIZE_VER0)
		return fail(error, "an event's attributes claim a size of %" PRIu32, size);
	return add_event(file, attributes, body, error);
}

bool perf_read_header_record(struct perf_file *file, struct record_header header,
			     struct cursor body, struct error *error)
{
	if (header.type == USER_RECORD_ATTR)
		return read_attributes_record(file, body, error);
	if (header.type == USER_RECORD_BUILD_ID)
		read_build_id(file, header.misc, body);
	if (header.type == USER_RECORD_EVENT_UPDATE)
		read_event_update(file, body);
	if (header.type == USER_RECORD_THREAD_MAP && cursor_u64(&body))
		file->follows_tasks = (int32_t)cursor_u64(&body) > 0;
	if (header.type == USER_RECORD_FEATURE) {
		uint64_t feature = cursor_u64(&body);

		perf_read_feature(file, feature, body);
	}
	return true;
}

/* The file whose header is being read. */
struct input {
	struct perf_file *file;
	int fd;
	uint64_t size;
};

static struct section read_section(struct cursor *cursor)
{
	struct section section = { .offset = cursor_u64(cursor) };

	section.size = cursor_u64(cursor);
	return section;
}

/* The cursor is overrun if the section is not all in the file, or is past the limit. */
static struct cursor load(const struct input *input, struct section section, struct buffer *bytes)
{
	bool fits = section.size <= MIN(input->size, SECTION_LIMIT) &&
		    section.offset <= input->size - section.size;

	buffer_truncate(bytes, 0);
	if (!fits ||
	    !read_at(input->fd, buffer_extend(bytes, section.size), section.size, section.offset))
		return (struct cursor){ .overrun = true };
	return (struct cursor){ .next = (const uint8_t *)bytes->bytes,
				.left = bytes->size,
				.swapped = input->file->events.swapped };
}

static bool read_events(const struct input *input, struct section section, uint64_t entry_size,
			struct error *error)
{
	scoped_buffer struct buffer entries = { 0 };
	scoped_buffer struct buffer id_bytes = { 0 };
	uint64_t id_bytes_left = EVENT_ID_LIMIT * sizeof(uint64_t);

	if (entry_size < PERF_ATTR_SIZE_VER0 + sizeof(section) || entry_size > ATTRIBUTES_LIMIT)
		return fail(error,
			    "its header gives %" PRIu64
			    " bytes as the size of an event, which is not from %zu to %d",
			    entry_size, PERF_ATTR_SIZE_VER0 + sizeof(section), ATTRIBUTES_LIMIT);
	if (section.size / entry_size > EVENT_LIMIT)
		return fail(error, "it has more than %d events", EVENT_LIMIT);

	struct cursor cursor = load(input, section, &entries);

	while (cursor.left >= entry_size) {
		struct cursor attributes = cursor_part(&cursor, entry_size - sizeof(section));
		struct section place = read_section(&cursor);

		if (__builtin_sub_overflow(id_bytes_left, place.size, &id_bytes_left))
			return fail(error, "it has more than %u event ids", EVENT_ID_LIMIT);

		struct cursor ids = load(input, place, &id_bytes);

		if (ids.overrun)
			return fail(error, "it is cut off in its header, at the ids of its events");
		if (!add_event(input->file, attributes, ids, error))
			return false;
	}
	if (cursor.overrun)
		return fail(error, "it is cut off in its header, at the list of its events");
	return true;
}

/*
 * The bitmap is an array of the producer's longs, whose size the file does not give. That matters
 * only in the other byte order. There the bit of FEATURE_HOSTNAME, which is always set, shows the
 * size, and the halves of a 64-bit long change places.
 */
static void read_feature_bits(struct cursor bitmap, uint32_t *bits)
{
	struct cursor as_longs = bitmap;
	bool is_wide = bitmap.swapped && (cursor_u64(&as_longs) >> FEATURE_HOSTNAME & 1);

	for (size_t i = 0; i < FEATURE_LIMIT / 32; i++)
		bits[is_wide ? i ^ 1 : i] = cursor_u32(&bitmap);
}

static bool is_wanted(uint32_t feature)
{
	return feature <= FEATURE_NRCPUS || feature == FEATURE_CMDLINE ||
	       feature == FEATURE_EVENT_DESC;
}

static void read_features(const struct input *input, struct cursor bitmap, uint64_t offset)
{
	scoped_buffer struct buffer bytes = { 0 };
	uint32_t bits[FEATURE_LIMIT / 32];

	read_feature_bits(bitmap, bits);
	for (uint32_t feature = 0; feature < FEATURE_LIMIT; feature++) {
		if (!(bits[feature / 32] >> feature % 32 & 1))
			continue;

		struct section entry = { .offset = offset, .size = sizeof(entry) };
		struct cursor cursor = load(input, entry, &bytes);
		struct section section = read_section(&cursor);
		bool is_whole = !cursor.overrun && section.size <= input->size &&
				section.offset <= input->size - section.size;

		offset += sizeof(entry);
		input->file->is_directory |= feature == FEATURE_DIR_FORMAT;
		if (!is_whole)
			perf_file_damaged(input->file, "is cut off after its last record");
		else if (is_wanted(feature) && section.size > SECTION_LIMIT)
			perf_file_damaged(input->file,
					  "has a header section of over %" PRIu64 " MiB",
					  SECTION_LIMIT >> 20);
		else if (is_wanted(feature))
			perf_read_feature(input->file, feature, load(input, section, &bytes));
	}
}

bool perf_read_header(struct perf_file *file, int fd, uint64_t file_size, struct section *records,
		      struct error *error)
{
	struct input input = { .file = file, .fd = fd, .size = file_size };
	scoped_buffer struct buffer bytes = { 0 };
	struct cursor header =
		load(&input, (struct section){ .size = PERF_FILE_HEADER_SIZE }, &bytes);

	cursor_take(&header, PERF_PIPE_HEADER_SIZE);

	uint64_t entry_size = cursor_u64(&header);
	struct section events = read_section(&header);

	*records = read_section(&header);
	read_section(&header); /* event types, which are long unused */
	if (header.overrun)
		return fail(error, "it is cut off in its header");
	if (!read_events(&input, events, entry_size, error))
		return false;
	if (records->offset < PERF_FILE_HEADER_SIZE)
		return fail(error, "its header puts the records at byte %" PRIu64, records->offset);

	uint64_t present = file_size - MIN(file_size, records->offset);

	if (!records->size)
		perf_file_damaged(file,
				  "is unfinished: its recorder was killed, or the disk was full");
	else if (records->size > present)
		perf_file_damaged(
			file, "is cut off: %" PRIu64 " of %" PRIu64 " bytes of records are there",
			present, records->size);
	else
		read_features(&input, header, records->offset + records->size);
	file->lacks_records = !records->size || records->size > present;
	if (file->lacks_records)
		records->size = present;
	return true;
}
