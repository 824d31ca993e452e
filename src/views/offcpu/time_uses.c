/* Puts a row's waits into words. */
#include "views/offcpu/time_uses.h"

#include "causes/edge_kinds.h"
#include "entries/offcpu.h"
#include "symbols/callers.h"
#include "views/list.h"
#include "views/offcpu/findings.h"

#define CPU_FINDINGS                                                                               \
	(1U << FINDING_QUOTA | 1U << FINDING_NEIGHBOUR | 1U << FINDING_SATURATION |                \
	 1U << FINDING_STEAL)

static const char *describe_kind(enum edge_kind kind)
{
	static const char *const doings[EDGE_KINDS] = {
		[EDGE_DISK] = "waiting for the disk",
		[EDGE_WRITEBACK] = "waiting for writeback",
		[EDGE_RECLAIM] = "waiting for memory",
		[EDGE_FILE_SYSTEM] = "waiting for a file system",
		[EDGE_STOPPED] = "stopped",
		[EDGE_FILE_LOCK] = "waiting for a file's lock",
		[EDGE_LOCK] = "waiting for a lock",
		[EDGE_KNOWN_LOCK] = "waiting for a lock",
		[EDGE_PEER] = "waiting for another program",
		[EDGE_INPUT] = "waiting for input",
		[EDGE_COLLEAGUE] = "waiting for another thread",
		[EDGE_PAUSE] = "asleep",
		[EDGE_SAFEPOINT] = "paused by its runtime",
		[EDGE_CLIENT] = "waiting for clients",
		[EDGE_SLEEP] = "asleep",
		[EDGE_PARKED] = "parked",
		[EDGE_CHILD] = "waiting for a child",
		[EDGE_IDLE] = "idle",
	};

	return doings[kind] ? doings[kind] : "blocked";
}

static void add_blocked(const struct key *wait, enum edge_kind kind, uint64_t blocked_ns,
			const struct time_use_sink *sink)
{
	bool is_idle = (kind >= EDGE_CLIENT || kind == EDGE_INPUT) && !wait_blocks_loop(kind, wait);
	scoped_buffer struct buffer doing = { 0 };

	/* An object is left out, since ports, pipes and temporary files differ from run to run. */
	buffer_puts(&doing, describe_kind(kind));
	if (kind != EDGE_STOPPED && kind != EDGE_SAFEPOINT)
		time_use_say_function(stack_application_frame(wait->stack), &doing);
	time_use_add(sink,
		     (struct time_use){ .process = wait->process,
					.doing = doing.bytes,
					.total_ns = blocked_ns,
					.rank = is_idle ? RANK_IDLE : RANK_BLOCKED,
					.finding_kinds =
						kind == EDGE_SAFEPOINT ? 1U << FINDING_PAUSE : 0,
					.object = wait->object ? wait->object->name : NULL });
}

/* As among findings, the lock view has the whole of its waits, with their ends on a run queue. */
void offcpu_add_uses(const struct view_query *asked, const struct row *row,
		     const struct time_use_sink *sink)
{
	const struct key *wait = &row->heaviest;
	struct graph graph = offcpu_begin_graph(asked);
	enum edge_kind kind = edge_kind_of_wait(&graph, wait);
	uint64_t runnable_ns = offcpu_runnable_ns(wait, &row->stats);
	bool is_in_lock_view = kind == EDGE_KNOWN_LOCK || kind == EDGE_FILE_LOCK;

	if (is_in_lock_view && wait->kind != STATE_PREEMPTED &&
	    view_list_has(&asked->display->views, &lock_view))
		return;
	time_use_add(sink, (struct time_use){ .process = wait->process,
					      .doing = "waiting for a CPU",
					      .total_ns = runnable_ns,
					      .rank = RANK_RUNNABLE,
					      .finding_kinds = CPU_FINDINGS });
	add_blocked(wait, kind, row->stats.total_ns - runnable_ns, sink);
}
