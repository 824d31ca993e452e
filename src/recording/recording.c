/* Opens a recording, and gathers from its records what is true of the whole. */
#include "recording/recording.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/text.h"
#include "base/units.h"
#include "base/wire.h"
#include "collect/perf/decoder.h"
#include "perf/tracefs.h"
#include "recording/codec.h"
#include "recording/format.h"

#define SYMBOL_LIMIT (1U << 20)
#define SYMBOL_BYTES_LIMIT ((size_t)32 << 20)
#define FINDING_BYTES_LIMIT ((size_t)32 << 20)
#define LISTED_EVENTS 6
#define RECORDED_VIEW_LIMIT 64

static void set_text(char **text, const struct wire_message *record, uint32_t field)
{
	free(*text);
	*text = must_asprintf("%.4096s", wire_text(record, field));
}

struct window recording_extent(const struct recording *recording)
{
	const struct perf_file *file = recording->input.file;
	struct window extent = { .start_ns = file->first_ns, .end_ns = file->last_ns };
	size_t count = recording->tick_bounds.count;

	/* A tick is written when it ends, so the first one may begin before any record. */
	if (count) {
		extent.start_ns = earlier_ns(extent.start_ns, recording->tick_bounds.items[0]);
		extent.end_ns = MAX(extent.end_ns, recording->tick_bounds.items[count - 1]);
	}
	return extent;
}

void recording_read_findings(const struct recording *recording, finding_taker *take, void *context)
{
	struct cursor records = cursor_over(recording->findings.bytes, recording->findings.size);

	for (struct wire_field record; wire_next(&records, &record);)
		finding_read(record.bytes, take, context);
}

const struct recorded_view *recording_find_view(const struct recording *recording,
						const struct tick_codec *codec, const char *name)
{
	vector_for_each(view, &recording->views) {
		if (view->codec == codec && (codec != &named_codec || !strcmp(view->name, name)))
			return view;
	}
	return NULL;
}

bool recorded_view_owns(const struct recorded_view *view, const struct wire_message *record)
{
	return !codec_is_named(view->codec) || !strcmp(view->name, wire_text(record, KEY_VIEW));
}

static void add_view(struct recording *recording, const struct tick_codec *codec, const char *name,
		     uint64_t threshold_ns)
{
	struct recorded_view view = { .codec = codec, .threshold_ns = threshold_ns };

	copy_name(view.name, name, sizeof(view.name));
	if (recording->views.count < RECORDED_VIEW_LIMIT &&
	    !recording_find_view(recording, codec, view.name))
		vector_push(&recording->views, view);
}

static void read_header(struct recording *recording, struct perf_file *file,
			const struct wire_message *record)
{
	struct cursor id = wire_bytes(record, HEADER_BUILD_ID);

	recording->version = wire_number(record, HEADER_VERSION);
	recording->input.has_only_worker_switches =
		wire_number(record, HEADER_ONLY_WORKER_SWITCHES);
	for (const struct tick_codec *const *codec = numbered_codecs; *codec; codec++) {
		uint32_t threshold = (*codec)->header.threshold;

		if (wire_number(record, (*codec)->header.is_recorded))
			add_view(recording, *codec, "",
				 threshold ? wire_number(record, threshold) : 0);
	}
	recording->has_threshold = wire_number(record, HEADER_HAS_THRESHOLD);
	recording->threshold_ns = wire_number(record, HEADER_THRESHOLD);
	recording->anchor = (struct clock_anchor){ wire_number(record, HEADER_ANCHOR_TIME),
						   wire_number(record, HEADER_ANCHOR_WALL) };
	cpu_list_parse(&recording->input.cpus, wire_text(record, HEADER_CPUS));
	set_text(&file->recorder, record, HEADER_RECORDER);
	set_text(&file->hostname, record, HEADER_HOSTNAME);
	set_text(&file->kernel.release, record, HEADER_RELEASE);
	set_text(&file->architecture, record, HEADER_ARCHITECTURE);
	set_text(&file->command_line, record, HEADER_COMMAND_LINE);
	file->kernel.build_id = build_id_of(id.next, (int64_t)id.left);
}

static void read_event(struct perf_events *events, const struct wire_message *record)
{
	const char *name = wire_text(record, EVENT_NAME), *format = wire_text(record, EVENT_FORMAT);
	scoped_free char *system = must_asprintf("%.*s", (int)strcspn(name, ":"), name);

	if (wire_number(record, EVENT_INDEX) < events->list.count)
		perf_event_set_name(events->list.items[wire_number(record, EVENT_INDEX)], name);
	tracepoints_add(&events->formats, system, format, strlen(format));
}

