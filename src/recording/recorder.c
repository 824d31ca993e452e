/* Writes a perf.data file as a run proceeds. */
#include "recording/recorder.h"

#include <unistd.h>

#include "collect/perf/kwork_events.h"
#include "collect/perf/target.h"
#include "perf/sample_rate.h"
#include "recording/disk_space.h"
#include "recording/header.h"
#include "recording/synthesis.h"
#include "recording/tick_log.h"

#define DEFAULT_FREQUENCY 4000
#define FLUSH_BYTES (1U << 20)
/* Upper estimates of what ends a file: its sections, and for each sum a sample with its names. */
#define SECTIONS_BYTES (128U << 10)
#define SUM_BYTES 1024
/* The kernel counts its ids up from 1. */
#define OWN_ID_BASE (UINT64_C(1) << 62)

struct recorder {
	struct context *ctx;
	struct recorder_plan plan;
	struct trace_target target;
	proc_task_list bystanders;
	struct evlist *evlist;
	struct perf_writer writer;
	struct recording_header header;
	struct encoder encoder;
	struct embedded_symbols embedded;
	struct tick_log ticks;
	bool is_in_pid_namespace;
	struct buffer drained;
	uint64_t samples, lost;
	uint64_t lost_in_ticks;
	struct disk_space space;
	uint64_t left_out;	     /* samples that the disk had no room for */
	uint64_t largest_step_bytes; /* that one drain or tick has added */
};

/* NULL unless a view is also written as perf's off-CPU samples. */
static const struct ticked_view *offcpu_of(const struct recorder_plan *plan)
{
	vector_for_each(view, &plan->views) {
		if (view->codec->has_perf_samples)
			return view;
	}
	return NULL;
}

static bool has_timer_samples(const struct recorder_plan *plan)
{
	vector_for_each(view, &plan->views) {
		if (view->has_timer_samples)
			return true;
	}
	return false;
}

static enum tracking tracking_of(const struct recorder_plan *plan)
{
	if (plan->needs_data_maps)
		return TRACK_DATA;
	if (offcpu_of(plan) || has_timer_samples(plan) || plan->options->samples_cpu)
		return TRACK_CODE;
	return TRACK_TASKS;
}

/* Beside off-CPU samples, perf report would give one with no chain that of the sample before. */
static bool add_cpu_clock(struct recorder *recorder, struct error *error)
{
	const struct record_options *options = recorder->plan.options;
	uint64_t wanted = options->frequency ? options->frequency : DEFAULT_FREQUENCY;
	struct evlist_request request = {
		.name = "cpu-clock",
		.attributes = { .type = PERF_TYPE_SOFTWARE,
				.config = PERF_COUNT_SW_CPU_CLOCK,
				.freq = 1,
				.sample_freq = allowed_sample_frequency(wanted),
				.sample_type = PERF_SAMPLE_CALLCHAIN |
					       (options->has_addresses ? PERF_SAMPLE_ADDR : 0) },
		.target = &recorder->target.evlist,
		.cpus = &recorder->ctx->target.cpus,
	};

	if (options->samples_cpu && request.attributes.sample_freq < wanted)
		complain("sampling at %llu Hz, to keep under kernel.perf_event_max_sample_rate",
			 request.attributes.sample_freq);
	return !options->samples_cpu || evlist_add(recorder->evlist, &request, error);
}

struct recorder *recorder_create(struct context *ctx, const struct recorder_plan *plan,
				 struct error *error)
{
	struct recorder *recorder = must_zalloc(sizeof(*recorder));

	recorder->ctx = ctx;
	recorder->plan = *plan;
	recorder->writer.fd = -1;
	recorder->is_in_pid_namespace = !in_initial_pid_namespace();
	if (trace_target_init(&recorder->target, ctx, error))
		recorder->evlist = evlist_create((uint32_t)plan->options->ring_pages, error);
	recorder->target.plan.is_recording = true;
	if (recorder->evlist && add_cpu_clock(recorder, error) &&
	    trace_target_track(&recorder->target, recorder->evlist, tracking_of(plan), error))
		return recorder;
	recorder_destroy(recorder);
	return NULL;
}

