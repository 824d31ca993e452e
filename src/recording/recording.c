/* Opens a recording, and gathers from its notes what is true of the whole. */
#include "recording/recording.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/text.h"
#include "base/units.h"
#include "base/wire.h"
#include "collect/perf/decoder.h"
#include "perf/tracefs.h"
#include "recording/format.h"

#define SYMBOL_LIMIT (1U << 20)
#define SYMBOL_BYTES_LIMIT ((size_t)32 << 20)
#define LISTED_EVENTS 6

static void set_text(char **text, const struct wire_message *note, uint32_t field)
{
	free(*text);
	*text = must_asprintf("%.4096s", wire_text(note, field));
}

static void read_header(struct recording *recording, struct perf_file *file,
			const struct wire_message *note)
{
	struct cursor id = wire_bytes(note, HEADER_BUILD_ID);

	recording->version = wire_number(note, HEADER_VERSION);
	recording->has_offcpu_ticks = wire_number(note, HEADER_HAS_OFFCPU);
	recording->offcpu_threshold_ns = wire_number(note, HEADER_OFFCPU_THRESHOLD);
	recording->has_only_worker_switches = wire_number(note, HEADER_ONLY_WORKER_SWITCHES);
	recording->has_line_ticks = wire_number(note, HEADER_HAS_LINES);
	recording->has_lock_ticks = wire_number(note, HEADER_HAS_LOCKS);
	recording->lock_threshold_ns = wire_number(note, HEADER_LOCK_THRESHOLD);
	recording->has_threshold = wire_number(note, HEADER_HAS_THRESHOLD);
	recording->threshold_ns = wire_number(note, HEADER_THRESHOLD);
	cpu_list_parse(&recording->cpus, wire_text(note, HEADER_CPUS));
	set_text(&file->recorder, note, HEADER_RECORDER);
	set_text(&file->hostname, note, HEADER_HOSTNAME);
	set_text(&file->kernel.release, note, HEADER_RELEASE);
	set_text(&file->architecture, note, HEADER_ARCHITECTURE);
	set_text(&file->command_line, note, HEADER_COMMAND_LINE);
	file->kernel.build_id = build_id_of(id.next, (int64_t)id.left);
}

static void read_event(struct perf_events *events, const struct wire_message *note)
{
	const char *name = wire_text(note, EVENT_NAME), *format = wire_text(note, EVENT_FORMAT);
	scoped_free char *system = must_asprintf("%.*s", (int)strcspn(name, ":"), name);

	if (wire_number(note, EVENT_INDEX) < events->list.count)
		perf_event_set_name(events->list.items[wire_number(note, EVENT_INDEX)], name);
	tracepoints_add(&events->formats, system, format, strlen(format));
}

static struct address_range range_in(const struct wire_message *note, uint32_t start, uint32_t end)
{
	return (struct address_range){ .start = wire_number(note, start),
				       .end = wire_number(note, end) };
}

static void read_tick(struct recording *recording, const struct wire_message *note)
{
	uint64_t start_ns = wire_number(note, TICK_START), end_ns = wire_number(note, TICK_END);

	recording->offcpu_ticks_lost += wire_number(note, TICK_LOST);
	recording->lock_ticks_lost += wire_number(note, TICK_LOCK_LOST);
	recording->line_ticks_lost += wire_number(note, TICK_SAMPLES_LOST);
	if (!recording->tick_bounds.count && start_ns < end_ns && end_ns <= INT64_MAX)
		vector_push(&recording->tick_bounds, start_ns);
	if (recording->tick_bounds.count && end_ns <= INT64_MAX &&
	    end_ns > recording->tick_bounds.items[recording->tick_bounds.count - 1])
		vector_push(&recording->tick_bounds, end_ns);
}

