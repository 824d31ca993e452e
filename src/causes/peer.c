/* Explains a wait on a pipe or socket by who is at its other end. */
#include <inttypes.h>
#include <string.h>

#include "causes/explain.h"
#include "entries/offcpu.h"

/* Below these, a wait for a peer that is well is just the program's way of working. */
#define LEAST_SHARE_FOR_REPLIES 0.6
#define LEAST_SHARE_FOR_ROOM 0.4
/* An event loop loses nothing by waiting, and most often has some reply outstanding. */
#define SLOW_IN_LOOP_NS (50 * NS_PER_MS)
#define LONG_POLL_NS NS_PER_SECOND

/* Their clients ask for the next job or change, and wait until there is one. */
static const char *const brokers[] = {
	"redis-server", "valkey-server", "keydb-server", "beam.smp",	"etcd",	       "consul",
	"beanstalkd",	"nats-server",	 "mosquitto",	 "dbus-daemon", "dbus-broker", "Xorg",
	"Xwayland",	"containerd",	 "dockerd",	 "systemd"
};

/* The same, by their ports: Redis, AMQP, etcd, Consul, Kafka, beanstalkd, NATS and MQTT. */
static const char *const broker_ports[] = { ":6379", ":5672",  ":2379", ":8500",
					    ":9092", ":11300", ":4222", ":1883" };

static bool is_of_edge(const struct fact *fact, const struct edge *edge)
{
	return fact->subject.pid == edge->node->thread.pid &&
	       wait_object_identity(fact->object) == wait_object_identity(edge->heaviest.object);
}

/* "127.0.0.1:6379" for "tcp 127.0.0.1:6379". A server's peer is its client. */
static const char *address_of(const struct wait_object *object)
{
	return wait_object_is_socket(object) && strchr(object->name, ' ')
		       ? strchr(object->name, ' ') + 1
		       : object->name;
}

/* Appends "for replies from ", with "via 127.0.0.1:6379" in the middle if a process will follow. */
static void say_wish(const struct wait_object *object, bool is_one, bool knows_process,
		     struct buffer *text)
{
	bool sends = object->use == USE_CONNECT || object->use == USE_WRITE;

	if (sends)
		buffer_puts(text, object->use == USE_CONNECT ? "to connect" : "to write");
	else if (object->use == USE_READ || object->use == USE_SUBSCRIPTION)
		buffer_puts(text, "for data");
	else
		buffer_puts(text, is_one ? "for a reply" : "for replies");
	if (knows_process)
		buffer_printf(text, " via %s", address_of(object));
	buffer_puts(text, sends ? " to " : " from ");
}

/* Returns whether the time is the network's, and not the server's. */
static bool explain_network(struct explanation *explanation, const struct edge *edge,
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
		return false;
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
	return is_stuck || round_trip_ns > wait_ns / 2;
}

static bool is_broker(const struct party *who)
{
	for (size_t i = 0; i < ARRAY_SIZE(brokers); i++) {
		if (!strcmp(who->process, brokers[i]))
			return true;
	}
	return false;
}

static bool has_broker_port(const struct wait_object *object)
{
	for (size_t i = 0; i < ARRAY_SIZE(broker_ports); i++) {
		if (ends_with(object->name, broker_ports[i]))
			return true;
	}
	return false;
}

/* A server that has nothing to say is not slow. */
static void dismiss_as_long_poll(struct finding *finding)
{
	if (finding->evidence != EVIDENCE_CULPRIT)
		dismiss(finding);
}

static void judge_own_waits(struct explanation *explanation, const struct edge *edge,
			    uint64_t slow_ns)
{
	const struct wait_object *object = edge->heaviest.object;
	bool is_in_loop = object->flags & OBJECT_IN_EVENT_LOOP;
	struct finding *finding = explanation->finding;

	if (edge->kind == EDGE_INPUT || (is_in_loop && object->use != USE_WRITE))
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
	require_share(explanation, LEAST_SHARE_FOR_ROOM);
	finding_set(&explanation->finding->advice,
		    "Find out why %s is slow to take what it is sent", name);
}

static void explain_refusals(struct explanation *explanation, const struct edge *edge)
{
	const struct wait_object *object = edge->heaviest.object;
	struct finding *finding = explanation->finding;

	buffer_printf(explanation->text, "to retry connecting to %s", address_of(object));
	say_place(explanation, edge);
	buffer_puts(explanation->text, ", because its attempts fail");
	blame(explanation, FINDING_PEER, object->name, object->name);
	finding_set(&finding->cause, "a server that it cannot connect to: %s", address_of(object));
	require_share(explanation, LEAST_SHARE_FOR_ROOM);
	finding_add_hop(finding, object->name, 0,
			"each sleep came just after a connect() had failed");
	finding_set(&finding->advice, "Start the server at %s, or correct that address",
		    address_of(object));
	/* After one failure, a loop or a pool's worker may just have nothing to do. */
	if (explanation->group && (object->flags & OBJECT_IN_EVENT_LOOP) &&
	    edge->count < LEAST_ATTEMPTS)
		dismiss(finding);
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
	if (object->use == USE_CONNECT_RETRY) {
		explain_refusals(explanation, edge);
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
		buffer_printf(explanation->text, ", %s%s at a time, ",
			      edge->is_estimated ? "~" : "", format_duration(wait_ns).text);
	}
	say_wish(object, is_one, peer.who.pid, explanation->text);
	if (!peer.who.pid) {
		buffer_puts(explanation->text, address_of(object));
		blame(explanation, FINDING_PEER, object->name, object->name);
		if (!explain_network(explanation, edge, wait_ns) && is_first &&
		    object->use == USE_REPLY &&
		    (has_broker_port(object) || (object->type == OBJECT_UNIX && is_one)))
			dismiss_as_long_poll(finding);
		return;
	}
	say_process(&peer.who, explanation->text);
	blame_process(explanation, FINDING_PEER, &peer.who);
	finding_add_hop(finding, object->name, 0, "%s (pid %" PRIu32 ") has its other end",
			peer.who.process, peer.who.pid);
	finding_set(&finding->advice, "See what it does: pxtop -p %" PRIu32, peer.who.pid);

	if (is_first && peer.who.pid == edge->node->thread.pid) {
		finding->awaits_itself = true;
		finding_set(&finding->cause, "other threads of its own");
		finding_set(&finding->advice,
			    "See where they run or wait: pxtop cpu,offcpu -p %" PRIu32
			    " --idle hide",
			    peer.who.pid);
	}

	bool is_at_work = explain_process(explanation, &peer);

	if (is_first && !slow_ns && object->use == USE_REPLY && finding->evidence == EVIDENCE_NONE)
		finding_set(&finding->advice,
			    "Each reply is quick, so send fewer requests, or batch them");
	if (is_first && slow_ns >= LONG_POLL_NS && !is_at_work && object->use == USE_REPLY)
		finding_set(&finding->advice,
			    "Long polls are slow by design. Otherwise run pxtop -p %" PRIu32,
			    peer.who.pid);
	/* A unix socket does not tell whether anything was asked. */
	if (is_first && !is_at_work && object->use == USE_REPLY &&
	    (is_broker(&peer.who) || (object->type == OBJECT_UNIX && is_one)))
		dismiss_as_long_poll(finding);
}
