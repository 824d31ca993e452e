/* Keeps track of the waits that have another end. */
#include "collect/surroundings/peers.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "collect/surroundings/holders.h"

#define UNANSWERED_LIMIT 1024
#define NOTABLE_DIVISOR 25 /* of the time between two reviews */
#define SEARCH_DUTY_DIVISOR 200
#define SEARCH_ATTEMPTS 2
/* For so long after a search, its answer also serves the thread's next waits on the object. */
#define ANSWER_LIFE_NS (2 * NS_PER_SECOND)

/* A thread's latest wait that has not shown its peer. */
struct unanswered {
	struct party waiter, peer;
	struct wait_object *object;
	struct object_record record;
	bool is_open;
	bool answerer_has_gone; /* so the search will find the listener that forked it */
	uint64_t weight_ns;	/* that is yet to be added to the facts */
	uint64_t searched_ns;
	uint32_t attempts;
};

struct awaited_peer {
	struct party peer;
	uint64_t total_ns;
	bool forks;
};

static bool has_other_end(const struct wait_object *object)
{
	if (wait_object_is_lock(object) || (object->flags & OBJECT_ON_FUSE))
		return true;
	if (object->use == USE_READ)
		return !(object->flags & OBJECT_IN_EVENT_LOOP) &&
		       (object->type == OBJECT_PIPE || wait_object_is_socket(object));
	return (object->type == OBJECT_PIPE || wait_object_is_socket(object)) &&
	       (object->use == USE_WRITE || object->use == USE_REPLY ||
		object->use == USE_CONNECT || object->use == USE_SUBSCRIPTION);
}

/* Facts are of processes, and of all connections to one server. */
static struct fact fact_about(enum fact_kind kind, const struct party *waiter,
			      struct wait_object *object)
{
	struct wait_object server = *object;
	struct fact fact = { .kind = kind, .subject.pid = waiter->pid };

	server.client = NULL;
	fact.object = wait_object_intern(object->table, &server);
	memcpy(fact.subject.process, waiter->process, COMM_SIZE);
	return fact;
}

static void add_peer(struct peers *peers, const struct scene *scene, const struct unanswered *wait)
{
	struct fact fact = fact_about(FACT_PEER, &wait->waiter, wait->object);

	fact.other = wait->peer;
	tick_add_fact(scene->tick, &fact, (struct fact_sums){ .covered_ns = wait->weight_ns });
	wait_object_release(fact.object);

	struct awaited_peer *awaited = map_obtain(&peers->awaited, &wait->peer.pid,
						  sizeof(uint32_t), sizeof(*awaited), NULL);

	awaited->peer = wait->peer;
	awaited->forks |= wait->answerer_has_gone;
	awaited->total_ns += wait->weight_ns;
}

static void add_connection(const struct scene *scene, const struct unanswered *wait)
{
	const struct object_record *record = &wait->record;

	if (record->type != OBJECT_TCP || record->use == USE_READ)
		return;

	struct fact fact = fact_about(FACT_CONNECTION, &wait->waiter, wait->object);

	tick_add_fact(
		scene->tick, &fact,
		(struct fact_sums){
			.covered_ns = wait->weight_ns,
			.values = { [CONNECTION_SAMPLES] = 1,
				    [CONNECTION_ROUND_TRIP_US] = record->round_trip_us,
				    [CONNECTION_RETRANSMISSIONS] = record->retransmissions,
				    [CONNECTION_STUCK_SAMPLES] = record->is_retransmitting } });
	wait_object_release(fact.object);
}

/* Its pid is 0 if the end of the wait does not show it. A waker comes with no process's name. */
static struct party who_answered(const struct peer_wait *wait)
{
	const struct object_record *record = wait->record;
	const struct sender *sender = &record->sender;
	const struct culprit *waker = wait->waker;
	struct party peer = { 0 };

	if (wait->is_open || !waker || !record->has_ended_wait)
		return peer;
	if (record->type == OBJECT_TCP && sender->pid &&
	    is_one_connection(record->origin, sender->position)) {
		peer = (struct party){ .pid = sender->pid, .tid = sender->tid };
		copy_name(peer.process, sender->process, COMM_SIZE);
	} else if (record->type != OBJECT_TCP && waker->context == CONTEXT_TASK) {
		peer = (struct party){ .pid = waker->pid, .tid = waker->tid };
		copy_name(peer.comm, waker->name, COMM_SIZE);
	}
	return peer;
}

/* A zombie has, too. */
static bool has_exited(const struct party *who)
{
	if (!who->pid)
		return false;

	scoped_fd int process = (int)syscall(SYS_pidfd_open, who->pid, 0);

	if (process < 0)
		return errno == ESRCH;
	return poll(&(struct pollfd){ .fd = process, .events = POLLIN }, 1, 0) > 0;
}