void recorder_destroy(struct recorder *recorder)
{
	if (!recorder)
		return;
	tick_log_clear(&recorder->ticks);
	embedded_symbols_free(&recorder->embedded);
	encoder_free(&recorder->encoder);
	recorded_kernel_free(&recorder->header.kernel);
	perf_writer_close(&recorder->writer);
	evlist_destroy(recorder->evlist);
	trace_target_free(&recorder->target);
	vector_free(&recorder->bystanders);
	buffer_free(&recorder->drained);
	free(recorder);
}

/* kwork is machine-wide whatever the target, and perf names a sample's task by these records. */
static bool name_all_tasks(struct recorder *recorder, struct error *error)
{
	static const struct trace_target machine = { .evlist = { .is_machine = true,
								 .cgroup_fd = -1 } };

	if (target_is_machine(&recorder->ctx->target))
		return true;
	proc_tasks_read(&recorder->bystanders, &(struct target){ 0 });
	return !in_initial_pid_namespace() ||
	       trace_target_track(&machine, recorder->evlist, TRACK_TASKS, error);
}

bool recorder_add_events(struct recorder *recorder, const struct decoder_type *type,
			 struct error *error)
{
	size_t count = recorder->evlist->events.list.count;

	if (type->open_events(recorder->evlist, &recorder->target.plan, error) &&
	    (!type->is_machine_wide || name_all_tasks(recorder, error)))
		return true;
	evlist_keep_first(recorder->evlist, count);
	return false;
}

/* No kernel writes the samples of these. */
static struct perf_event *add_own_event(struct evlist *evlist, const char *name,
					struct perf_event_attr own)
{
	struct perf_event_attr attributes = evlist_common_attributes(evlist, own);
	struct perf_event *event = perf_events_add(&evlist->events, &attributes);

	event->attributes.type = PERF_TYPE_SOFTWARE;
	perf_event_set_name(event, name);
	perf_events_add_id(&evlist->events, event, OWN_ID_BASE + event->index);
	return event;
}

static void add_own_events(struct recorder *recorder)
{
	const struct perf_event_attr of_offcpu = { .config = PERF_COUNT_SW_BPF_OUTPUT,
						   .sample_type = OWN_SAMPLE_TYPE };
	const struct perf_event_attr of_timer = { .config = PERF_COUNT_SW_CPU_CLOCK,
						  .sample_type = OWN_SAMPLE_TYPE };
	const struct perf_event_attr of_pxtop = { .config = PERF_COUNT_SW_DUMMY,
						  .config1 = PXTOP_EVENT_MAGIC,
						  .sample_type = PERF_SAMPLE_RAW };
	const struct ticked_view *offcpu = offcpu_of(&recorder->plan);
	struct buffer *out = &recorder->writer.pending;

	tick_log_init(&recorder->ticks, &recorder->plan.views, &recorder->encoder);
	if (has_timer_samples(&recorder->plan))
		recorder->ticks.timer = (struct own_event){
			.event = add_own_event(recorder->evlist, "cpu-clock", of_timer),
			.embedded = &recorder->embedded,
		};
	if (offcpu)
		recorder->ticks.samples = (struct offcpu_samples){
			.out = out,
			.event.event = add_own_event(recorder->evlist, OFF_CPU_EVENT, of_offcpu),
			.event.embedded = &recorder->embedded,
			.threshold_ns = offcpu->threshold_ns,
		};
	recorder->encoder = (struct encoder){
		.out = out,
		.event = add_own_event(recorder->evlist, PXTOP_EVENT, of_pxtop),
	};
}

static bool flush_if_large(struct recorder *recorder, struct error *error)
{
	return recorder->writer.pending.size < FLUSH_BYTES ||
	       perf_writer_flush(&recorder->writer, error);
}

