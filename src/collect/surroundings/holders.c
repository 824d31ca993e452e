/* Picks the process at the other end of a wait. */
#include "collect/surroundings/holders.h"

#include <inttypes.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "collect/surroundings/object_names.h"

/* An origin is the difference of two counters, and they may move between the two reads. */
#define ORIGIN_SLACK (1U << 20)
#define LOOPBACK_NETWORK 127
#define CANDIDATE_LIMIT 256

typedef VECTOR(const struct end_holder *) candidate_list;

static bool is_near(uint32_t a, uint32_t b)
{
	return a - b + ORIGIN_SLACK < 2 * ORIGIN_SLACK;
}

bool is_one_connection(struct tcp_position one, struct tcp_position other)
{
	return is_near(one.sent, other.received) && is_near(one.received, other.sent);
}

static struct other_end end_of(const struct object_record *record)
{
	if (!record->end.kind && (record->flags & OBJECT_ON_FUSE))
		return (struct other_end){ .kind = END_FUSE_SERVER };
	return record->end;
}

/* A listener on the same port is the server only if the address is this machine's. */
bool holders_may_find_listener(const struct object_record *record)
{
	if (record->listener.kind != END_PORT)
		return record->listener.kind;
	return !record->is_accepted &&
	       (!memcmp(record->local.bytes, record->remote.bytes, sizeof(record->local.bytes)) ||
		(!record->is_ipv6 && record->remote.bytes[0] == LOOPBACK_NETWORK));
}

void holders_want(end_list *wanted, const struct object_record *record)
{
	if (end_of(record).kind)
		vector_push(wanted, end_of(record));
	if (holders_may_find_listener(record))
		vector_push(wanted, record->listener);
}

/* Before Linux 6.16, nothing says which mount a descriptor of /dev/fuse serves. */
static bool may_serve_mount(const struct end_holder *holder, uint32_t device, bool *is_sure)
{
	scoped_buffer struct buffer info = { 0 };

	read_file(&info, "/proc/%" PRIu32 "/fdinfo/%" PRIu32, holder->pid, holder->descriptor);

	const char *connection = status_field(&info, "fuse_connection");

	*is_sure = *connection;
	return !*connection || strtoull(connection, NULL, 10) == device;
}

static void find_candidates(const holder_list *holders, const struct object_record *record,
			    struct other_end end, candidate_list *candidates)
{
	bool is_connection = end.kind == END_TCP_CLIENT || end.kind == END_TCP_SERVER;
	bool is_sure = true;

	vector_for_each(holder, holders) {
		if (holder->end.kind != end.kind || holder->end.id != end.id || !holder->pid ||
		    (is_connection && !is_one_connection(record->origin, holder->origin)) ||
		    (end.kind == END_FUSE_SERVER &&
		     !may_serve_mount(holder, record->device, &is_sure)))
			continue;
		if (candidates->count < CANDIDATE_LIMIT)
			vector_push(candidates, holder);
	}
	if (!is_sure && candidates->count &&
	    candidates->items[0]->pid != candidates->items[candidates->count - 1]->pid)
		candidates->count = 0;
}

static bool is_parent_of_any(const struct end_holder *holder, const candidate_list *candidates)
{
	vector_for_each(other, candidates) {
		if ((*other)->parent == holder->pid)
			return true;
	}
	return false;
}

/*
 * Many may have inherited a file. A lock is its taker's, or failing that their parent's. So is
 * the listener of a server whose child has answered and gone. Anything else is used by the
 * children: a shell's command, or a server's workers.
 */
static uint32_t rank_of(const struct end_holder *holder, const candidate_list *candidates,
			const struct object_record *record, uint32_t waiter_pid)
{
	bool is_lock = holder->end.kind == END_LOCK_HOLDER;
	bool has_lost_end =
		!record->end.kind && (record->type == OBJECT_TCP || record->type == OBJECT_UNIX);

	if (is_lock && holder->initial_pid == record->lock_taker)
		return 3;
	if (holder->pid == waiter_pid)
		return 0;
	return is_parent_of_any(holder, candidates) == (is_lock || has_lost_end) ? 2 : 1;
}

struct party holders_choose(const holder_list *holders, const struct object_record *record,
			    uint32_t waiter_pid)
{
	candidate_list candidates = { 0 };
	const struct end_holder *best = NULL;
	uint32_t best_rank = 0;
	struct party peer = { 0 };

	find_candidates(holders, record, end_of(record), &candidates);
	if (!candidates.count && holders_may_find_listener(record))
		find_candidates(holders, record, record->listener, &candidates);
	vector_for_each(holder, &candidates) {
		uint32_t rank = rank_of(*holder, &candidates, record, waiter_pid);

		if (!best || rank > best_rank ||
		    (rank == best_rank && (*holder)->running_ns > best->running_ns)) {
			best = *holder;
			best_rank = rank;
		}
	}
	if (best) {
		peer.pid = best->pid;
		copy_name(peer.process, best->process, COMM_SIZE);
	}
	vector_free(&candidates);
	return peer;
}
