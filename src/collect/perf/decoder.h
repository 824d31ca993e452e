/*
 * This directory turns perf records, in order of time, into the inputs of aggregators. The same
 * code reads them live and from a file.
 *
 * A *trace* is one stream of records, with the state that its readers share: perf's counterpart is
 * the session. It passes each record to its *decoders*, of which each feeds one view:
 *
 *   switches.c      off-CPU waits, from sched_switch; switch_events.h opens its events
 *   offcpu_time.c   the same, from the samples of perf record --off-cpu
 *   timer.c         running time, from the samples of a clock or of cycles
 *   lock.c          lock waits, from contention_begin and contention_end
 *   kwork.h         interrupts and work items; kwork_events.h opens its events, and observer.h
 *                   lets a report see each run
 *
 * For a file, recording/replay.c drives the trace, and input.h tells decoders about that file.
 * Live, perf_source.h drives it, with events that are opened on what target.h has made of the
 * target. In both cases tasks.h keeps the names of threads.
 *
 * sideband.h stands apart. It sends the resolver the mappings of live processes, for BPF sources
 * too.
 */
#pragma once

#include "collect/context.h"
#include "collect/perf/input.h"
#include "collect/perf/tasks.h"
#include "perf/evlist.h"
#include "table/aggregator.h"

#define USED_FIELDS 5
/* Past this many tasks in the middle of a wait or run, the oldest becomes unmatched. */
#define UNFINISHED_LIMIT 131072

struct decoder;
struct binding;

typedef void sample_handler(struct decoder *decoder, const struct perf_record *record,
			    const struct binding *binding);

/* A tracepoint that a decoder reads. */
struct tracepoint_use {
	const char *name;
	sample_handler *handle;
	const char *fields[USED_FIELDS];
};

/*
 * Binds an event to a decoder: the handler of its samples, or NULL to ignore them, and where the
 * fields lie that its tracepoint_use names, in the same order.
 */
struct binding {
	sample_handler *handle;
	struct field fields[USED_FIELDS];
};

static inline uint64_t binding_field(const struct binding *binding, size_t field,
				     const struct perf_record *record)
{
	return field_number(binding->fields[field], &record->raw);
}

/* What a decoder's events are opened for. */
struct evlist_plan {
	const struct target *target;
	const struct capture_options *options;
	const struct evlist_target *opened_on;
	bool is_recording;
	uint64_t cgroup_field; /* PERF_SAMPLE_CGROUP, or 0 if it would not give cgroup v2 */
};

/* The operations of a decoder. Any function but `suits` may be NULL. */
struct decoder_type {
	size_t size;			   /* of the struct that begins with struct decoder */
	const struct tracepoint_use *uses; /* ends with zeroes */
	/* Whether a file has the events that it needs. */
	bool (*suits)(const struct perf_input *input);
	/* Opens those events, for a live run or a recording. */
	bool (*open_events)(struct evlist *evlist, const struct evlist_plan *plan,
			    struct error *error);
	bool needs_user_stacks;
	bool needs_data_maps; /* beside those of code */
	bool is_machine_wide; /* whatever the target */
	bool can_be_gated;    /* it opens no tracepoint: see trace_target_gate() */
	bool reads_ticks;     /* that pxtop has recorded, which perf's losses do not touch */

	/* Runs once the tracepoints are bound. */
	bool (*prepare)(struct decoder *decoder, struct error *error);
	/* Takes the tasks that /proc lists when a live run begins, and again after a loss. */
	void (*add_existing_tasks)(struct decoder *decoder, const proc_task_list *tasks,
				   uint64_t now);
	/* Takes a record that is no sample. */
	void (*read_other)(struct decoder *decoder, const struct perf_record *record);
	/* Some records of this CPU are missing, which came after that time. */
	void (*handle_loss)(struct decoder *decoder, uint32_t cpu, uint64_t since_ns);
	/*
	 * Reports the waits that were open at that time, which is the end of the tick or earlier.
	 */
	void (*flush)(struct decoder *decoder, uint64_t end_ns);
	/* Frees what it keeps for idle tasks. */
	void (*prune)(struct decoder *decoder);
	/* At the end of a file, warns of what that file lacked. */
	void (*warn_at_end)(struct decoder *decoder);
	/* Frees what it holds, but not the decoder itself. */
	void (*clear)(struct decoder *decoder);
};

