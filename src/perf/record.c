/* Parses the perf records that describe processes. */
#include "perf/record.h"

#include <linux/perf_event.h>
#include <sys/sysmacros.h>

#include "base/cursor.h"

/*
 * PERF_RECORD_MISC_MMAP_BUILD_ID is ignored. pxtop does not ask for build ids, but some kernels
 * leave the bit set after they have written the same mapping for another tracer that does.
 */
static void parse_mmap2(struct cursor *cursor, struct process_event *event)
{
	event->kind = PROCESS_MAP;
	event->pid = cursor_u32(cursor);
	event->tid = cursor_u32(cursor);
	event->start = cursor_u64(cursor);
	event->end = event->start + cursor_u64(cursor);
	event->file_offset = cursor_u64(cursor);

	uint32_t major = cursor_u32(cursor), minor = cursor_u32(cursor);

	event->device = makedev(major, minor);
	event->inode = cursor_u64(cursor);
	cursor_u64(cursor); /* the inode's generation */
	cursor_u64(cursor); /* protection and flags */
	event->path = cursor_string(cursor);
}

/* Returns whether this is a process's first thread. */
static bool parse_task(struct cursor *cursor, enum process_event_kind kind,
		       struct process_event *event)
{
	event->kind = kind;
	event->pid = cursor_u32(cursor);
	event->parent_pid = cursor_u32(cursor);
	event->tid = cursor_u32(cursor);
	return event->pid == event->tid;
}

bool perf_parse_process_event(const void *record, size_t size, struct process_event *event)
{
	struct perf_event_header header;
	bool wanted = true;

	*event = (struct process_event){ 0 };
	if (size < sizeof(header) + sizeof(event->time_ns))
		return false;
	size -= sizeof(event->time_ns);
	memcpy(&event->time_ns, (const uint8_t *)record + size, sizeof(event->time_ns));

	struct cursor cursor = cursor_over(record, size);

	cursor_read(&cursor, &header, sizeof(header));
	switch (header.type) {
	case PERF_RECORD_MMAP2:
		parse_mmap2(&cursor, event);
		break;
	case PERF_RECORD_COMM:
		event->kind = PROCESS_EXEC;
		event->pid = event->tid = cursor_u32(&cursor);
		wanted = header.misc & PERF_RECORD_MISC_COMM_EXEC;
		break;
	case PERF_RECORD_FORK:
		wanted = parse_task(&cursor, PROCESS_FORK, event);
		break;
	case PERF_RECORD_EXIT:
		wanted = parse_task(&cursor, PROCESS_EXIT, event);
		break;
	case PERF_RECORD_LOST:
		event->kind = PROCESS_EVENTS_LOST;
		event->lost_since_ns = event->time_ns;
		break;
	default:
		wanted = false;
	}
	return wanted && !cursor.overrun;
}
