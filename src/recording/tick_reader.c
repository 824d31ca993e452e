/* Rebuilds a view's history from its records. Nothing in them is trusted. */
#include "recording/tick_reader.h"

#include "recording/codec.h"
#include "recording/fact_records.h"
#include "recording/format.h"

#define WEIGHT_LIMIT 1e18

static struct stack *stack_named(const struct tick_reader *reader, uint64_t id)
{
	struct stack **stack = id ? map_find(&reader->definitions->stacks, &id, sizeof(id)) : NULL;

	return stack ? *stack : NULL;
}

static void read_culprit(const struct tick_reader *reader, struct cursor bytes,
			 struct culprit *culprit)
{
	struct wire_message fields;

	if (!bytes.left || !wire_read(bytes, &fields) ||
	    wire_number(&fields, CULPRIT_CONTEXT) - 1 >= CONTEXT_SOFTIRQ)
		return;
	*culprit =
		(struct culprit){ .stack = stack_named(reader, wire_number(&fields, CULPRIT_STACK)),
				  .awaited = wire_number(&fields, CULPRIT_AWAITED),
				  .pid = (uint32_t)wire_number(&fields, CULPRIT_PID),
				  .tid = (uint32_t)wire_number(&fields, CULPRIT_TID),
				  .context = (uint8_t)wire_number(&fields, CULPRIT_CONTEXT),
				  .waited = (uint8_t)wire_number(&fields, CULPRIT_WAITED),
				  .hint = (uint8_t)wire_number(&fields, CULPRIT_HINT),
				  .doubts = (uint8_t)wire_number(&fields, CULPRIT_DOUBTS) };
	copy_name(culprit->name, wire_text(&fields, CULPRIT_NAME), sizeof(culprit->name));
}

static bool is_of_target(struct tick_reader *reader, const struct party *thread)
{
	struct key unused;

	if (reader->names && stored_names_choose(reader->names, thread)) {
		reader->tasks->has_matched = true;
		return true;
	}
	if (reader->names && !reader->tasks->filter)
		return false;
	return traced_tasks_identify(reader->tasks, thread->pid, thread->tid, &unused);
}

/* Reads the fields that every key has. Returns false if it is outside the target. */
static bool read_task(struct tick_reader *reader, const struct wire_message *record,
		      struct key *key)
{
	const char *cgroup = wire_text(record, KEY_CGROUP);

	*key = (struct key){ .stack = stack_named(reader, wire_number(record, KEY_STACK)),
			     .pid = (uint32_t)wire_number(record, KEY_PID),
			     .tid = (uint32_t)wire_number(record, KEY_TID),
			     .overflow = wire_number(record, KEY_OVERFLOW) != 0 };
	copy_name(key->comm, wire_text(record, KEY_COMM), sizeof(key->comm));
	copy_name(key->process, wire_text(record, KEY_PROCESS), sizeof(key->process));

	struct party thread = key_party(key);

	if (!is_of_target(reader, &thread))
		return false;
	key->cgroup = *cgroup ? name_intern(&reader->ctx->names, cgroup) : NULL;
	return true;
}

static bool is_runnable(const struct tick_reader *reader, const struct key *key)
{
	const struct tick_codec *codec = reader->view->codec;

	return codec->is_runnable && codec->is_runnable(key);
}

/* A time of 0 is none. */
static uint64_t read_time(const struct tick_reader *reader, const struct wire_message *record,
			  uint32_t field)
{
	uint64_t time_ns = wire_number(record, field);

	return time_ns ? time_ns + reader->shift_ns : 0;
}

static void read_bins(struct cursor entry, struct histogram *histogram)
{
	struct wire_message bin;

	for (struct wire_field field; wire_next(&entry, &field);) {
		if (field.field == ENTRY_BIN && wire_read(field.bytes, &bin) &&
		    wire_double(&bin, BIN_WEIGHT) < WEIGHT_LIMIT)
			histogram_add(histogram, MIN(wire_number(&bin, BIN_MEAN), INT64_MAX),
				      wire_double(&bin, BIN_WEIGHT));
	}
}