void peers_see_wait(struct peers *peers, const struct scene *scene, const struct peer_wait *wait)
{
	if (!has_other_end(wait->object))
		return;

	struct unanswered seen = { .waiter = wait->waiter,
				   .peer = who_answered(wait),
				   .object = wait->object,
				   .record = *wait->record,
				   .is_open = wait->is_open,
				   .weight_ns = wait->is_open ? 0 : wait->weight_ns };

	if (holders_may_find_listener(wait->record) && has_exited(&seen.peer)) {
		seen.peer = (struct party){ 0 };
		seen.answerer_has_gone = true;
		/* Another socket may have its address by now. */
		seen.record.end = (struct other_end){ 0 };
	}
	if (seen.peer.pid) {
		add_peer(peers, scene, &seen);
		return;
	}
	if (peers->unanswered.count >= UNANSWERED_LIMIT)
		return;

	struct unanswered *known = map_obtain(&peers->unanswered, &wait->waiter.tid,
					      sizeof(uint32_t), sizeof(*known), NULL);

	/* A lock that has just been released has no holder to search for. */
	if (known->object && wait_object_is_lock(seen.object) && !seen.record.end.kind)
		return;
	if (wait_object_end_identity(known->object) == wait_object_end_identity(seen.object)) {
		seen.weight_ns += known->weight_ns;
		seen.answerer_has_gone |= known->answerer_has_gone;
		if (!memcmp(&known->record.end, &seen.record.end, sizeof(seen.record.end)) &&
		    scene->now_ns - known->searched_ns < ANSWER_LIFE_NS) {
			seen.peer = known->peer;
			seen.searched_ns = known->searched_ns;
			seen.attempts = known->attempts;
		}
	}
	wait_object_hold(seen.object);
	wait_object_release(known->object);
	*known = seen;
}

static void forget(struct peers *peers, struct unanswered *wait)
{
	wait_object_release(wait->object);
	map_remove(&peers->unanswered, wait);
}

static void count_open_waits(struct peers *peers, const struct scene *scene,
			     const struct history *history)
{
	map_for_each(struct unanswered, wait, &peers->unanswered) {
		struct open_wait_key key = { .waiter = wait->waiter.tid,
					     .start_ns = wait->record.start_ns };
		const struct open_wait *open_wait =
			map_find(&history->open_waits, &key, sizeof(key));

		if (!wait->is_open)
			continue;
		wait->is_open = open_wait && !open_wait->end_ns;
		if (wait->is_open)
			wait->weight_ns +=
				growth(MAX(peers->reviewed_ns, key.start_ns), scene->now_ns);
	}
}

static bool needs_search(const struct unanswered *wait, uint64_t least_ns)
{
	return !wait->peer.pid && wait->attempts < SEARCH_ATTEMPTS && wait->weight_ns >= least_ns;
}

static void search(struct peers *peers, const struct scene *scene, uint64_t least_ns)
{
	end_list wanted = { 0 };
	holder_list holders = { 0 };
	size_t asked = 0;

	map_for_each(const struct unanswered, wait, &peers->unanswered) {
		if (needs_search(wait, least_ns) && wanted.count + 2 <= WANTED_END_LIMIT) {
			holders_want(&wanted, &wait->record);
			asked++;
		}
	}
	probes_find_ends(scene->probes, &wanted, &holders);
	map_for_each(struct unanswered, wait, &peers->unanswered) {
		if (!asked || !needs_search(wait, least_ns))
			continue;
		wait->peer = holders_choose(&holders, &wait->record, wait->waiter.pid);
		wait->searched_ns = scene->now_ns;
		wait->attempts++;
		asked--;
	}
	peers->next_search_ns = scene->now_ns + (now_ns() - scene->now_ns) * SEARCH_DUTY_DIVISOR;
	vector_free(&wanted);
	vector_free(&holders);
}

void peers_review(struct peers *peers, const struct scene *scene, const struct history *history,
		  peer_handler *awaited, void *context)
{
	uint64_t least_ns = scene_time_since(scene, peers->reviewed_ns) / NOTABLE_DIVISOR;

	count_open_waits(peers, scene, history);
	if (scene->now_ns >= peers->next_search_ns)
		search(peers, scene, MAX(least_ns / 4, 1));
	map_for_each(struct unanswered, wait, &peers->unanswered) {
		if (!wait->weight_ns && !wait->is_open) {
			forget(peers, wait);
			continue;
		}
		/* A lock or a pipe may pass to another process while the wait goes on. */
		if (wait->is_open && has_exited(&wait->peer)) {
			wait->peer = (struct party){ 0 };
			wait->attempts = 0;
		}
		if (wait->peer.pid)
			add_peer(peers, scene, wait);
		else
			add_connection(scene, wait);
		wait->weight_ns = 0;
	}
	map_for_each(const struct awaited_peer, peer, &peers->awaited) {
		if (peer->total_ns >= least_ns)
			awaited(context, &peer->peer, peer->forks);
	}
	map_clear(&peers->awaited);
	peers->reviewed_ns = scene->now_ns;
}

void peers_clear(struct peers *peers)
{
	map_for_each(struct unanswered, wait, &peers->unanswered)
		forget(peers, wait);
	map_clear(&peers->unanswered);
	map_clear(&peers->awaited);
}
