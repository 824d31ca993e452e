/* The lock view: time spent waiting for the locks of the kernel and of programs. */
#include "views/view.h"

#include <inttypes.h>

#include "base/units.h"
#include "bpf/lock_pairing.h"
#include "collect/bpf/collector.h"
#include "collect/perf/decoder.h"
#include "symbols/callers.h"
#include "table/cause.h"
#include "views/lock/locks.h"

/* perf's names, but for the last three. */
static const struct kind_name types[] = {
	{ .name = "semaphore", .kind = 0 },
	{ .name = "spinlock", .kind = LOCK_SPIN },
	{ .name = "rwlock:R", .kind = LOCK_SPIN | LOCK_READ },
	{ .name = "rwlock:W", .kind = LOCK_SPIN | LOCK_WRITE },
	{ .name = "rwsem:R", .kind = LOCK_READ },
	{ .name = "rwsem:W", .kind = LOCK_WRITE },
	{ .name = "rt-mutex", .kind = LOCK_RT },
	{ .name = "rwlock-rt:R", .kind = LOCK_RT | LOCK_READ },
	{ .name = "rwlock-rt:W", .kind = LOCK_RT | LOCK_WRITE },
	{ .name = "pcpu-sem:R", .kind = LOCK_PERCPU | LOCK_READ },
	{ .name = "pcpu-sem:W", .kind = LOCK_PERCPU | LOCK_WRITE },
	{ .name = "mutex", .kind = LOCK_MUTEX },
	{ .name = "mutex:spin", .kind = LOCK_MUTEX },
	{ .name = "futex", .kind = LOCK_FUTEX },
	{ .name = "parked", .kind = LOCK_PARKED },
	{ .name = "futex-wait", .kind = LOCK_FUTEX_WAIT },
	{ 0 },
};

/* Nothing says which queued lock a thread waits for, so each caller stands for one. */
static void identify_by_caller(struct key *wait)
{
	const struct frame *caller = stack_lock_caller(stack_resolved(wait->stack));
	scoped_buffer struct buffer name = { 0 };

	buffer_puts(&name, wait->process);
	if (caller)
		frame_name(&name, caller);
	wait->address = hash_bytes(name.bytes, name.size, 0) >> 1 | 1;
	wait->place = 0;
	wait->variable = NULL;
	wait->name = NULL;
}

void lock_interpret(struct key *wait)
{
	if (!is_futex_kind(wait->kind))
		return;
	if ((wait->culprit.doubts & DOUBT_FROM_WORD) &&
	    !stack_waits_in_libc(stack_resolved(wait->stack)))
		wait->culprit = (struct culprit){ 0 };
	if (wait->address && cause_of_futex(wait).is_queued)
		identify_by_caller(wait);
	wait->kind = lock_kind(wait);
}

bool lock_is_contended(const struct key *wait)
{
	return !is_futex_kind(wait->kind) || wait->kind == LOCK_FUTEX;
}

const char *lock_type_name(uint32_t kind)
{
	return kind_name(types, kind);
}

uint64_t lock_address(const struct key *wait)
{
	return is_futex_kind(wait->kind) ? wait->place : wait->address;
}

bool lock_describe_home(const struct key *wait, struct buffer *out)
{
	static const char *const homes[LOCK_NAMES] = { [NAME_MMAP_LOCK] = "pid",
						       [NAME_I_RWSEM] = "inode",
						       [NAME_RQ_LOCK] = "cpu",
						       [NAME_SIGLOCK] = "pid" };

	for (size_t i = NAME_NONE + 1; wait->name && wait->address >> 63 && i < LOCK_NAMES; i++) {
		if (!strcmp(wait->name, inner_lock_names[i]) &&
		    (wait->place || i == NAME_RQ_LOCK)) {
			buffer_printf(out, "%s %" PRIu64, homes[i], wait->place);
			return true;
		}
	}
	return false;
}

/* What is no contention is shown only if its type is asked for. */
static bool adapt(struct key *wait, const struct selection *selection)
{
	lock_interpret(wait);
	return lock_is_contended(wait) || selection->kinds;
}

static struct value get_name(const struct row *row, struct buffer *scratch)
{
	return text_value(row->heaviest.overflow ? "[other]"
						 : key_object_name(&row->heaviest, scratch));
}

static struct value get_home(const struct row *row, struct buffer *scratch)
{
	return lock_describe_home(&row->heaviest, scratch) ? text_value(buffer_text(scratch))
							   : UNKNOWN_VALUE;
}

static struct value get_caller(const struct row *row, struct buffer *scratch)
{
	const struct frame *caller = stack_lock_caller(row->heaviest.stack);

	if (!caller)
		return text_value(missing_stack_label(row));
	frame_describe(scratch, caller);
	return text_value(buffer_text(scratch));
}

COLUMN_GETTER(get_type, text_value(kind_name(types, row->heaviest.kind)))
COLUMN_GETTER(get_address, row->heaviest.overflow || !lock_address(&row->heaviest)
				   ? UNKNOWN_VALUE
				   : number_value(lock_address(&row->heaviest)))

COLUMN_GETTER(get_min, (struct value){ .known = true,
				       .number = row->stats.seen.min_ns,
				       .mark = row->estimated ? '~' : 0 })

static const struct column type = {
	.name = "type",
	.title = "TYPE",
	.help = "The kind of lock; :R for readers and :W for writers",
	.unit = UNIT_TEXT,
	.get = get_type,
	.is_key = true,
};

