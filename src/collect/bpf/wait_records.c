/* Reads the wait records of the lock and scheduler collectors. */
#include "collect/bpf/wait_records.h"

#include "bpf/scheduler.h"

void count_marking_failures(struct collector *collector)
{
	uint64_t failures = target_marker_failures(collector->ctx->target_marker);

	collector->user_space_lost += failures - collector->target_marker_failures;
	collector->target_marker_failures = failures;
}

struct key key_of_task(struct context *ctx, const struct task_identity *task)
{
	struct key key = {
		.pid = task->pid,
		.tid = task->tid,
		.cgroup = cgroups_path(&ctx->cgroups, &ctx->names, task->cgroup_id),
	};

	copy_name(key.comm, task->comm, COMM_SIZE);
	copy_name(key.process, task->process, COMM_SIZE);
	runtime_reports_name_task(&ctx->runtime_reports, task, key.comm);
	return key;
}

struct key key_of_slot(struct context *ctx, const struct counter_slot *slot,
		       const struct task_identity *task)
{
	if (slot->tag & TAG_OVERFLOW)
		return (struct key){ .overflow = 1 };

	struct key key = key_of_task(ctx, task);

	if (slot->tag & TAG_ANY_THREAD) {
		key.tid = 0;
		copy_name(key.comm, "[other]", COMM_SIZE);
	}
	return key;
}

static bool has_stack_copy(const struct user_sample *sample, size_t size)
{
	return size >= sizeof(*sample) && sample->stack_size <= size - sizeof(*sample);
}

const struct runtime_sample *runtime_sample_in(const void *record, size_t size)
{
	const struct user_sample *sample = record;

	if (!has_stack_copy(sample, size))
		return NULL;

	size_t offset = sizeof(*sample) + runtime_sample_offset(sample->stack_size);
	const struct runtime_sample *part = (const void *)((const uint8_t *)record + offset);

	return size >= offset + RUNTIME_SAMPLE_HEAD && size - offset >= runtime_sample_bytes(part)
		       ? part
		       : NULL;
}

/*
 * Gives the record's frames and copied user stack to the resolver. Returns a reference to a stack
 * that it fills in later, or NULL if there is none or the resolver is too far behind.
 */
static struct stack *submit_stack(struct collector *collector, const void *record, size_t size)
{
	const struct wait_record *wait = record;
	const struct user_sample *sample = record;
	struct context *ctx = collector->ctx;
	bool has_copy = has_stack_copy(sample, size);
	struct registers registers;
	struct raw_stack raw = {
		.kernel = { .addresses = (const uint64_t *)(wait + 1),
			    .count = wait->kernel_frames,
			    .starts_at_sample = wait->kind == RECORD_RUN,
			    .ends_at_interrupt =
				    wait->kind == RECORD_WAKER && wait->type != CONTEXT_TASK },
		.truncated =
			wait->kernel_frames == KERNEL_FRAMES || (wait->has_user_stack && !has_copy),
	};

	if (!has_copy && !wait->kernel_frames)
		return NULL;
	if (resolver_backlog(ctx->resolver) > RESOLVER_BACKLOG_LIMIT) {
		/* The cpu view counts its own. */
		collector->user_space_lost += wait->kind != RECORD_RUN;
		return NULL;
	}
	if (has_copy) {
		raw.user = (struct user_context){
			.pid = wait->task.pid,
			.tid = wait->task.tid,
			.registers = &registers,
			.is_native = registers_from_kernel(&registers, sample->registers),
			.stack = { .address = sample->stack_address,
				   .bytes = sample->stack,
				   .size = sample->stack_size },
			.start_stack = sample->start_stack,
			.time_ns = wait->end_ns,
			.runtime_sample = runtime_sample_in(record, size),
			.futex_address = hint_is_futex(wait->hint) && wait->kind != RECORD_RUN
						 ? wait->label.address_or_id
						 : 0,
			.keeps_addresses = ctx->options.keeps_addresses
		};
		/* The record of its fork may have been lost. */
		if (ctx->sideband)
			sideband_follow(ctx->sideband, raw.user.pid);
	}
	ctx->governor.stacks++;
	ctx->stacks_of_waits += wait->kind != RECORD_RUN;
	return resolver_add_stack(ctx->resolver, &raw);
}

bool read_wait_record(struct collector *collector, const void *record, size_t size,
		      struct wait *wait)
{
	const struct wait_record *source = record;

	if (size < sizeof(*source) || size < kernel_sample_bytes(source))
		return false;

	/* The probability of a sample is as in bpf/budget.h. */
	uint64_t weight_ns = source->end_ns - source->start_ns + source->bonus_ns;

	*wait = (struct wait){
		.key = key_of_task(collector->ctx, &source->task),
		.waiter = source->task.tid,
		.start_ns = source->start_ns,
		.end_ns = source->end_ns,
		.woken_ns = source->woken_ns,
		.probability = weight_ns && weight_ns < source->cutoff_ns
				       ? (double)weight_ns / (double)source->cutoff_ns
				       : 1,
		.sites = source->sites | ANY_SITE,
		.represents_overflow = source->overflow,
		.direct = source->direct,
		.began_before_tracing = source->began_before_tracing,
		.cpu = source->cpu,
	};
	wait->key.kind = source->type;
	wait->key.stack = submit_stack(collector, record, size);
	return true;
}

void feed_wait(struct aggregator *aggregator, enum record_kind kind, const struct wait *wait)
{
	if (kind == RECORD_WAIT)
		aggregator_add_ended(aggregator, wait);
	else if (kind == RECORD_DIRECT && wait->direct)
		aggregator_add_direct(aggregator, wait);
	else if (kind == RECORD_OPEN)
		aggregator_add_open(aggregator, wait);
	else if (kind == RECORD_STACK)
		aggregator_add_stack(aggregator, wait);
}