static bool write_what_is_there(struct recorder *recorder, struct error *error)
{
	const proc_task_list *tasks = &recorder->target.tasks;
	struct buffer *out = &recorder->writer.pending;
	struct proc_task own;

	synthesize_kernel(out, &recorder->header.kernel);
	if (proc_task_read(&own, (uint32_t)getpid(), (uint32_t)getpid()))
		synthesize_task(out, &own);
	header_write_records(&recorder->header, &recorder->evlist->events, &recorder->encoder);
	embedded_symbols_init(&recorder->embedded, recorder->ctx, &recorder->encoder,
			      &recorder->evlist->events);
	encoder_flush(&recorder->encoder, 0);
	vector_for_each(task, &recorder->bystanders)
		synthesize_task(out, task);
	for (size_t i = 0; i < tasks->count; i++) {
		synthesize_task(out, &tasks->items[i]);
		if (tracking_of(&recorder->plan) != TRACK_TASKS &&
		    proc_task_begins_process(tasks, i))
			synthesize_mappings(out, &tasks->items[i],
					    tracking_of(&recorder->plan) == TRACK_DATA);
		if (!flush_if_large(recorder, error))
			return false;
	}
	return perf_writer_flush(&recorder->writer, error);
}

bool recorder_begin(struct recorder *recorder, struct error *error)
{
	const struct recorder_plan *plan = &recorder->plan;

	recorder->header = (struct recording_header){
		.plan = plan,
		.cpus = &recorder->ctx->target.cpus,
		.has_only_worker_switches =
			!(recorder->ctx->options.kwork_classes & KWORK_ALL_SWITCHES),
	};
	recorded_kernel_of_running(&recorder->header.kernel);
	add_own_events(recorder);
	if (!perf_writer_open(&recorder->writer, plan->path, &recorder->evlist->events, error) ||
	    !write_what_is_there(recorder, error))
		return false;
	disk_space_init(&recorder->space, recorder->writer.fd);
	evlist_start(recorder->evlist);
	return true;
}

void recorder_list_events(const struct recorder *recorder)
{
	vector_for_each(event, &recorder->evlist->events.list)
		complain("recording %s", (*event)->name);
}

bool recorder_publish(struct recorder *recorder, struct error *error)
{
	return perf_writer_publish(&recorder->writer, error);
}

int recorder_fd(const struct recorder *recorder)
{
	return recorder->evlist->epoll_fd;
}

uint64_t recorder_bytes(const struct recorder *recorder)
{
	const struct perf_writer *writer = &recorder->writer;

	return writer->records_offset + writer->records_size + writer->pending.size;
}

/* What can still be added, if the file is to be finished. */
static uint64_t room_left(const struct recorder *recorder)
{
	const struct offcpu_samples *samples = &recorder->ticks.samples;
	uint64_t finished_bytes = recorder_bytes(recorder) + samples->spill_size +
				  samples->sums.count * SUM_BYTES + SECTIONS_BYTES;

	return recorder->space.limit_bytes - MIN(recorder->space.limit_bytes, finished_bytes);
}

/* Stopping takes a last drain and a last tick. */
enum recorder_room recorder_room(const struct recorder *recorder)
{
	if (room_left(recorder) > 2 * recorder->largest_step_bytes)
		return ROOM_ENOUGH;
	return recorder->space.is_ulimit ? ROOM_NEAR_ULIMIT : ROOM_NEAR_FULL_DISK;
}

static void measure_step(struct recorder *recorder, uint64_t bytes_before)
{
	recorder->largest_step_bytes =
		MAX(recorder->largest_step_bytes, recorder_bytes(recorder) - bytes_before);
}

/* Names go ahead of the records that need them, so that a file that is cut off has both. */
static void copy_ring(struct recorder *recorder, uint32_t cpu)
{
	struct buffer *drained = &recorder->drained;
	struct perf_record record;
	size_t kept = 0;

	buffer_truncate(drained, 0);
	evlist_drain(recorder->evlist, cpu, drained);

	struct cursor cursor = cursor_over(drained->bytes, drained->size);

	for (const uint8_t *bytes; (bytes = perf_next_record(&cursor));) {
		size_t size = (size_t)(cursor.next - bytes);

		if (perf_parse(&recorder->evlist->events, bytes, &record) &&
		    record.type == PERF_RECORD_SAMPLE) {
			if (kept + size > room_left(recorder)) {
				recorder->left_out++;
				continue;
			}
			/* A tracepoint also names the tasks that a pid namespace hides. */
			if (recorder->is_in_pid_namespace)
				worker_switch_erase_names(&record);
			embedded_symbols_add_sample(&recorder->embedded, &record);
			recorder->samples++;
		}
		recorder->lost += perf_lost_count(&record);
		/*
		 * perf 6.1 forgets a task that exits, and could not
		 * name the sums that come last.
		 */
		if (record.type == PERF_RECORD_EXIT && offcpu_of(&recorder->plan))
			continue;
		if (drained->bytes + kept != (const char *)bytes)
			memmove(drained->bytes + kept, bytes, size);
		kept += size;
	}
	encoder_flush(&recorder->encoder, 0);
	buffer_append(&recorder->writer.pending, drained->bytes, kept);
}

