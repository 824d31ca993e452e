/* The codec of each view. */
#include "recording/codec.h"

#include "entries/c2c.h"
#include "entries/kwork.h"
#include "entries/lock.h"
#include "entries/offcpu.h"
#include "recording/format.h"

static const char *intern_if_any(struct name_pool *names, const char *name)
{
	return *name ? name_intern(names, name) : NULL;
}

static void write_object(struct buffer *record, const struct key *key, uint64_t place)
{
	scoped_buffer struct buffer object = { 0 };
	scoped_buffer struct buffer scratch = { 0 };

	wire_put_number(&object, OBJECT_ADDRESS, key->address);
	wire_put_number(&object, OBJECT_PLACE, place);
	wire_put_text(&object, OBJECT_NAME, key_object_name(key, &scratch));
	if (object.size)
		wire_put_bytes(record, KEY_OBJECT, object.bytes, object.size);
}

/* Returns its place. */
static uint64_t read_object(const struct wire_message *record, struct name_pool *names,
			    struct key *key)
{
	struct wire_message object;

	if (!wire_read(wire_bytes(record, KEY_OBJECT), &object))
		return 0;
	key->address = wire_number(&object, OBJECT_ADDRESS);
	key->name = intern_if_any(names, wire_text(&object, OBJECT_NAME));
	return wire_number(&object, OBJECT_PLACE);
}

static void write_state(struct buffer *record, const struct key *key)
{
	wire_put_number(record, KEY_KIND, key->kind);
}

static void read_state(const struct wire_message *record, struct name_pool *names, struct key *key)
{
	(void)names;
	key->kind = (uint32_t)MIN(wire_number(record, KEY_KIND), STATE_UNKNOWN);
}

static bool is_preempted(const struct key *key)
{
	return key->kind == STATE_PREEMPTED;
}

static bool write_run(struct buffer *record, const struct key *key, const struct stats *stats)
{
	struct run_times run = run_times_of(stats);

	if (key->kind != KIND_ON_CPU)
		return false;
	write_state(record, key);
	wire_put_number(record, RUN_ON_CPU, run.on_cpu_ns);
	wire_put_number(record, RUN_INTERRUPTED, run.interrupted_ns);
	wire_put_number(record, RUN_STOLEN, run.stolen_ns);
	return true;
}

static void read_run(const struct wire_message *record, struct key thread,
		     const struct codec_sink *sink)
{
	struct run_times run = { .on_cpu_ns = wire_number(record, RUN_ON_CPU),
				 .interrupted_ns = wire_number(record, RUN_INTERRUPTED),
				 .stolen_ns = wire_number(record, RUN_STOLEN) };

	offcpu_add_run(sink->aggregator, &thread, run);
}

const struct tick_codec offcpu_codec = {
	.records = { .entry = PXTOP_RECORD_ENTRY,
		     .direct = PXTOP_RECORD_DIRECT,
		     .open_wait = PXTOP_RECORD_OPEN_WAIT,
		     .sample = PXTOP_RECORD_SAMPLE,
		     .own = PXTOP_RECORD_RUN,
		     .fact = PXTOP_RECORD_FACT },
	.header = { .is_recorded = HEADER_HAS_OFFCPU, .threshold = HEADER_OFFCPU_THRESHOLD },
	.tick_lost = TICK_LOST,
	.write_key = write_state,
	.read_key = read_state,
	.is_runnable = is_preempted,
	.write_own = write_run,
	.read_own = read_run,
	.waits = "off-CPU",
	.restores_threshold = true,
	.has_perf_samples = true,
};

static void write_lock(struct buffer *record, const struct key *key)
{
	struct lock_key lock = lock_key_of(key);

	wire_put_number(record, KEY_KIND, key->kind);
	write_object(record, key, is_futex_kind(key->kind) ? lock.futex_address : lock.container);
}

static void read_lock(const struct wire_message *record, struct name_pool *names, struct key *key)
{
	uint64_t place = read_object(record, names, key);

	key->kind = wire_number(record, KEY_KIND) % LOCK_TYPES;
	if (is_futex_kind(key->kind))
		lock_key_set(key, (struct lock_key){ .futex_address = place });
	else
		lock_key_set(key, (struct lock_key){ .container = place });
}

const struct tick_codec lock_codec = {
	.records = { .entry = PXTOP_RECORD_LOCK_ENTRY,
		     .direct = PXTOP_RECORD_LOCK_DIRECT,
		     .open_wait = PXTOP_RECORD_LOCK_OPEN_WAIT,
		     .sample = PXTOP_RECORD_LOCK_SAMPLE,
		     .fact = PXTOP_RECORD_LOCK_FACT },
	.header = { .is_recorded = HEADER_HAS_LOCKS, .threshold = HEADER_LOCK_THRESHOLD },
	.tick_lost = TICK_LOCK_LOST,
	.write_key = write_lock,
	.read_key = read_lock,
	.waits = "lock",
	.has_events = true,
};