static struct address_range range_in(const struct wire_message *record, uint32_t start,
				     uint32_t end)
{
	return (struct address_range){ .start = wire_number(record, start),
				       .end = wire_number(record, end) };
}

static void read_tick(struct recording *recording, const struct wire_message *record)
{
	uint64_t start_ns = wire_number(record, TICK_START), end_ns = wire_number(record, TICK_END);

	vector_for_each(view, &recording->views) {
		if (view->codec->tick_lost)
			view->lost += wire_number(record, view->codec->tick_lost);
	}
	if (!recording->tick_bounds.count && start_ns < end_ns && end_ns <= INT64_MAX)
		vector_push(&recording->tick_bounds, start_ns);
	if (recording->tick_bounds.count && end_ns <= INT64_MAX &&
	    end_ns > recording->tick_bounds.items[recording->tick_bounds.count - 1])
		vector_push(&recording->tick_bounds, end_ns);
}

static void read_view_tick(struct recording *recording, const struct wire_message *record)
{
	vector_for_each(view, &recording->views) {
		if (view->codec == &named_codec && recorded_view_owns(view, record))
			view->lost += wire_number(record, VIEW_LOST);
	}
}

static void read_sections(struct kallsyms *symbols, const struct wire_message *record)
{
	symbols->scheduler_text =
		range_in(record, SECTIONS_SCHEDULER_START, SECTIONS_SCHEDULER_END);
	symbols->lock_text = range_in(record, SECTIONS_LOCK_START, SECTIONS_LOCK_END);
	symbols->has_ends = true;
}

static void read_symbol(struct kallsyms *symbols, const struct wire_message *record)
{
	if (symbols->symbols.count < SYMBOL_LIMIT && symbols->names.size < SYMBOL_BYTES_LIMIT)
		kallsyms_add(symbols, range_in(record, SYMBOL_START, SYMBOL_END),
			     wire_text(record, SYMBOL_NAME), wire_text(record, SYMBOL_MODULE));
}

/* The rest are by far the most, and are not even parsed until the file is played. */
static bool is_of_whole_file(uint64_t kind)
{
	return kind <= PXTOP_RECORD_KERNEL_SYMBOL || kind == PXTOP_RECORD_TICK ||
	       kind == PXTOP_RECORD_VIEW || kind == PXTOP_RECORD_VIEW_TICK ||
	       kind == PXTOP_RECORD_FINDING || kind == PXTOP_RECORD_WHOLE_RUN;
}

static void read_record(struct recording *recording, struct perf_file *file,
			const struct wire_field *field)
{
	struct wire_message record;

	if (!is_of_whole_file(field->field) || !wire_read(field->bytes, &record))
		return;
	switch (field->field) {
	case PXTOP_RECORD_HEADER:
		read_header(recording, file, &record);
		break;
	case PXTOP_RECORD_VIEW:
		add_view(recording, &named_codec, wire_text(&record, VIEW_NAME),
			 wire_number(&record, VIEW_THRESHOLD));
		break;
	case PXTOP_RECORD_EVENT:
		read_event(&file->events, &record);
		break;
	case PXTOP_RECORD_KERNEL_SECTIONS:
		read_sections(&file->kernel.recorded, &record);
		break;
	case PXTOP_RECORD_KERNEL_SYMBOL:
		read_symbol(&file->kernel.recorded, &record);
		break;
	case PXTOP_RECORD_TICK:
		read_tick(recording, &record);
		break;
	case PXTOP_RECORD_VIEW_TICK:
		read_view_tick(recording, &record);
		break;
	case PXTOP_RECORD_WHOLE_RUN:
		recording->whole_run = wire_number(&record, WHOLE_RUN_ARGUMENTS_HASH);
		break;
	case PXTOP_RECORD_FINDING:
		if (recording->findings.size < FINDING_BYTES_LIMIT)
			wire_put_bytes(&recording->findings, PXTOP_RECORD_FINDING,
				       field->bytes.next, field->bytes.left);
		break;
	default:
		break;
	}
}

static void see_sample(void *context, struct perf_file *file, const struct perf_record *sample)
{
	struct recording *recording = context;
	struct cursor raw = sample->raw;

	if (sample->event->attributes.config1 != PXTOP_EVENT_MAGIC)
		return;
	recording->own_event = sample->event;
	for (struct wire_field field;
	     recording->version <= FORMAT_VERSION && wire_next(&raw, &field);)
		read_record(recording, file, &field);
}

static bool lacks_format(const struct perf_event *event)
{
	return event->attributes.type == PERF_TYPE_TRACEPOINT && !event->tracepoint;
}

static size_t count_unformatted(const struct perf_events *events)
{
	size_t count = 0;

	vector_for_each(event, &events->list)
		count += lacks_format(*event);
	return count;
}

