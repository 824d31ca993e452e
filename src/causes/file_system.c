/* Explains a wait for a file system that is frozen, or that a server has to answer for. */
#include <inttypes.h>

#include "causes/edge_kinds.h"
#include "causes/explain.h"

#define LEAST_SHARE 0.3
#define DEAD_NS NS_PER_SECOND

static void explain_frozen(struct explanation *explanation, const struct wait_object *object,
			   const char *mount)
{
	bool knows_mount = object && object->mount[0];
	struct finding *finding = explanation->finding;

	buffer_printf(explanation->text, ", because %s is frozen", mount);
	finding_set(&finding->cause, "a frozen file system%s%s", knows_mount ? ": " : "",
		    knows_mount ? mount : "");
	note_evidence(explanation, EVIDENCE_CULPRIT);
	finding_add_hop(finding, mount, 0,
			"its superblock is frozen, as by fsfreeze or a snapshot");
	if (knows_mount && (object->flags & OBJECT_IS_FROZEN))
		finding_set(&finding->advice, "Thaw it: fsfreeze --unfreeze %s", mount);
	else
		finding_set(&finding->advice,
			    "Freeze it less often. The lock view's pcpu-sem row names who does");
}

static void explain_server(struct explanation *explanation, const struct edge *edge,
			   const char *mount)
{
	const struct wait_object *object = edge->heaviest.object;
	struct awaited_process server = find_peer(explanation->graph, edge);
	uint64_t slow_ns = slow_wait_ns(explanation, edge);
	bool is_dead =
		slow_ns >= MIN(DEAD_NS, window_length_ns(explanation->graph->asked->window) / 2);
	struct finding *finding = explanation->finding;
	scoped_free char *last_victim = NULL;

	buffer_printf(explanation->text, ", because %s %s", mount,
		      is_dead ? "does not answer" : "waits for its server");
	if (slow_ns)
		note_evidence(explanation, is_dead ? EVIDENCE_CULPRIT : EVIDENCE_SLOW);
	finding_add_hop(finding, mount, 0, "it is %s",
			object && (object->flags & OBJECT_ON_FUSE)
				? "served through FUSE"
				: "served by another machine or process");
	finding_set(&finding->advice, "Check the server of %s, which findmnt names", mount);
	if (!server.who.pid)
		return;
	buffer_puts(explanation->text, is_dead ? ": its server is " : ", ");
	say_process(&server.who, explanation->text);
	blame_process(explanation, FINDING_FILE_SYSTEM, &server.who);
	finding_set(&finding->advice, "See what it does: pxtop -p %" PRIu32, server.who.pid);
	/* The edge is for only one of the files. */
	if (explanation->group)
		server.share = MAX(server.share, finding->share);
	finding_copy(&last_victim, finding->last_victim);
	explain_process(explanation, &server);
	if (finding->kind == FINDING_STOPPED || finding->kind == FINDING_PEER)
		finding->kind = FINDING_FILE_SYSTEM;
	if (finding->culprit_pid != server.who.pid)
		return;
	keep_blame(explanation, FINDING_FILE_SYSTEM, last_victim);
	finding_set(&finding->cause, "the server of %s: %s", mount, finding->culprit);
}

void explain_file_system(struct explanation *explanation, const struct edge *edge)
{
	const struct wait_object *object = edge->heaviest.object;
	const char *mount = object && object->mount[0] ? object->mount : "its file system";

	require_share(explanation, LEAST_SHARE);
	buffer_printf(explanation->text, "for %s", object ? object->name : "a file");
	say_other_files(explanation, edge);
	say_place(explanation, edge);
	blame(explanation, FINDING_FILE_SYSTEM, mount, mount);
	if ((object && (object->flags & OBJECT_IS_FROZEN)) || waits_for_thaw(&edge->heaviest))
		explain_frozen(explanation, object, mount);
	else
		explain_server(explanation, edge, mount);
}
