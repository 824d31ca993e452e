/* Explains a wait on a pipe or socket by who is at its other end. */
#include <inttypes.h>
#include <string.h>

#include "causes/explain.h"
#include "entries/offcpu.h"

/* Below these, a wait for a peer that is well is just the program's way of working. */
#define LEAST_SHARE_FOR_REPLIES 0.6
#define LEAST_SHARE_FOR_ROOM 0.4
#define NEVER 2.0
/* An event loop loses nothing by waiting, and most often has some reply outstanding. */
#define SLOW_IN_LOOP_NS (50 * NS_PER_MS)

/* Their clients ask for the next job or change, and wait until there is one. */
static const char *const brokers[] = {
	"redis-server", "valkey-server", "keydb-server", "beam.smp",	"etcd",	       "consul",
	"beanstalkd",	"nats-server",	 "mosquitto",	 "dbus-daemon", "dbus-broker", "Xorg",
	"Xwayland",	"containerd",	 "dockerd",	 "systemd"
};

static bool is_of_edge(const struct fact *fact, const struct edge *edge)
{
	return fact->subject.pid == edge->node->thread.pid &&
	       wait_object_identity(fact->object) == wait_object_identity(edge->heaviest.object);
}

static uint64_t time_with(const struct graph *graph, const struct edge *edge, uint32_t pid)
{
	uint64_t total_ns = 0;

	for_each_fact(sums, graph, FACT_PEER)
	{
		if (fact_of(sums)->other.pid == pid && is_of_edge(fact_of(sums), edge))
			total_ns += sums->covered_ns;
	}
	return total_ns;
}

struct awaited_process find_peer(const struct graph *graph, const struct edge *edge)
{
	struct awaited_process peer = { 0 };
	uint64_t all_ns = 0, process_ns = 0, thread_ns = 0;

	for_each_fact(sums, graph, FACT_PEER)
	{
		const struct fact *fact = fact_of(sums);

		if (!is_of_edge(fact, edge))
			continue;

		uint64_t with_ns = time_with(graph, edge, fact->other.pid);

		all_ns += sums->covered_ns;
		if (with_ns > process_ns) {
			peer.who = fact->other;
			process_ns = with_ns;
			thread_ns = 0;
		}
		if (fact->other.pid == peer.who.pid && fact->other.tid &&
		    sums->covered_ns > thread_ns) {
			peer.who = fact->other;
			thread_ns = sums->covered_ns;
		}
	}
	if (thread_ns < process_ns / 3)
		peer.who.tid = 0;

	const struct node *known = graph_process(graph, peer.who.pid);

	if (known)
		memcpy(peer.who.process, known->thread.process, COMM_SIZE);
	else if (!peer.who.process[0])
		memcpy(peer.who.process, peer.who.comm, COMM_SIZE);
	peer.share = ratio(edge->total_ns, graph_life_ns(graph, edge->node->thread.tid)) *
		     ratio(process_ns, all_ns);
	return peer;
}

/* "127.0.0.1:6379" for "tcp 127.0.0.1:6379". A server's peer is its client. */
static const char *address_of(const struct wait_object *object)
{
	return wait_object_is_socket(object) && strchr(object->name, ' ')
		       ? strchr(object->name, ' ') + 1
		       : object->name;
}

static void say_wish(const struct wait_object *object, bool is_one, struct buffer *text)
{
	if (object->use == USE_CONNECT)
		buffer_puts(text, "to connect to ");
	else if (object->use == USE_WRITE)
		buffer_puts(text, "to write to ");
	else if (object->use == USE_READ)
		buffer_puts(text, "for data from ");
	else
		buffer_puts(text, is_one ? "for a reply from " : "for replies from ");
}

static void explain_network(struct explanation *explanation, const struct edge *edge,
			    uint64_t wait_ns)
{
	const char *name = edge->heaviest.object->name;
	struct finding *finding = explanation->finding;
	uint64_t values[FACT_VALUES] = { 0 };

	for_each_fact(sums, explanation->graph, FACT_CONNECTION)
	{
		for (size_t i = 0; i < FACT_VALUES && is_of_edge(fact_of(sums), edge); i++)
			values[i] += sums->values[i];
	}
	finding_set(&finding->advice, "Run pxtop on the machine that serves %s",
		    address_of(edge->heaviest.object));
	if (!values[CONNECTION_SAMPLES]) {
		finding_add_hop(finding, name, 0,
				"no process that pxtop can see has its other end");
		return;
	}

	uint64_t round_trip_ns =
		values[CONNECTION_ROUND_TRIP_US] / values[CONNECTION_SAMPLES] * NS_PER_US;
	uint64_t retransmissions = values[CONNECTION_RETRANSMISSIONS] / values[CONNECTION_SAMPLES];
	bool is_stuck = values[CONNECTION_STUCK_SAMPLES] * 2 >= values[CONNECTION_SAMPLES];
	scoped_buffer struct buffer state = { 0 };

	if (round_trip_ns)
		buffer_printf(&state,
			      "a round trip takes %s, with %" PRIu64 " retransmission%s so far",
			      format_duration(round_trip_ns).text, retransmissions,
			      retransmissions == 1 ? "" : "s");
	else
		buffer_puts(&state, "it has not answered");
	if (is_stuck)
		buffer_puts(&state, ", and packets are being lost");
	buffer_printf(explanation->text, ": %s", state.bytes);
	finding_add_hop(finding, name, 0, "no process that pxtop can see has its other end; %s",
			state.bytes);
	if (is_stuck)
		note_evidence(explanation, EVIDENCE_CULPRIT);
	if (is_stuck || !round_trip_ns)
		finding_set(&finding->advice, "Check the route and the firewalls to %s",
			    address_of(edge->heaviest.object));
	else if (round_trip_ns > wait_ns / 2)
		finding_set(&finding->advice,
			    "The time is the network's: make fewer round trips, or move closer");
}

