/* Perfetto's packets. The numbers are those of protos/perfetto/trace/ in its source. */
#include "export/perfetto/writer.h"

#include <endian.h>
#include <inttypes.h>

#include "base/units.h"
#include "base/wire.h"

enum field {
	TRACE_PACKET = 1,

	PACKET_TIMESTAMP = 8,
	PACKET_SEQUENCE_ID = 10,
	PACKET_TRACK_EVENT = 11,
	PACKET_INTERNED_DATA = 12,
	PACKET_SEQUENCE_FLAGS = 13,
	PACKET_TRACK_DESCRIPTOR = 60,

	TRACK_UUID = 1,
	TRACK_NAME = 2,
	TRACK_PROCESS = 3,
	TRACK_THREAD = 4,
	TRACK_PARENT_UUID = 5,
	TRACK_COUNTER = 8,

	PROCESS_PID = 1,
	PROCESS_NAME = 6,
	THREAD_PID = 1,
	THREAD_TID = 2,
	THREAD_NAME = 5,

	EVENT_CATEGORY_IID = 3,
	EVENT_ANNOTATION = 4,
	EVENT_TYPE = 9,
	EVENT_NAME_IID = 10,
	EVENT_TRACK_UUID = 11,
	EVENT_DOUBLE_COUNTER_VALUE = 44,
	EVENT_FLOW_ID = 47,
	EVENT_TERMINATING_FLOW_ID = 48,

	ANNOTATION_NAME_IID = 1,
	ANNOTATION_UINT_VALUE = 3,
	ANNOTATION_STRING_VALUE_IID = 17,

	INTERNED_IID = 1,
	INTERNED_TEXT = 2,
};

/* The fields of InternedData. */
static const uint32_t string_table_fields[STRING_TABLES] = {
	[STRINGS_OF_CATEGORIES] = 1,
	[STRINGS_OF_EVENT_NAMES] = 2,
	[STRINGS_OF_ARGUMENT_NAMES] = 3,
	[STRINGS_OF_ARGUMENT_VALUES] = 29,
};

#define SEQUENCE_ID 1
#define SEQ_INCREMENTAL_STATE_CLEARED 1
#define SEQ_NEEDS_INCREMENTAL_STATE 2

struct lane {
	track_id track;
	uint64_t free_from_ns;
};

typedef VECTOR(struct lane) lane_list;

/* Perfetto tells a zero from a missing field, so these two write it, unlike those of wire.h. */
static void put_varint(struct buffer *out, uint32_t field, uint64_t value)
{
	wire_put_varint(out, (uint64_t)field << 3);
	wire_put_varint(out, value);
}

static void put_fixed64(struct buffer *out, uint32_t field, uint64_t value)
{
	wire_put_varint(out, (uint64_t)field << 3 | 1);
	buffer_put_u64(out, htole64(value));
}

static void put_message(struct buffer *out, uint32_t field, const struct buffer *message)
{
	wire_put_bytes(out, field, buffer_text(message), message->size);
}

static void put_text(struct buffer *out, uint32_t field, const char *text)
{
	scoped_buffer struct buffer valid = { 0 };

	text_append_utf8(&valid, text);
	put_message(out, field, &valid);
}

static void write_packet(struct perfetto_writer *writer, struct buffer *packet)
{
	scoped_buffer struct buffer whole = { 0 };

	put_varint(packet, PACKET_SEQUENCE_ID, SEQUENCE_ID);
	put_varint(packet, PACKET_SEQUENCE_FLAGS,
		   writer->has_begun ? SEQ_NEEDS_INCREMENTAL_STATE : SEQ_INCREMENTAL_STATE_CLEARED);
	writer->has_begun = true;
	put_message(&whole, TRACE_PACKET, packet);
	fwrite(whole.bytes, 1, whole.size, writer->out);
}

/* The id of the track that has this identity. If it is new, `descriptor` is written for it. */
static track_id obtain_track(struct perfetto_writer *writer, const struct buffer *identity,
			     struct buffer *descriptor)
{
	scoped_buffer struct buffer packet = { 0 };
	bool is_new;
	track_id *id =
		map_obtain(&writer->tracks, identity->bytes, identity->size, sizeof(*id), &is_new);

