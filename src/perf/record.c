/* Parses the kernel's perf records. */
#include "perf/record.h"

#include <sys/mman.h>
#include <sys/sysmacros.h>

#define WORD sizeof(uint64_t)
#define SAMPLE_ID_FIELDS                                                                           \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |             \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)
#define BRANCH_WORDS 3
#define BRANCH_HAS_COUNTERS (1U << 19)

/* The size of those of the one-word fields that a sample type has. */
static size_t size_of(uint64_t type, uint64_t fields)
{
	return (size_t)__builtin_popcountll(type & fields) * WORD;
}

static struct cursor body_of(const struct perf_events *events, const void *bytes,
			     struct record_header header)
{
	return (struct cursor){ .next = (const uint8_t *)bytes + sizeof(header),
				.left = header.size - sizeof(header),
				.swapped = events->swapped };
}

static inline uint64_t word_at(const struct cursor *body, size_t offset)
{
	return cursor_peek(body, offset, WORD);
}

static inline uint64_t time_at(const struct cursor *body, size_t offset)
{
	uint64_t time_ns = word_at(body, offset);

	return time_ns == UINT64_MAX ? 0 : time_ns;
}

/*
 * perf puts the id in the same place for all events of a file, so the first one tells where. The
 * records that it synthesizes have zeroes there.
 */
static inline struct perf_event *event_at(struct perf_events *events, const struct cursor *body,
					  size_t offset)
{
	uint64_t id = events->list.count > 1 ? word_at(body, offset) : 0;

	return id ? perf_events_by_id(events, id) : events->list.items[0];
}

static size_t sample_id_size(const struct perf_event *event)
{
	if (!event->attributes.sample_id_all)
		return 0;
	return size_of(event->attributes.sample_type, SAMPLE_ID_FIELDS);
}

/*
 * Any record but a sample ends with a struct sample_id, if the event has sample_id_all. One that
 * perf synthesized may have that of another event, so it is not cut from the body.
 */
static void parse_sample_id(struct perf_events *events, struct perf_record *record)
{
	const struct perf_event *first = events->list.items[0];
	uint64_t type = sample_id_size(first) ? first->attributes.sample_type : 0;
	struct cursor trailer = record->body;
	size_t id_offset = SIZE_MAX;

	if (type & PERF_SAMPLE_IDENTIFIER)
		id_offset = trailer.left - WORD;
	else if (type & PERF_SAMPLE_ID)
		id_offset = trailer.left -
			    size_of(type, PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU);
	record->event = event_at(events, &trailer, id_offset);
	if (!record->event || !sample_id_size(record->event) ||
	    sample_id_size(record->event) > trailer.left)
		return;
	type = record->event->attributes.sample_type;
	cursor_take(&trailer, trailer.left - sample_id_size(record->event));
	if (type & PERF_SAMPLE_TID) {
		record->pid = cursor_u32(&trailer);
		record->tid = cursor_u32(&trailer);
	}
	record->time_ns = type & PERF_SAMPLE_TIME ? time_at(&trailer, 0) : 0;
	cursor_take(&trailer,
		    size_of(type, PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID));
	record->cpu = type & PERF_SAMPLE_CPU ? cursor_u32(&trailer) : 0;
}

static uint64_t __attribute__((noinline))
peek_at_other(struct perf_events *events, const void *bytes, struct perf_event **event)
{
	struct perf_record record;

	perf_parse(events, bytes, &record);
	*event = record.event;
	return record.time_ns;
}

uint64_t perf_peek(struct perf_events *events, const void *bytes, struct perf_event **event)
{
	struct record_header header = record_header_at(bytes, events->swapped);
	struct cursor body = body_of(events, bytes, header);

	if (header.type != PERF_RECORD_SAMPLE || !events->list.count)
		return peek_at_other(events, bytes, event);
	*event = event_at(events, &body, events->list.items[0]->head.id);
	return *event ? time_at(&body, (*event)->head.time) : 0;
}

static uint64_t word_if(struct cursor *cursor, uint64_t present)
{
	return present ? cursor_u64(cursor) : 0;
}

static inline struct cursor words(struct cursor *cursor, uint64_t count)
{
	return cursor_part(cursor, count > cursor->left / WORD ? SIZE_MAX : count * WORD);
}