static void read_entry(struct tick_reader *reader, const struct key *key,
		       const struct wire_message *record, bool is_sample)
{
	struct stats stats = {
		.count = wire_number(record, ENTRY_COUNT),
		.total_ns = wire_number(record, ENTRY_TOTAL),
		.runnable_ns = wire_number(record, ENTRY_RUNNABLE),
		.seen = { .min_ns = wire_number(record, ENTRY_MIN),
			  .max_ns = wire_number(record, ENTRY_MAX),
			  .max_start_ns = read_time(reader, record, ENTRY_MAX_START),
			  .max_began_before_tracing =
				  wire_number(record, ENTRY_MAX_BEGAN_BEFORE_TRACING) },
		.counted = { .min_ns = wire_number(record, ENTRY_COUNTED_MIN),
			     .max_ns = wire_number(record, ENTRY_COUNTED_MAX) },
		.sites = wire_number(record, KEY_SITES),
		.sampled = wire_number(record, ENTRY_SAMPLED),
	};

	if (is_runnable(reader, key))
		stats.runnable_ns = stats.total_ns;
	read_bins(record->whole, &stats.histogram);
	if (reader->view->codec->read_stats)
		reader->view->codec->read_stats(record, reader->shift_ns, &stats);
	if (!is_sample)
		aggregator_add_stats(reader->aggregator, key, &stats);
	else if (key->stack)
		aggregator_put_sample(reader->aggregator, key, &stats);
	stats_free(&stats);
}

static void count_malformed(struct tick_reader *reader)
{
	reader->aggregator->tick.losses.lost++;
}

static void read_direct(struct tick_reader *reader, const struct key *key,
			const struct wire_message *record)
{
	struct wait wait = { .key = *key,
			     .start_ns = read_time(reader, record, WAIT_START),
			     .end_ns = read_time(reader, record, WAIT_END),
			     .woken_ns = read_time(reader, record, WAIT_WOKEN),
			     .began_before_tracing =
				     wire_number(record, WAIT_BEGAN_BEFORE_TRACING) };

	if (wait.end_ns > INT64_MAX || wait.end_ns < wait.start_ns)
		count_malformed(reader);
	else if (wait.end_ns - wait.start_ns >= reader->threshold_ns)
		aggregator_add_direct(reader->aggregator, &wait);
}

static void read_open_wait(struct tick_reader *reader, const struct key *key,
			   const struct wire_message *record)
{
	struct open_wait wait = {
		.key = *key,
		.start_ns = read_time(reader, record, WAIT_START),
		.end_ns = read_time(reader, record, WAIT_END),
		.woken_ns = read_time(reader, record, WAIT_WOKEN),
		.noticed_ns = read_time(reader, record, WAIT_NOTICED),
		.cycle = (uint32_t)wire_number(record, WAIT_CYCLE),
		.sites = wire_number(record, KEY_SITES),
		.timed_out = wire_number(record, WAIT_TIMED_OUT),
		.began_before_tracing = wire_number(record, WAIT_BEGAN_BEFORE_TRACING),
	};

	if (is_runnable(reader, key))
		wait.woken_ns = wait.start_ns;
	if (wait.end_ns > INT64_MAX || (wait.end_ns && wait.end_ns < wait.start_ns)) {
		count_malformed(reader);
		return;
	}

	uint64_t waiter = wire_number(record, WAIT_WAITER);

	if (wait.start_ns < reader->cut_ns) {
		/* With its start, it loses what tells it from its thread's other waits. */
		waiter = hash_bytes(&wait.start_ns, sizeof(wait.start_ns), waiter);
		/* The time before has counted it, as if that were an earlier attempt. */
		wait.first_start_ns = open_wait_first_start_ns(&wait);
		wait.start_ns = reader->cut_ns;
		wait.end_ns = wait.end_ns ? MAX(wait.end_ns, reader->cut_ns) : 0;
	}
	aggregator_put_open_wait(reader->aggregator, waiter, &wait);
}