static const struct column caller = {
	.name = "caller",
	.title = "CALLER",
	.help = "The function that asked for the lock, in the row's heaviest stack",
	.unit = UNIT_TEXT,
	.get = get_caller,
	.is_key = true,
};

static const struct column address = {
	.name = "address",
	.title = "ADDRESS",
	.help = "The lock's address; of a futex, in the process of its heaviest stack",
	.unit = UNIT_ADDRESS,
	.get = get_address,
	.needs = BY_ADDRESS,
	.is_key = true,
};

static const struct column name = {
	.name = "name",
	.title = "NAME",
	.help = "The lock's variable, or mmap_lock, i_rwsem, rq_lock or siglock",
	.unit = UNIT_TEXT,
	.get = get_name,
	.needs = BY_ADDRESS,
	.is_key = true,
};

static const struct column home = {
	.name = "of",
	.title = "OF",
	.help = "The process, inode or CPU that a kernel lock belongs to",
	.unit = UNIT_TEXT,
	.get = get_home,
	.needs = BY_ADDRESS,
	.is_key = true,
};

static const struct column owner = {
	.name = "owner",
	.title = "OWNER",
	.help = "The thread that was waited for longest",
	.unit = UNIT_TEXT,
	.get = get_culprit,
	.is_culprit = true,
	.is_key = true,
};

static const struct column held_in = {
	.name = "held_in",
	.title = "HELD IN",
	.help = "Where the owner was blocked while it held the lock, or else released it",
	.unit = UNIT_TEXT,
	.get = get_culprit_place,
	.is_key = true,
};

static const struct column min = {
	.name = "min",
	.title = "MIN",
	.help = "The shortest",
	.unit = UNIT_DURATION,
	.get = get_min,
};

static const struct column *const columns[] = {
	&type,
	&caller,
	&address,
	&name,
	&column_pid,
	&column_tid,
	&column_comm,
	&column_cgroup,
	&column_count,
	&column_total,
	&column_avg,
	&min,
	&column_max,
	&column_p50,
	&column_p99,
	&column_open,
	&column_estimated,
	&column_sampled,
	&home,
	&owner,
	&held_in,
	NULL,
};

static const struct placement figures[] = {
	{ .column = &column_total },
	{ .column = &column_count },
	{ .column = &column_avg, .drop_order = 3 },
	{ .column = &column_p99, .drop_order = 4 },
	{ .column = &column_max, .drop_order = 2 },
	{ .column = &column_open, .drop_order = 6 },
	{ 0 },
};

static const struct placement by_caller[] = {
	{ .column = &type, .drop_order = 1 },
	{ .column = &owner, .drop_order = 5 },
	{ .column = &caller },
	{ 0 },
};

static const struct placement by_lock[] = {
	{ .column = &address },
	{ .column = &name, .drop_order = 1 },
	{ .column = &home, .drop_order = 7 },
	{ .column = &type, .drop_order = 3 },
	{ .column = &owner, .drop_order = 2 },
	{ .column = &caller, .drop_order = 5 },
	{ 0 },
};

static const struct placement by_thread[] = {
	{ .column = &column_pid, .drop_order = 7 },
	{ .column = &column_tid },
	{ .column = &column_comm },
	{ .column = &caller, .drop_order = 5 },
	{ 0 },
};

static const struct placement by_owner[] = {
	{ .column = &owner },
	{ .column = &type, .drop_order = 5 },
	{ .column = &held_in, .drop_order = 1 },
	{ 0 },
};

static const struct placement by_type[] = {
	{ .column = &type },
	{ .column = &caller, .drop_order = 5 },
	{ 0 },
};

static const struct placement by_cgroup[] = {
	{ .column = &column_cgroup },
	{ 0 },
};

static const struct grouping groupings[] = {
	{ .name = "caller", .fields = BY_CALLER | BY_KIND, .names = by_caller },
	{ .name = "lock", .fields = BY_ADDRESS, .names = by_lock },
	{ .name = "thread", .fields = BY_PID | BY_TID, .names = by_thread },
	{ .name = "owner", .fields = BY_CULPRIT, .names = by_owner },
	{ .name = "type", .fields = BY_KIND, .names = by_type },
	{ .name = "cgroup", .fields = BY_CGROUP, .names = by_cgroup },
	{ 0 },
};

static const struct alias aliases[] = {
	{ .name = "contended", .column = "count" }, { .name = "wait_total", .column = "total" },
	{ .name = "wait_max", .column = "max" },    { .name = "wait_min", .column = "min" },
	{ .name = "avg_wait", .column = "avg" },    { 0 },
};

static uint64_t load(const struct key *key, const struct stats *stats)
{
	return is_futex_kind(key->kind) && lock_kind(key) != LOCK_FUTEX ? 0 : stats->total_ns;
}

const struct view lock_view = {
	.name = "lock",
	.description = "time spent waiting for locks, and who held them",
	.events = "waits",
	.collector = &lock_collector,
	.decoders = (const struct decoder_type *const[]){ &lock_tick_decoder, &lock_decoder, NULL },
	.record_command = "pxtop lock record",
	.default_threshold_ns = NS_PER_MS,
	.has_stacks = true,
	.adapt = adapt,
	.load = load,
	.load_help = "The mean number of threads that wait for a lock",
	.columns = columns,
	.figures = figures,
	.direct_names =
		(const struct column *const[]){ &column_comm, &caller, &type, &column_tid, NULL },
	.groupings = groupings,
	.aliases = aliases,
	.kinds = types,
};