static struct cursor skip_read_values(struct cursor cursor, uint64_t format)
{
	uint64_t count = format & PERF_FORMAT_GROUP ? cursor_u64(&cursor) : 1;

	cursor_take(&cursor, size_of(format, PERF_FORMAT_TOTAL_TIME_ENABLED |
						     PERF_FORMAT_TOTAL_TIME_RUNNING));
	cursor_take_array(&cursor, count,
			  WORD + size_of(format, PERF_FORMAT_ID | PERF_FORMAT_LOST));
	return cursor;
}

static void skip_branches(struct cursor *cursor, uint64_t branch_type)
{
	uint64_t count = cursor_u64(cursor);
	size_t entry_words = BRANCH_WORDS;

	if (branch_type & BRANCH_HAS_COUNTERS)
		entry_words++;
	word_if(cursor, branch_type & PERF_SAMPLE_BRANCH_HW_INDEX);
	cursor_take_array(cursor, count, entry_words * WORD);
}

static void parse_user_state(struct cursor *cursor, const struct perf_event_attr *attributes,
			     struct perf_record *record)
{
	record->register_abi = word_if(cursor, attributes->sample_type & PERF_SAMPLE_REGS_USER);
	if (record->register_abi)
		record->registers =
			cursor_part(cursor, size_of(attributes->sample_regs_user, UINT64_MAX));

	uint64_t size = word_if(cursor, attributes->sample_type & PERF_SAMPLE_STACK_USER);

	if (size) {
		record->stack = cursor_part(cursor, size);
		size = cursor_u64(cursor);
		record->stack.left = MIN(record->stack.left, size);
	}
}

/* Fields after CGROUP are not read, so that those of newer kernels do no harm. */
static bool parse_rare_fields(struct cursor cursor, struct perf_record *record)
{
	const struct perf_event_attr *attributes = &record->event->attributes;
	uint64_t type = attributes->sample_type;

	if (type & PERF_SAMPLE_BRANCH_STACK)
		skip_branches(&cursor, attributes->branch_sample_type);
	parse_user_state(&cursor, attributes, record);
	record->weight = word_if(&cursor, type & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT));
	record->data_source = word_if(&cursor, type & PERF_SAMPLE_DATA_SRC);
	word_if(&cursor, type & PERF_SAMPLE_TRANSACTION);
	record->interrupt_abi = word_if(&cursor, type & PERF_SAMPLE_REGS_INTR);
	if (record->interrupt_abi)
		record->interrupt_registers =
			cursor_part(&cursor, size_of(attributes->sample_regs_intr, UINT64_MAX));
	word_if(&cursor, type & PERF_SAMPLE_PHYS_ADDR);
	record->cgroup_id = word_if(&cursor, type & PERF_SAMPLE_CGROUP);
	return !cursor.overrun;
}

static inline bool parse_sample(struct cursor cursor, struct perf_record *record)
{
	const struct sample_head *head = &record->event->head;
	uint64_t type = record->event->attributes.sample_type;

	record->ip = word_at(&cursor, head->ip);
	record->pid = (uint32_t)cursor_peek(&cursor, head->tid, sizeof(uint32_t));
	record->tid =
		(uint32_t)cursor_peek(&cursor, head->tid + sizeof(uint32_t), sizeof(uint32_t));
	record->time_ns = time_at(&cursor, head->time);
	record->address = word_at(&cursor, head->address);
	record->cpu = (uint32_t)cursor_peek(&cursor, head->cpu, sizeof(uint32_t));
	record->period = word_at(&cursor, head->period);
	cursor_take(&cursor, head->size);
	if (type & PERF_SAMPLE_READ)
		cursor = skip_read_values(cursor, record->event->attributes.read_format);
	if (type & PERF_SAMPLE_CALLCHAIN)
		record->chain = words(&cursor, cursor_u64(&cursor));
	if (type & PERF_SAMPLE_RAW)
		record->raw = cursor_part(&cursor, cursor_u32(&cursor));
	/* Those of tracepoints, which come by the million, mostly end here. */
	if ((type & ~(uint64_t)PERF_SAMPLE_IDENTIFIER) < PERF_SAMPLE_BRANCH_STACK)
		return !cursor.overrun;
	return parse_rare_fields(cursor, record);
}