extern const struct decoder_type kwork_decoder, lock_decoder, switch_decoder, offcpu_time_decoder,
	timer_decoder, memory_decoder;

/* What the decoders of one stream of records share. */
struct trace {
	struct context *ctx;
	struct perf_events *events;
	const struct perf_input *input; /* NULL if it is live */
	VECTOR(struct decoder *) decoders;
	struct traced_tasks tasks;
	struct map cgroup_paths;  /* from an id to an interned name */
	struct map address_names; /* likewise */
	uint64_t *latest_ns;	  /* by CPU */
	uint64_t since_ns;	  /* when the window begins: nothing earlier is counted */
	bool is_whole;		  /* the window is the whole file, in one interval */
	bool wants_processes;	  /* the resolver must hear of the records that change them */
	bool needs_kernel_names;
	bool has_lost; /* since the owner last cleared this */
	uint64_t lost;
	uint64_t process_events; /* sent to the resolver since the owner last cleared this */
	uint32_t own_pid;	 /* pxtop's, to leave out; 0 for a file */
	VECTOR(uint64_t) kernel_callchain, user_callchain; /* of the latest sample */
};

/* The first member of each decoder's own struct. */
struct decoder {
	const struct decoder_type *type;
	struct trace *trace;
	struct aggregator *aggregator;
	struct binding *bindings; /* by event */
	uint64_t threshold_ns;
	bool is_inexact; /* its events give only bounds */
};

/* The trace borrows all three. `input` is NULL for a live one. */
void trace_init(struct trace *trace, struct context *ctx, struct perf_events *events,
		const struct perf_input *input);
void trace_free(struct trace *trace);
/* The decoder belongs to the trace. NULL if the events lack something that it needs. */
struct decoder *trace_add_decoder(struct trace *trace, const struct decoder_type *type,
				  struct aggregator *aggregator, struct error *error);

/* Takes one whole record. A malformed sample counts as lost. */
void trace_read(struct trace *trace, const void *bytes);
/* Counts losses that no record has placed in time. */
void trace_add_lost(struct trace *trace, uint64_t lost);
void trace_close_tick(struct trace *trace, uint64_t end_ns);
/* Frees what is kept for tasks and locks that have gone quiet. */
void trace_prune(struct trace *trace);

/* The first event of that tracepoint whose format is known, or NULL. */
const struct perf_event *find_tracepoint(const struct perf_events *events, const char *name);

/* The rest is for decoders. */

/* Names the thread, as far as that is known. Returns false if it is outside the target. */
bool trace_identify(struct trace *trace, uint32_t pid, uint32_t tid, uint64_t cgroup_id,
		    struct key *key);
bool trace_wants_cpu(const struct trace *trace, uint32_t cpu);
/* "symbol" or "symbol+0x10", interned; NULL if the address is in none. */
const char *trace_name_address(struct trace *trace, uint64_t address);

enum stack_parts {
	KERNEL_FRAMES_ONLY,
	INTERRUPT_FRAMES, /* without those of the task that it landed on */
	BLOCKED_FRAMES,	  /* the user's too, and not the scheduler's */
	RUNNING_FRAMES,	  /* the user's too, from the sampled instruction on */
};

/* Has the event copy the user stack, if the options ask for that. */
void ask_for_stack_copies(struct perf_event_attr *attributes,
			  const struct capture_options *options);
/* A reference to the sample's stack, or NULL if it has none. */
struct stack *decoder_take_stack(struct decoder *decoder, const struct perf_record *record,
				 enum stack_parts parts);
/* Adds a wait that has ended, as a direct event too if it is long enough. */
void decoder_add_ended(struct decoder *decoder, struct wait *wait);

/* Counts a begin with no end, or an end with no begin. */
static inline void decoder_count_unmatched(struct decoder *decoder, uint64_t time_ns)
{
	if (time_ns >= decoder->trace->since_ns)
		decoder->aggregator->tick.losses.unmatched++;
}