	if (is_new) {
		*id = writer->tracks.count;
		put_varint(descriptor, TRACK_UUID, *id);
		put_message(&packet, PACKET_TRACK_DESCRIPTOR, descriptor);
		write_packet(writer, &packet);
	}
	return *id;
}

static void describe_process(struct perfetto_writer *writer, uint32_t pid, const char *name)
{
	scoped_buffer struct buffer identity = { 0 };
	scoped_buffer struct buffer process = { 0 };
	scoped_buffer struct buffer descriptor = { 0 };

	buffer_printf(&identity, "process %" PRIu32, pid);
	put_varint(&process, PROCESS_PID, pid);
	if (*name)
		put_text(&process, PROCESS_NAME, name);
	put_message(&descriptor, TRACK_PROCESS, &process);
	obtain_track(writer, &identity, &descriptor);
}

track_id perfetto_thread_track(struct perfetto_writer *writer, uint32_t pid, const char *process,
			       uint32_t tid, const char *thread)
{
	scoped_buffer struct buffer identity = { 0 };
	scoped_buffer struct buffer task = { 0 };
	scoped_buffer struct buffer descriptor = { 0 };

	describe_process(writer, pid, process);
	buffer_printf(&identity, "thread %" PRIu32 " %" PRIu32, pid, tid);
	put_varint(&task, THREAD_PID, pid);
	put_varint(&task, THREAD_TID, tid);
	put_text(&task, THREAD_NAME, thread);
	put_message(&descriptor, TRACK_THREAD, &task);
	return obtain_track(writer, &identity, &descriptor);
}

/* `kind` tells it from others that have the same parent and name. */
static track_id child_track(struct perfetto_writer *writer, track_id parent, const char *name,
			    const char *kind, struct buffer *descriptor)
{
	scoped_buffer struct buffer identity = { 0 };

	buffer_printf(&identity, "%s of %" PRIu64 ": %s", kind, parent, name);
	put_text(descriptor, TRACK_NAME, name);
	wire_put_number(descriptor, TRACK_PARENT_UUID, parent);
	return obtain_track(writer, &identity, descriptor);
}

track_id perfetto_named_track(struct perfetto_writer *writer, track_id parent, const char *name)
{
	scoped_buffer struct buffer descriptor = { 0 };

	return child_track(writer, parent, name, "slices", &descriptor);
}

track_id perfetto_counter_track(struct perfetto_writer *writer, track_id parent, const char *name)
{
	scoped_buffer struct buffer descriptor = { 0 };

	wire_put_bytes(&descriptor, TRACK_COUNTER, "", 0);
	return child_track(writer, parent, name, "counter", &descriptor);
}

track_id perfetto_take_lane(struct perfetto_writer *writer, track_id track, track_id parent,
			    const char *name, uint64_t start_ns, uint64_t end_ns)
{
	lane_list *lanes = map_obtain(&writer->lanes, &track, sizeof(track), sizeof(*lanes), NULL);
	scoped_buffer struct buffer descriptor = { 0 };

	vector_for_each(lane, lanes) {
		if (lane->free_from_ns <= start_ns) {
			lane->free_from_ns = end_ns;
			return lane->track;
		}
	}
	if (lanes->count)
		track = child_track(writer, parent, name,
				    short_text_printf("lane %zu", lanes->count).text, &descriptor);
	vector_push(lanes, (struct lane){ .track = track, .free_from_ns = end_ns });
	return track;
}

/* The number of a text that is valid already. It is defined by the first event that uses it. */
static uint64_t intern_valid(struct perfetto_writer *writer, enum string_table table,
			     const struct buffer *text)
{
	scoped_buffer struct buffer entry = { 0 };
	bool is_new;
	uint64_t *number = map_obtain(&writer->strings[table], buffer_text(text), text->size + 1,
				      sizeof(*number), &is_new);

	if (is_new) {
		*number = writer->strings[table].count;
		put_varint(&entry, INTERNED_IID, *number);
		put_message(&entry, INTERNED_TEXT, text);
		put_message(&writer->new_strings, string_table_fields[table], &entry);
	}
	return *number;
}