bool perf_parse(struct perf_events *events, const void *bytes, struct perf_record *record)
{
	static const struct perf_record empty;
	struct record_header header = record_header_at(bytes, events->swapped);
	struct cursor body = body_of(events, bytes, header);

	*record = empty;
	record->type = header.type;
	record->misc = header.misc;
	if (!events->list.count)
		return false;
	if (header.type != PERF_RECORD_SAMPLE) {
		record->body = body;
		parse_sample_id(events, record);
		return record->event;
	}
	record->event = event_at(events, &body, events->list.items[0]->head.id);
	return record->event && parse_sample(body, record);
}

struct task_change perf_task_change(const struct perf_record *record)
{
	struct cursor body = record->body;
	struct task_change change;

	change.pid = cursor_u32(&body);
	change.parent_pid = cursor_u32(&body);
	change.tid = cursor_u32(&body);
	change.parent_tid = cursor_u32(&body);
	return change;
}

uint64_t perf_lost_count(const struct perf_record *record)
{
	if (record->type == PERF_RECORD_LOST)
		return word_at(&record->body, WORD);
	if (record->type == PERF_RECORD_LOST_SAMPLES && !(record->misc & MISC_LOST_TO_FILTER))
		return word_at(&record->body, 0);
	return 0;
}

static void parse_file_identity(struct cursor *body, bool is_build_id, struct process_event *event)
{
	struct cursor identity = cursor_part(body, 3 * WORD);

	if (is_build_id) {
		uint8_t size = cursor_u8(&identity);

		cursor_take(&identity, 3);
		if (size <= identity.left && !identity.overrun)
			event->build_id = build_id_of(identity.next, size);
		return;
	}

	uint32_t major = cursor_u32(&identity), minor = cursor_u32(&identity);

	event->device = makedev(major, minor);
	event->inode = cursor_u64(&identity);
}

/*
 * PERF_RECORD_MISC_MMAP_BUILD_ID counts only if an event asked for build ids. Some kernels leave it
 * set after they have written the same mapping for another tracer that did.
 */
static bool parse_mapping(const struct perf_events *events, const struct perf_record *record,
			  struct process_event *event)
{
	struct cursor body = record->body;

	event->kind = PROCESS_MAP;
	event->pid = cursor_u32(&body);
	event->tid = cursor_u32(&body);
	event->start = cursor_u64(&body);
	event->end = event->start + cursor_u64(&body);
	event->file_offset = cursor_u64(&body);
	if (record->type == PERF_RECORD_MMAP2) {
		parse_file_identity(&body,
				    events->maps_have_build_ids &&
					    (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID),
				    event);
		cursor_u32(&body); /* the protection */
		event->is_shared = cursor_u32(&body) & MAP_SHARED;
	}
	event->path = cursor_string(&body);
	event->is_data = !body.overrun && (record->misc & PERF_RECORD_MISC_MMAP_DATA);
	return !body.overrun && !event->is_data;
}

bool perf_process_event(const struct perf_events *events, const struct perf_record *record,
			struct process_event *event)
{
	struct task_change change = perf_task_change(record);

	*event = (struct process_event){ .pid = change.pid,
					 .tid = change.pid,
					 .time_ns = record->time_ns };
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return parse_mapping(events, record, event);
	case PERF_RECORD_COMM:
		event->kind = PROCESS_EXEC;
		return record->misc & PERF_RECORD_MISC_COMM_EXEC;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		event->kind = record->type == PERF_RECORD_FORK ? PROCESS_FORK : PROCESS_EXIT;
		/* This marks a process that was there before perf, whose own maps follow. */
		if (record->type == PERF_RECORD_FORK && (record->misc & PERF_RECORD_MISC_FORK_EXEC))
			event->kind = PROCESS_EXEC;
		event->parent_pid = change.parent_pid;
		return change.pid == change.tid;
	case PERF_RECORD_LOST:
		event->kind = PROCESS_EVENTS_LOST;
		event->lost_since_ns = event->time_ns;
		return true;
	default:
		return false;
	}
}
