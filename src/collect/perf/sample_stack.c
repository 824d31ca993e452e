/* Asks perf events for stacks, and gives those of their samples to the resolver. See decoder.h. */
#include "collect/bpf/wait_records.h"
#include "collect/perf/decoder.h"

/* A record's size has 16 bits, and the rest of the sample must fit too. */
#define STACK_COPY_LIMIT (60U << 10)

void ask_for_stack_copies(struct perf_event_attr *attributes, const struct capture_options *options)
{
	if (!options->perf_copies_stacks)
		return;
	attributes->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attributes->sample_regs_user = PERF_REGISTERS;
	attributes->sample_stack_user = MIN(options->stack_bytes, STACK_COPY_LIMIT);
	attributes->exclude_callchain_user = 1;
}

/* Returns how many frames there were. Those of guests and hypervisors are left out. */
static size_t split_callchain(struct trace *trace, const struct perf_record *record,
			      bool wants_user)
{
	bool is_user = (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;
	uint64_t context = is_user ? PERF_CONTEXT_USER : PERF_CONTEXT_KERNEL;
	size_t frames = 0;

	trace->kernel_callchain.count = trace->user_callchain.count = 0;
	for (struct cursor chain = record->chain; chain.left >= sizeof(uint64_t);) {
		uint64_t address = cursor_u64(&chain);

		if (address >= (uint64_t)PERF_CONTEXT_MAX) {
			context = address;
			continue;
		}
		frames++;
		if (context == (uint64_t)PERF_CONTEXT_KERNEL)
			vector_push(&trace->kernel_callchain, address);
		else if (context == (uint64_t)PERF_CONTEXT_USER && wants_user)
			vector_push(&trace->user_callchain, address);
	}
	return frames;
}

/* The sample's copy of the user stack, if it has one that this machine can unwind. */
static void add_stack_copy(const struct trace *trace, const struct perf_record *record,
			   struct registers *registers, struct user_context *user)
{
	if (!record->registers.left || !record->stack.left ||
	    (trace->input && !trace->input->is_native))
		return;
	registers_from_perf(registers, record->event->attributes.sample_regs_user,
			    record->registers);
	user->registers = registers;
	user->is_native = record->register_abi == PERF_SAMPLE_REGS_ABI_64;
	user->stack = (struct stack_copy){ .address = registers->values[REGISTER_STACK],
					   .bytes = record->stack.next,
					   .size = record->stack.left };
}

/*
 * A sample may have no callchain, and a precise event's may start some instructions late. The
 * sampled instruction is what counts.
 */
static void start_at_instruction(struct trace *trace, const struct perf_record *record)
{
	uint32_t mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	__typeof__(trace->user_callchain) *chain =
		mode == PERF_RECORD_MISC_USER ? &trace->user_callchain : &trace->kernel_callchain;

	if (!record->ip || (mode != PERF_RECORD_MISC_USER && mode != PERF_RECORD_MISC_KERNEL))
		return;
	if (chain->count)
		chain->items[0] = record->ip;
	else
		vector_push(chain, record->ip);
}

struct stack *decoder_take_stack(struct decoder *decoder, const struct perf_record *record,
				 enum stack_parts parts)
{
	struct trace *trace = decoder->trace;
	struct context *ctx = trace->ctx;
	uint16_t limit = record->event->attributes.sample_max_stack;
	bool wants_user = parts == BLOCKED_FRAMES || parts == RUNNING_FRAMES;
	size_t frames = split_callchain(trace, record, wants_user);

	if (parts == RUNNING_FRAMES)
		start_at_instruction(trace, record);

	struct registers registers;
	struct raw_stack raw = {
		.kernel = { .addresses = trace->kernel_callchain.items,
			    .count = (uint32_t)trace->kernel_callchain.count,
			    .starts_at_sample = parts == RUNNING_FRAMES,
			    .ends_at_interrupt = parts == INTERRUPT_FRAMES,
			    .drops_scheduler = parts == BLOCKED_FRAMES },
		.truncated = frames >= (limit ? limit : PERF_MAX_STACK_DEPTH) &&
			     frames == trace->kernel_callchain.count + trace->user_callchain.count,
		.user = { .pid = record->pid,
			  .tid = record->tid,
			  .chain = trace->user_callchain.items,
			  .chain_length = (uint32_t)trace->user_callchain.count,
			  .time_ns = record->time_ns,
			  .keeps_addresses = ctx->options.keeps_addresses },
	};

	raw.truncated |= parts == RUNNING_FRAMES && !frames && raw.kernel.count;
	if (wants_user)
		add_stack_copy(trace, record, &registers, &raw.user);
	trace->needs_kernel_names |= raw.kernel.count != 0;
	if (!raw.kernel.count && !raw.user.chain_length && !raw.user.registers)
		return NULL;
	if (resolver_backlog(ctx->resolver) > RESOLVER_BACKLOG_LIMIT) {
		decoder->aggregator->tick.losses.lost++;
		return NULL;
	}
	if (ctx->sideband && wants_user)
		sideband_follow(ctx->sideband, record->pid);
	return resolver_add_stack(ctx->resolver, &raw);
}
