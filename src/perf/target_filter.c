/* Narrows to a target an event that opens only for whole CPUs. */
#include "perf/target_filter.h"

#include "perf/evlist.h"
#include "perf/record.h"
#include "perf/sample_rate.h"

/* Only a thread that was running before the events began, and has not switched, needs these. */
#define MARKER_HZ 100

bool target_filter_add(struct evlist *evlist, const struct evlist_target *target,
		       struct error *error)
{
	uint32_t marker = (uint32_t)evlist->events.list.count;
	struct evlist_request request = {
		.name = "pxtop-target",
		.attributes = { .type = PERF_TYPE_SOFTWARE,
				.config = PERF_COUNT_SW_CPU_CLOCK,
				.freq = 1,
				.sample_freq = allowed_sample_frequency(MARKER_HZ),
				.context_switch = 1,
				.comm = 1 },
		.target = target,
	};

	if (!evlist_add(evlist, &request, error))
		return false;
	evlist->filter.marker = marker;
	return true;
}

/* A COMM record names the thread that was renamed, which need not be the one that is running. */
static void follow_marker(uint32_t *running, const struct perf_record *record)
{
	switch (record->type) {
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		*running = record->misc & PERF_RECORD_MISC_SWITCH_OUT ? 0 : record->tid;
		break;
	case PERF_RECORD_COMM:
		if (record->misc & PERF_RECORD_MISC_COMM_EXEC)
			*running = record->tid;
		break;
	case PERF_RECORD_SAMPLE:
		*running = record->tid;
		break;
	default:
		break;
	}
}

static bool keeps(struct evlist *evlist, uint32_t cpu, const void *bytes)
{
	uint32_t *running = &evlist->filter.running[cpu];
	struct perf_record record;

	/* A loss is reported by whichever event writes next, and may have taken a switch. */
	if (record_header_at(bytes, false).type == PERF_RECORD_LOST) {
		*running = 0;
		return true;
	}
	if (!perf_parse(&evlist->events, bytes, &record))
		return false;
	if (record.event->index == evlist->filter.marker) {
		follow_marker(running, &record);
		return false;
	}
	if (record.event->index != evlist->filter.marker - 1)
		return true;
	/* A thread that exits or is moved out of the cgroup is not seen to leave the CPU. */
	if (record.tid != *running)
		*running = 0;
	return *running;
}

void target_filter_apply(struct evlist *evlist, uint32_t cpu, struct buffer *records, size_t start)
{
	if (!evlist->filter.marker || records->size == start)
		return;

	struct cursor cursor = cursor_over(records->bytes + start, records->size - start);
	size_t end = start;

	for (const uint8_t *bytes; (bytes = perf_next_record(&cursor));) {
		size_t size = (size_t)(cursor.next - bytes);

		if (keeps(evlist, cpu, bytes)) {
			memmove(records->bytes + end, bytes, size);
			end += size;
		}
	}
	buffer_truncate(records, end);
}