static uint64_t intern(struct perfetto_writer *writer, enum string_table table, const char *text)
{
	scoped_buffer struct buffer valid = { 0 };

	text_append_utf8(&valid, text);
	return intern_valid(writer, table, &valid);
}

void perfetto_set_name(struct perfetto_writer *writer, const char *category, const char *name)
{
	put_varint(&writer->event, EVENT_CATEGORY_IID,
		   intern(writer, STRINGS_OF_CATEGORIES, category));
	put_varint(&writer->event, EVENT_NAME_IID, intern(writer, STRINGS_OF_EVENT_NAMES, name));
}

static void add_annotation(struct perfetto_writer *writer, const char *name, enum field field,
			   uint64_t value)
{
	scoped_buffer struct buffer annotation = { 0 };

	put_varint(&annotation, ANNOTATION_NAME_IID,
		   intern(writer, STRINGS_OF_ARGUMENT_NAMES, name));
	put_varint(&annotation, field, value);
	put_message(&writer->event, EVENT_ANNOTATION, &annotation);
}

void perfetto_add_text(struct perfetto_writer *writer, const char *name, const char *text)
{
	add_annotation(writer, name, ANNOTATION_STRING_VALUE_IID,
		       intern(writer, STRINGS_OF_ARGUMENT_VALUES, text));
}

void perfetto_add_lines(struct perfetto_writer *writer, const char *name, const word_list *lines)
{
	scoped_buffer struct buffer valid = { 0 };

	vector_for_each(line, lines) {
		buffer_puts(&valid, line == lines->items ? "" : "\n");
		text_append_utf8(&valid, *line);
	}
	if (lines->count)
		add_annotation(writer, name, ANNOTATION_STRING_VALUE_IID,
			       intern_valid(writer, STRINGS_OF_ARGUMENT_VALUES, &valid));
}

void perfetto_add_number(struct perfetto_writer *writer, const char *name, uint64_t number)
{
	add_annotation(writer, name, ANNOTATION_UINT_VALUE, number);
}

void perfetto_set_counter(struct perfetto_writer *writer, double value)
{
	uint64_t bits;

	memcpy(&bits, &value, sizeof(bits));
	put_fixed64(&writer->event, EVENT_DOUBLE_COUNTER_VALUE, bits);
}

void perfetto_start_flow(struct perfetto_writer *writer)
{
	put_fixed64(&writer->event, EVENT_FLOW_ID, ++writer->flows);
}

void perfetto_end_flow(struct perfetto_writer *writer)
{
	put_fixed64(&writer->event, EVENT_TERMINATING_FLOW_ID, writer->flows);
}

void perfetto_write_event(struct perfetto_writer *writer, enum event_type type, track_id track,
			  uint64_t time_ns)
{
	scoped_buffer struct buffer packet = { 0 };

	put_varint(&writer->event, EVENT_TYPE, type);
	put_varint(&writer->event, EVENT_TRACK_UUID, track);
	put_varint(&packet, PACKET_TIMESTAMP, time_ns);
	if (writer->new_strings.size)
		put_message(&packet, PACKET_INTERNED_DATA, &writer->new_strings);
	put_message(&packet, PACKET_TRACK_EVENT, &writer->event);
	write_packet(writer, &packet);
	buffer_truncate(&writer->new_strings, 0);
	buffer_truncate(&writer->event, 0);
}

void perfetto_writer_free(struct perfetto_writer *writer)
{
	map_for_each(lane_list, lanes, &writer->lanes)
		vector_free(lanes);
	map_clear(&writer->lanes);
	map_clear(&writer->tracks);
	for (size_t i = 0; i < STRING_TABLES; i++)
		map_clear(&writer->strings[i]);
	buffer_free(&writer->new_strings);
	buffer_free(&writer->event);
}
