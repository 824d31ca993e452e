/* Tells where a wait happened. */
#include "views/offcpu/place.h"

#include <string.h>

#include "causes/edge_kinds.h"
#include "entries/offcpu.h"
#include "symbols/callers.h"

struct task_names pool_of(const struct party *thread)
{
	struct task_names pool;

	memcpy(pool.comm, thread->comm, COMM_SIZE);
	memcpy(pool.process, thread->process, COMM_SIZE);
	name_keep_prefix(pool.comm);
	return pool;
}

struct place_key place_of_turns(const struct party *thread)
{
	return (struct place_key){ .pool = pool_of(thread),
				   .where = thread->tid,
				   .kind = PLACE_OF_TURNS };
}

struct place_key place_of_wait(const struct key *wait, enum edge_kind kind)
{
	const struct frame *function = stack_application_frame(stack_resolved(wait->stack));
	struct party thread = key_party(wait);
	struct place_key place = { .pool = pool_of(&thread),
				   .kind = kind,
				   .blocks_loop = wait_blocks_loop(kind, wait) };

	/* Its first waits for a lock may come before that is known to the lock view. */
	if (kind == EDGE_KNOWN_LOCK)
		place.kind = EDGE_LOCK;
	/* These can befall a thread anywhere. */
	if (kind == EDGE_CPU || kind == EDGE_STOPPED || kind == EDGE_SAFEPOINT)
		return place;
	if (kind == EDGE_PEER && wait->object && wait_object_is_socket(wait->object))
		place.where = wait_object_identity(wait->object);
	else if (function)
		place.where = frame_hash_function(function);
	return place;
}

bool place_holds_thread_up(const struct place_key *place)
{
	bool is_idle_or_unknown = place->kind >= EDGE_UNEXPLAINED || place->kind == EDGE_INPUT;

	return place->blocks_loop || !is_idle_or_unknown;
}

bool episode_of_wait(const struct graph *graph, const struct open_wait *wait, bool is_of_server,
		     struct episode *episode)
{
	struct window whole = { open_wait_first_start_ns(wait), wait->end_ns };
	uint64_t woken_ns = wait->key.kind == STATE_PREEMPTED ? wait->start_ns : wait->woken_ns;
	uint64_t runnable_ns = runnable_part(wait->start_ns, woken_ns, wait->end_ns);

	if (wait->began_before_tracing || !wait->key.tid)
		return false;
	*episode = (struct episode){ .thread = key_party(&wait->key), .window = whole };
	episode->place = place_of_wait(&wait->key, edge_kind_of_wait(graph, &wait->key));
	if (is_of_server && episode->place.kind == EDGE_SLEEP && !episode->place.blocks_loop)
		episode->place.kind = EDGE_PAUSE;
	if (wait->key.kind != STATE_PREEMPTED && place_holds_thread_up(&episode->place) &&
	    runnable_ns < window_length_ns(whole) / 2)
		return true;
	episode->place = place_of_wait(&wait->key, EDGE_CPU);
	episode->window.start_ns = wait->end_ns - runnable_ns;
	return runnable_ns >= LOGGED_WAIT_NS;
}
