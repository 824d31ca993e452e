/* What a recording says about the whole of itself. */
#include "recording/header.h"

#include <inttypes.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/file.h"
#include "base/wall_clock.h"
#include "perf/tracefs.h"

#define COMMAND_LINE_LIMIT 4096
#define NODES "/sys/devices/system/node/"

static void put_numbered_views(struct buffer *header, const ticked_views *views)
{
	vector_for_each(view, views) {
		if (view->codec->header.is_recorded)
			wire_put_number(header, view->codec->header.is_recorded, true);
		if (view->codec->header.threshold)
			wire_put_number(header, view->codec->header.threshold, view->threshold_ns);
	}
}

static void write_named_views(struct encoder *encoder, const ticked_views *views)
{
	vector_for_each(view, views) {
		if (view->codec != &named_codec)
			continue;
		wire_put_text(&encoder->record, VIEW_NAME, view->name);
		wire_put_number(&encoder->record, VIEW_THRESHOLD, view->threshold_ns);
		encoder_add_record(encoder, PXTOP_RECORD_VIEW);
	}
}

void header_write_records(const struct recording_header *header, const struct perf_events *events,
			  struct encoder *encoder)
{
	struct buffer *record = &encoder->record;
	scoped_buffer struct buffer line = { 0 };
	struct clock_anchor anchor = clock_anchor_now();
	struct utsname system;

	uname(&system);
	for (char *const *word = header->plan->options->arguments; *word; word++)
		buffer_printf(&line, "%s%s", line.size ? " " : "", *word);
	buffer_truncate(&line, COMMAND_LINE_LIMIT);
	wire_put_number(record, HEADER_VERSION, FORMAT_VERSION);
	wire_put_text(record, HEADER_RECORDER, PACKAGE_STRING);
	wire_put_text(record, HEADER_HOSTNAME, system.nodename);
	wire_put_text(record, HEADER_RELEASE, system.release);
	wire_put_text(record, HEADER_ARCHITECTURE, system.machine);
	wire_put_bytes(record, HEADER_BUILD_ID, header->kernel.build_id.bytes,
		       header->kernel.build_id.size);
	wire_put_text(record, HEADER_COMMAND_LINE, line.bytes);

	wire_put_number(record, HEADER_ONLY_WORKER_SWITCHES, header->has_only_worker_switches);
	wire_put_number(record, HEADER_HAS_THRESHOLD, header->plan->options->has_threshold);
	wire_put_number(record, HEADER_THRESHOLD, header->plan->options->threshold_ns);
	buffer_truncate(&line, 0);
	cpu_list_format(header->cpus, &line);
	wire_put_text(record, HEADER_CPUS, line.bytes);
	wire_put_number(record, HEADER_ANCHOR_TIME, anchor.time_ns);
	wire_put_number(record, HEADER_ANCHOR_WALL, anchor.wall_ns);
	put_numbered_views(record, &header->plan->views);
	encoder_add_record(encoder, PXTOP_RECORD_HEADER);
	write_named_views(encoder, &header->plan->views);
	vector_for_each(event, &events->list) {
		wire_put_number(record, EVENT_INDEX, (*event)->index);
		wire_put_text(record, EVENT_NAME, (*event)->name);
		wire_put_text(record, EVENT_FORMAT,
			      (*event)->tracepoint ? (*event)->tracepoint->format : NULL);
		encoder_add_record(encoder, PXTOP_RECORD_EVENT);
	}
}

static void put_kernel_build_id(struct buffer *out, const struct build_id *id)
{
	size_t start = record_begin(out, 0, PERF_RECORD_MISC_KERNEL | MISC_BUILD_ID_SIZE);
	uint8_t bytes[BUILD_ID_BYTES + sizeof(uint32_t)] = { [BUILD_ID_BYTES] = (uint8_t)MIN(
								     id->size, BUILD_ID_BYTES) };

	memcpy(bytes, id->bytes, BUILD_ID_BYTES);
	buffer_put_u32(out, UINT32_MAX); /* the host, and no guest */
	buffer_append(out, bytes, sizeof(bytes));
	record_put_text(out, KERNEL_MAP_NAME);
	record_end(out, start);
}

static void put_command_line(struct buffer *out, char *const *arguments)
{
	uint32_t count = 0;

	while (arguments[count])
		count++;
	buffer_put_u32(out, count);
	for (; *arguments; arguments++)
		section_put_text(out, *arguments);
}

static uint64_t number_after(const struct buffer *text, const char *label)
{
	const char *found = strstr(buffer_text(text), label);

	return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

/* perf c2c refuses a file without them. A kernel that has no NUMA lists none, and has one. */
static void put_nodes(struct buffer *out, const struct cpu_list *online)
{
	scoped_buffer struct buffer text = { 0 };
	struct cpu_list nodes = { 0 };

	read_file(&text, NODES "online");
	buffer_truncate(&text, strcspn(buffer_text(&text), "\n"));
	if (!cpu_list_parse(&nodes, buffer_text(&text)))
		cpu_list_parse(&nodes, "0");
	buffer_put_u32(out, nodes.count);
	for (uint32_t node = 0; node < cpu_list_end(&nodes); node++) {
		if (!cpu_list_has(&nodes, node))
			continue;
		buffer_put_u32(out, node);
		read_file(&text, NODES "node%" PRIu32 "/meminfo", node);
		buffer_put_u64(out, number_after(&text, "MemTotal:"));
		buffer_put_u64(out, number_after(&text, "MemFree:"));
		if (!read_file(&text, NODES "node%" PRIu32 "/cpulist", node)) {
			buffer_truncate(&text, 0);
			cpu_list_format(online, &text);
		}
		buffer_truncate(&text, strcspn(buffer_text(&text), "\n"));
		section_put_text(out, buffer_text(&text));
	}
}

bool header_finish_file(const struct recording_header *header, const struct evlist *evlist,
			struct perf_writer *writer, struct error *error)
{
	struct buffer sections[FEATURE_NUMA_TOPOLOGY + 1] = { 0 };
	struct utsname system;

	uname(&system);
	if (evlist->events.formats.by_id.count)
		tracefs_pack(evlist->tracefs, &evlist->events.formats,
			     &sections[FEATURE_TRACING_DATA]);
	if (header->kernel.build_id.size)
		put_kernel_build_id(&sections[FEATURE_BUILD_ID], &header->kernel.build_id);
	section_put_text(&sections[FEATURE_HOSTNAME], system.nodename);
	section_put_text(&sections[FEATURE_OSRELEASE], system.release);
	section_put_text(&sections[FEATURE_VERSION], PACKAGE_STRING);
	section_put_text(&sections[FEATURE_ARCH], system.machine);
	buffer_put_u32(&sections[FEATURE_NRCPUS],
		       MAX(evlist->cpu_count, (uint32_t)sysconf(_SC_NPROCESSORS_CONF)));
	buffer_put_u32(&sections[FEATURE_NRCPUS], evlist->cpus.count);
	put_command_line(&sections[FEATURE_CMDLINE], header->plan->options->arguments);
	section_put_events(&sections[FEATURE_EVENT_DESC], &evlist->events);
	if (header->plan->needs_data_maps)
		put_nodes(&sections[FEATURE_NUMA_TOPOLOGY], &evlist->cpus);

	bool finished = perf_writer_finish(writer, sections, ARRAY_SIZE(sections), error);

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		buffer_free(&sections[i]);
	return finished;
}