/* A tracepoint's id is its place in one build of the kernel, so only that build can name it. */
static bool borrow_formats(struct perf_file *file, struct error *error)
{
	static const struct decoder_type *const readers[] = { &kwork_decoder, &lock_decoder,
							      &switch_decoder };
	struct perf_events *events = &file->events;

	if (events->swapped || !recorded_kernel_is_running(&file->kernel))
		return fail(error,
			    "nothing shows that it comes from the running kernel, whose formats "
			    "could stand in. Read it as root on the machine that made it");

	scoped_fd int tracefs = tracefs_open(error);

	if (tracefs < 0)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(readers); i++) {
		for (const struct tracepoint_use *use = readers[i]->uses; use->name; use++)
			tracefs_load(tracefs, &events->formats, use->name);
	}
	vector_for_each(each, &events->list) {
		const struct perf_event *event = *each;
		const struct tracepoint *format =
			lacks_format(event)
				? tracepoints_find(&events->formats, event->attributes.config)
				: NULL;

		if (format && event->samples && !tracepoint_fits(format, event->first_raw_size))
			return fail(error, "its samples do not fit this kernel's %s", format->name);
	}
	perf_events_find_formats(events);
	return true;
}

static void find_formats(struct recording *recording)
{
	struct perf_file *file = recording->input.file;
	size_t missing = count_unformatted(&file->events);
	struct error reason;

	if (!missing || file->events.formats.by_id.count)
		return;
	if (!borrow_formats(file, &reason))
		error_set(&recording->format_error,
			  "the formats of its %zu tracepoint%s, which perf writes last, are "
			  "missing, and %.300s",
			  missing, missing == 1 ? "" : "s", reason.message);
	recording->borrows_formats = count_unformatted(&file->events) < missing;
}

/* A file that is cut off has no names, but only this event has such times. */
static const struct perf_event *find_offcpu_time(const struct perf_file *file)
{
	vector_for_each(event, &file->events.list) {
		if (perf_event_is_software(*event, PERF_COUNT_SW_BPF_OUTPUT) &&
		    ((*event)->name ? starts_with((*event)->name, OFF_CPU_EVENT)
				    : file->has_summed_times))
			return *event;
	}
	return NULL;
}

struct recording *recording_open(const char *path, const struct progress *progress, bool will_play,
				 struct error *error)
{
	struct recording *recording = must_zalloc(sizeof(*recording));
	struct perf_file_reader reader = { .progress = *progress,
					   .will_name_kernel = will_play,
					   .see_dummy_sample = see_sample,
					   .context = recording };
	struct perf_file *file = recording->input.file = perf_file_open(path, &reader, error);
	struct stat status;

	if (file && recording->version > FORMAT_VERSION)
		error_set(error,
			  "cannot read %.200s: it is in version %" PRIu64
			  " of pxtop's format, and this pxtop reads up to %d. Use a newer one",
			  file->path, recording->version, FORMAT_VERSION);
	if (!file || recording->version > FORMAT_VERSION) {
		recording_close(recording);
		return NULL;
	}
	recording->written_ns = strcmp(path, "-") != 0 && !stat(path, &status)
					? timespec_ns(status.st_mtim)
					: read_clock_ns(CLOCK_REALTIME);
	recording->input.is_native =
		!file->events.swapped &&
		(!file->architecture || !strcmp(file->architecture, MACHINE_NAME));
	recording->input.offcpu_time = find_offcpu_time(file);
	recording->input.has_sums =
		recording->input.offcpu_time && !recording_find_view(recording, &offcpu_codec, "");
	find_formats(recording);
	return recording;
}

void recording_close(struct recording *recording)
{
	if (!recording)
		return;
	perf_file_close(recording->input.file);
	vector_free(&recording->views);
	vector_free(&recording->tick_bounds);
	buffer_free(&recording->findings);
	free(recording);
}

void recording_list_events(const struct recording *recording, struct buffer *out)
{
	size_t count = 0;

	vector_for_each(event, &recording->input.file->events.list) {
		if (perf_event_is_software(*event, PERF_COUNT_SW_DUMMY) || count++ >= LISTED_EVENTS)
			continue;
		buffer_puts(out, count > 1 ? ", " : "");
		perf_event_describe(*event, out);
	}
	if (count > LISTED_EVENTS)
		buffer_printf(out, " and %zu more", count - LISTED_EVENTS);
	vector_for_each(view, &recording->views) {
		if (view->codec == &named_codec)
			buffer_printf(out, "%sthe %s view", count++ ? ", " : "", view->name);
	}
	if (!count)
		buffer_puts(out, "no events");
	if (recording->input.file->damage.message[0])
		buffer_printf(out, ", and %s", recording->input.file->damage.message);
}