static void read_note(struct recording *recording, struct perf_file *file,
		      const struct wire_field *field)
{
	struct kallsyms *symbols = &file->kernel.recorded;
	struct wire_message note;

	if ((field->field > NOTE_KERNEL_SYMBOL && field->field != NOTE_TICK) ||
	    !wire_read(field->bytes, &note))
		return;
	if (field->field == NOTE_HEADER) {
		read_header(recording, file, &note);
	} else if (field->field == NOTE_EVENT) {
		read_event(&file->events, &note);
	} else if (field->field == NOTE_KERNEL_SECTIONS) {
		symbols->scheduler_text =
			range_in(&note, SECTIONS_SCHEDULER_START, SECTIONS_SCHEDULER_END);
		symbols->lock_text = range_in(&note, SECTIONS_LOCK_START, SECTIONS_LOCK_END);
		symbols->has_ends = true;
	} else if (field->field == NOTE_TICK) {
		read_tick(recording, &note);
	} else if (field->field == NOTE_KERNEL_SYMBOL && symbols->symbols.count < SYMBOL_LIMIT &&
		   symbols->names.size < SYMBOL_BYTES_LIMIT) {
		kallsyms_add(symbols, range_in(&note, SYMBOL_START, SYMBOL_END),
			     wire_text(&note, SYMBOL_NAME), wire_text(&note, SYMBOL_MODULE));
	}
}

static void see_notes(void *context, struct perf_file *file, const struct perf_record *record)
{
	struct recording *recording = context;
	struct cursor raw = record->raw;

	if (record->event->attributes.config1 != NOTES_MAGIC)
		return;
	recording->notes = record->event;
	for (struct wire_field field;
	     recording->version <= NOTES_VERSION && wire_next(&raw, &field);)
		read_note(recording, file, &field);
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
	struct perf_file *file = recording->file;
	size_t missing = count_unformatted(&file->events);
	struct error reason;

	if (!missing || file->events.formats.by_id.count)
		return;
	if (!borrow_formats(file, &reason))
		error_set(&recording->unformatted,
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
					   .see_note = see_notes,
					   .context = recording };
	struct perf_file *file = recording->file = perf_file_open(path, &reader, error);
	struct stat status;

	if (file && recording->version > NOTES_VERSION)
		error_set(error,
			  "cannot read %.200s: it is in version %" PRIu64
			  " of pxtop's format, and this pxtop reads up to %d. Use a newer one",
			  file->path, recording->version, NOTES_VERSION);
	if (!file || recording->version > NOTES_VERSION) {
		recording_close(recording);
		return NULL;
	}
	recording->written_ns = strcmp(path, "-") != 0 && !stat(path, &status)
					? timespec_ns(status.st_mtim)
					: read_clock_ns(CLOCK_REALTIME);
	recording->is_native = !file->events.swapped &&
			       (!file->architecture || !strcmp(file->architecture, MACHINE_NAME));
	recording->offcpu_time = find_offcpu_time(file);
	recording->has_sums = recording->offcpu_time && !recording->has_offcpu_ticks;
	find_formats(recording);
	return recording;
}

void recording_close(struct recording *recording)
{
	if (!recording)
		return;
	perf_file_close(recording->file);
	vector_free(&recording->tick_bounds);
	free(recording);
}

bool recording_misses_cpus(const struct recording *recording, const struct perf_event *event)
{
	return recording && event && event->ids.count &&
	       event->ids.count < recording->file->online_cpus &&
	       (event->attributes.inherit || !recording->file->follows_tasks);
}

void recording_list_events(const struct recording *recording, struct buffer *out)
{
	size_t count = 0;

	vector_for_each(event, &recording->file->events.list) {
		if (perf_event_is_software(*event, PERF_COUNT_SW_DUMMY) || count++ >= LISTED_EVENTS)
			continue;
		buffer_puts(out, count > 1 ? ", " : "");
		perf_event_describe(*event, out);
	}
	if (count > LISTED_EVENTS)
		buffer_printf(out, " and %zu more", count - LISTED_EVENTS);
	if (!count)
		buffer_puts(out, "no events");
	if (recording->file->damage.message[0])
		buffer_printf(out, ", and %s", recording->file->damage.message);
}