static bool copy_rings(struct recorder *recorder, struct error *error)
{
	uint64_t bytes_before = recorder_bytes(recorder);

	disk_space_update(&recorder->space);
	evlist_acknowledge(recorder->evlist);
	for (uint32_t cpu = 0; cpu < recorder->evlist->cpu_count; cpu++) {
		copy_ring(recorder, cpu);
		if (!flush_if_large(recorder, error))
			return false;
	}
	measure_step(recorder, bytes_before);
	return true;
}

/* To perf, this promises that no later record is older than those before the last such mark. */
static bool end_round(struct recorder *recorder, struct error *error)
{
	struct buffer *out = &recorder->writer.pending;

	record_end(out, record_begin(out, USER_RECORD_FINISHED_ROUND, 0));
	return perf_writer_flush(&recorder->writer, error);
}

/* Samples that come from ticks are up to a tick old when written, so with those a round is a tick.
 */
bool recorder_drain(struct recorder *recorder, struct error *error)
{
	if (!copy_rings(recorder, error))
		return false;
	if (recorder->plan.views.count)
		return perf_writer_flush(&recorder->writer, error);
	return end_round(recorder, error);
}

static void count_losses(struct recorder *recorder, const struct history *history,
			 uint64_t until_ns)
{
	vector_for_each(tick, &history->ticks) {
		if (tick->end_ns <= until_ns)
			recorder->lost_in_ticks += tick->losses.lost;
	}
}

bool recorder_take_ticks(struct recorder *recorder, uint64_t until_ns, struct error *error)
{
	trace_check_cpus(recorder->ctx, recorder->evlist);
	if (!copy_rings(recorder, error))
		return false;

	uint64_t bytes_before = recorder_bytes(recorder);

	vector_for_each(view, &recorder->plan.views)
		count_losses(recorder, view->history, until_ns);
	tick_log_take(&recorder->ticks, until_ns);
	measure_step(recorder, bytes_before);
	return end_round(recorder, error);
}

void recorder_add_finding(struct recorder *recorder, const struct finding *finding,
			  view_namer *name_of)
{
	finding_write(&recorder->encoder.record, finding, name_of);
	encoder_add_record(&recorder->encoder, PXTOP_RECORD_FINDING);
	encoder_flush(&recorder->encoder, 0);
}

void recorder_note_whole_run(struct recorder *recorder, char *const *command)
{
	uint64_t hash = 0;

	while (*++command)
		hash = hash_bytes(*command, strlen(*command) + 1, hash);
	wire_put_number(&recorder->encoder.record, WHOLE_RUN_ARGUMENTS_HASH, hash | 1);
	encoder_add_record(&recorder->encoder, PXTOP_RECORD_WHOLE_RUN);
	encoder_flush(&recorder->encoder, 0);
}

void recorder_stop(struct recorder *recorder)
{
	evlist_stop(recorder->evlist);
}

bool recorder_finish(struct recorder *recorder, struct recorder_totals *totals, struct error *error)
{
	uint64_t lost = MAX(evlist_lost(recorder->evlist), recorder->lost) + recorder->left_out;

	if (lost > recorder->lost)
		synthesize_lost(&recorder->writer.pending, lost);
	tick_log_end(&recorder->ticks);
	while (offcpu_samples_write_sums(&recorder->ticks.samples)) {
		if (!flush_if_large(recorder, error))
			return false;
	}
	if (!header_finish_file(&recorder->header, recorder->evlist, &recorder->writer, error))
		return false;
	*totals = (struct recorder_totals){
		.bytes = recorder_bytes(recorder),
		.samples = recorder->samples + recorder->ticks.samples.event.written +
			   recorder->ticks.timer.written + recorder->encoder.samples,
		.lost = lost,
		.lost_in_ticks = recorder->lost_in_ticks,
		.summed_directs = recorder->ticks.samples.summed_directs
	};
	return true;
}