static bool write_access(struct buffer *record, const struct key *key, const struct stats *stats)
{
	const uint64_t *counters = memory_counters_of(stats);

	wire_put_number(record, KEY_KIND, access_pack(c2c_key_of(key).shape));
	wire_put_number(record, ACCESS_SAMPLES, stats->count);
	wire_put_number(record, ACCESS_TIME, stats->total_ns);
	wire_put_number(record, ACCESS_LINE_ADDRESS, key->address);
	wire_put_number(record, ACCESS_LINE_ID, c2c_key_of(key).line_id);
	wire_put_text(record, ACCESS_MAPPING, key->name);
	wire_put_number(record, ACCESS_CPU, key->cpu);
	for (uint32_t i = 0; i < MEMORY_SOFTWARE_COUNTERS; i++)
		wire_put_number(record, ACCESS_COUNTERS + i, counters[i]);
	return true;
}

static void read_access(const struct wire_message *record, struct key key,
			const struct codec_sink *sink)
{
	struct c2c_key access = { .line_id = (uint32_t)wire_number(record, ACCESS_LINE_ID),
				  .shape = access_unpack((uint32_t)wire_number(record, KEY_KIND)) };
	uint64_t counters[MEMORY_COUNTERS] = { 0 };

	c2c_key_set(&key, access);
	key.address = wire_number(record, ACCESS_LINE_ADDRESS);
	key.name = intern_if_any(sink->names, wire_text(record, ACCESS_MAPPING));
	key.cpu = (uint32_t)wire_number(record, ACCESS_CPU);
	/* The samples of no line are summed over all CPUs. */
	if (access.line_id != NO_LINE && sink->cpus->count && !cpu_list_has(sink->cpus, key.cpu))
		return;
	for (uint32_t i = 0; i < MEMORY_SOFTWARE_COUNTERS; i++)
		counters[i] = wire_number(record, ACCESS_COUNTERS + i);

	struct stats stats = c2c_stats(wire_number(record, ACCESS_SAMPLES),
				       wire_number(record, ACCESS_TIME), counters);

	aggregator_add_stats(sink->aggregator, &key, &stats);
}

/* Only the software engine is recorded by tick. The hardware one's samples are perf's own. */
const struct tick_codec c2c_codec = {
	.records.own = PXTOP_RECORD_ACCESS,
	.header.is_recorded = HEADER_HAS_LINES,
	.tick_lost = TICK_SAMPLES_LOST,
	.has_only_lost = true,
	.write_own = write_access,
	.read_own = read_access,
	.has_cpus = true,
};

const struct tick_codec *const numbered_codecs[] = { &offcpu_codec, &lock_codec, &c2c_codec, NULL };

static void write_any_key(struct buffer *record, const struct key *key)
{
	wire_put_number(record, KEY_KIND, key->kind);
	wire_put_number(record, KEY_CPU, key->cpu);
	write_object(record, key, key->own);
}

static void read_any_key(const struct wire_message *record, struct name_pool *names,
			 struct key *key)
{
	key->kind = wire_number(record, KEY_KIND) % KIND_LIMIT;
	key->cpu = wire_number(record, KEY_CPU) % CPU_LIMIT;
	key->own = read_object(record, names, key);
}

#define RECORDS_OF_ANY_VIEW                                                                        \
	{                                                                                          \
		.entry = PXTOP_RECORD_VIEW_ENTRY, .direct = PXTOP_RECORD_VIEW_DIRECT,              \
		.open_wait = PXTOP_RECORD_VIEW_OPEN_WAIT, .sample = PXTOP_RECORD_VIEW_SAMPLE       \
	}

const struct tick_codec named_codec = {
	.records = RECORDS_OF_ANY_VIEW,
	.write_key = write_any_key,
	.read_key = read_any_key,
	.restores_threshold = true,
};

static void write_work(struct buffer *record, const struct stats *stats)
{
	const struct kwork_stats *work = kwork_stats_of(stats);

	wire_put_number(record, WORK_SELF, work->self_ns);
	wire_put_number(record, WORK_LACKS_SELF, work->lacks_self);
	wire_put_number(record, WORK_HANDLED, work->handled);
	wire_put_number(record, WORK_OBSERVED, work->observed);
	wire_put_number(record, WORK_DELAY_COUNT, work->delay_count);
	wire_put_number(record, WORK_DELAY_TOTAL, work->delay_total_ns);
	wire_put_number(record, WORK_DELAY_MAX, work->delay_max_ns);
	wire_put_number(record, WORK_DELAY_MAX_START, work->delay_max_start_ns);
}

static void read_work(const struct wire_message *record, uint64_t shift_ns, struct stats *stats)
{
	uint64_t start_ns = wire_number(record, WORK_DELAY_MAX_START);

	*kwork_stats_obtain(stats) =
		(struct kwork_stats){ .self_ns = wire_number(record, WORK_SELF),
				      .lacks_self = wire_number(record, WORK_LACKS_SELF),
				      .handled = wire_number(record, WORK_HANDLED),
				      .observed = wire_number(record, WORK_OBSERVED),
				      .delay_count = wire_number(record, WORK_DELAY_COUNT),
				      .delay_total_ns = wire_number(record, WORK_DELAY_TOTAL),
				      .delay_max_ns = wire_number(record, WORK_DELAY_MAX),
				      .delay_max_start_ns = start_ns ? start_ns + shift_ns : 0 };
}

const struct tick_codec kwork_codec = {
	.records = RECORDS_OF_ANY_VIEW,
	.write_key = write_any_key,
	.read_key = read_any_key,
	.write_stats = write_work,
	.read_stats = read_work,
	.restores_threshold = true,
};