static bool is_broker(const struct party *who)
{
	for (size_t i = 0; i < ARRAY_SIZE(brokers); i++) {
		if (!strcmp(who->process, brokers[i]))
			return true;
	}
	return false;
}

static void judge_own_waits(struct explanation *explanation, const struct edge *edge,
			    uint64_t slow_ns)
{
	const struct wait_object *object = edge->heaviest.object;
	bool is_in_loop = object->flags & OBJECT_IN_EVENT_LOOP;
	struct finding *finding = explanation->finding;

	if (edge->kind == EDGE_INPUT || is_in_loop)
		finding->least_share = NEVER;
	else
		finding->least_share =
			object->use == USE_WRITE ? LEAST_SHARE_FOR_ROOM : LEAST_SHARE_FOR_REPLIES;
	if (edge->kind != EDGE_INPUT && slow_ns >= (is_in_loop ? SLOW_IN_LOOP_NS : SLOW_NS))
		note_evidence(explanation, EVIDENCE_SLOW);
}

/* Only a rule knows what it waits for, or it is a terminal. */
static void explain_unseen_peer(struct explanation *explanation, const struct edge *edge)
{
	const struct reason_rule *rule = offcpu_cause(&edge->heaviest).rule;
	const char *name = edge->heaviest.object ? edge->heaviest.object->name : "a terminal";

	if (rule && rule->description)
		name = rule->description;
	buffer_printf(explanation->text, "for %s", name);
	say_place(explanation, edge);
	blame(explanation, FINDING_PEER, name, name);
	if (explanation->group)
		explanation->finding->least_share = LEAST_SHARE_FOR_ROOM;
	finding_set(&explanation->finding->advice,
		    "Find out why %s is slow to take what it is sent", name);
}

void explain_peer(struct explanation *explanation, const struct edge *edge)
{
	const struct wait_object *object = edge->heaviest.object;
	struct finding *finding = explanation->finding;
	bool is_first = explanation->group;

	if (!object || (object->type != OBJECT_PIPE && !wait_object_is_socket(object)) ||
	    object->use == USE_REQUEST || object->use == USE_OTHER) {
		explain_unseen_peer(explanation, edge);
		return;
	}

	struct awaited_process peer = find_peer(explanation->graph, edge);
	uint64_t slow_ns = slow_wait_ns(explanation, edge);
	uint64_t wait_ns = slow_ns ? slow_ns : edge->total_ns / MAX(edge->count, 1);
	bool is_one = edge->count == 1;

	if (is_first)
		judge_own_waits(explanation, edge, slow_ns);
	if (edge->count > 1 && object->use == USE_REPLY) {
		buffer_truncate(explanation->text, explanation->text->size - strlen(" "));
		buffer_printf(explanation->text, ", %s at a time, ", format_duration(wait_ns).text);
	}
	say_wish(object, is_one, explanation->text);
	if (!peer.who.pid) {
		buffer_puts(explanation->text, address_of(object));
		blame(explanation, FINDING_PEER, object->name, object->name);
		explain_network(explanation, edge, wait_ns);
		return;
	}
	say_process(&peer.who, explanation->text);
	buffer_printf(explanation->text, " %s %s",
		      object->type == OBJECT_PIPE || object->use == USE_WRITE ? "on" : "at",
		      address_of(object));
	blame_process(explanation, FINDING_PEER, &peer.who);
	finding_add_hop(finding, object->name, 0, "%s (pid %" PRIu32 ") has its other end",
			peer.who.process, peer.who.pid);
	finding_set(&finding->advice, "See what it does: pxtop -p %" PRIu32, peer.who.pid);

	bool is_at_work = explain_process(explanation, &peer);

	if (is_first && !slow_ns && object->use == USE_REPLY && finding->evidence == EVIDENCE_NONE)
		finding_set(&finding->advice,
			    "Each reply is quick, so send fewer requests, or batch them");
	if (is_first && !is_at_work && object->use == USE_REPLY && is_broker(&peer.who)) {
		finding->evidence = EVIDENCE_NONE;
		finding->least_share = NEVER;
	}
}