static void read_keyed_record(struct tick_reader *reader, uint64_t kind,
			      const struct wire_message *record)
{
	const struct tick_codec *codec = reader->view->codec;
	struct context *ctx = reader->ctx;
	struct key key;

	if (!recorded_view_owns(reader->view, record) || !read_task(reader, record, &key))
		return;
	if (kind == codec->records.own) {
		codec->read_own(record, key,
				&(struct codec_sink){ .aggregator = reader->aggregator,
						      .names = &ctx->names,
						      .cpus = &ctx->target.cpus });
		return;
	}
	key.hint = (uint32_t)wire_number(record, KEY_HINT);
	read_culprit(reader, wire_bytes(record, KEY_CULPRIT), &key.culprit);
	codec->read_key(record, &ctx->names, &key);
	key.object = wait_object_read(wire_bytes(record, KEY_WAIT_OBJECT), &ctx->objects);
	if (kind == codec->records.direct)
		read_direct(reader, &key, record);
	else if (kind == codec->records.open_wait)
		read_open_wait(reader, &key, record);
	else
		read_entry(reader, &key, record, kind == codec->records.sample);
	wait_object_release(key.object);
}

static void read_losses(struct tick_reader *reader, const struct wire_message *record,
			uint32_t first_field)
{
	struct losses losses = { .lost = wire_number(record, first_field) };

	if (!reader->view->codec->has_only_lost) {
		losses.unmatched = wire_number(record, first_field + 1);
		losses.direct_dropped = wire_number(record, first_field + 2);
	}
	aggregator_add_losses(reader->aggregator, &losses);
}

static void read_tick(struct tick_reader *reader, const struct wire_message *record)
{
	if (reader->view->codec->tick_lost)
		read_losses(reader, record, reader->view->codec->tick_lost);
	if (reader->view->codec->tick_lost && !reader->view->codec->has_only_lost)
		aggregator_add_losses(
			reader->aggregator,
			&(struct losses){ .untraced_ns = wire_number(record, TICK_UNTRACED),
					  .longest_gap_ns =
						  wire_number(record, TICK_LONGEST_GAP) });
	reader->aggregator->tick.is_downsampled |= wire_number(record, TICK_IS_DOWNSAMPLED) != 0;
	reader->aggregator->history.capabilities = (uint32_t)wire_number(record, TICK_CAPABILITIES);
}

static bool is_wanted(const struct tick_codec *codec, uint64_t kind)
{
	switch (kind) {
	case 0:
		return false;
	case PXTOP_RECORD_FRAME: /* these two come here only if they are malformed */
	case PXTOP_RECORD_STACK:
	case PXTOP_RECORD_TICK:
		return true;
	case PXTOP_RECORD_VIEW_TICK:
		return codec_is_named(codec);
	default:
		return kind == codec->records.entry || kind == codec->records.direct ||
		       kind == codec->records.open_wait || kind == codec->records.sample ||
		       kind == codec->records.own || kind == codec->records.fact;
	}
}

void tick_reader_read(struct tick_reader *reader, const struct wire_field *record)
{
	const struct tick_codec *codec = reader->view->codec;
	struct wire_message fields;

	if (!is_wanted(codec, record->field) ||
	    (reader->reads_only_open_waits && record->field != codec->records.open_wait))
		return;
	if (!wire_read(record->bytes, &fields)) {
		count_malformed(reader);
		return;
	}
	switch (record->field) {
	case PXTOP_RECORD_TICK:
		read_tick(reader, &fields);
		break;
	case PXTOP_RECORD_VIEW_TICK:
		if (recorded_view_owns(reader->view, &fields))
			read_losses(reader, &fields, VIEW_LOST);
		break;
	case PXTOP_RECORD_FACT:
	case PXTOP_RECORD_LOCK_FACT:
		fact_read(&fields, &reader->ctx->names, &reader->ctx->objects,
			  &reader->aggregator->tick.facts);
		break;
	default:
		read_keyed_record(reader, record->field, &fields);
	}
}
