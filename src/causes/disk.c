/* Explains a wait for a disk by a limit on it, a flood of another's, or its own slowness. */
#include <inttypes.h>
#include <string.h>

#include "causes/explain.h"
#include "entries/offcpu.h"

#define LEAST_SHARE 0.4
#define REACHED_SHARE 0.7 /* of a limit */
#define FLOOD_SHARE 0.6	  /* of a disk's bytes */
#define BUSY_SHARE 0.5

static bool is_on(const struct fact *fact, const char *device)
{
	return !strcmp(or_empty(fact->device), device);
}

/* NULL if it did nothing, or was not measured. */
static const struct fact_sums *find_disk(const struct graph *graph, const char *device)
{
	for_each_fact(sums, graph, FACT_DISK)
	{
		if (is_on(fact_of(sums), device))
			return sums;
	}
	return NULL;
}

/* With no device, that on any. */
static const struct fact_sums *find_reached_limit(const struct explanation *explanation,
						  const struct edge *edge, const char *device)
{
	const struct fact_sums *tightest = NULL;
	double most = REACHED_SHARE;

	for_each_fact(sums, explanation->graph, FACT_IO_LIMIT)
	{
		const struct fact *limit = fact_of(sums);
		double used = ratio(sums->values[0], sums->covered_ns) * NS_PER_SECOND /
			      (double)MAX(limit->limit, 1);

		if (used >= most && limit->detail < IO_UNITS &&
		    (!*device || is_on(limit, device)) && is_about(explanation, edge, limit)) {
			tightest = sums;
			most = used;
		}
	}
	return tightest;
}

/* A file on an overlay or on Btrfs does not say which disk it is on. */
static const char *infer_device(const struct explanation *explanation, const struct edge *edge)
{
	const struct fact_sums *best = find_reached_limit(explanation, edge, "");
	uint64_t busiest_ns = 0;

	if (best)
		return or_empty(fact_of(best)->device);
	for_each_fact(sums, explanation->graph, FACT_DISK)
	{
		if (sums->values[DISK_BUSY_NS] > MAX(busiest_ns, sums->covered_ns / 10)) {
			best = sums;
			busiest_ns = sums->values[DISK_BUSY_NS];
		}
	}
	return best ? or_empty(fact_of(best)->device) : "";
}

static bool explain_limit(struct explanation *explanation, const struct edge *edge,
			  const char *device)
{
	static const char *const units[IO_UNITS] = { [IO_BYTES_READ] = "read",
						     [IO_BYTES_WRITTEN] = "written",
						     [IO_READS] = "reads",
						     [IO_WRITES] = "writes" };
	const struct fact_sums *sums = find_reached_limit(explanation, edge, device);

	if (!sums)
		return false;

	const struct fact *limit = fact_of(sums);
	scoped_free char *cgroup = must_asprintf("cgroup %s", or_empty(limit->name));
	double rate = ratio(sums->values[0], sums->covered_ns) * NS_PER_SECOND;

	buffer_printf(explanation->text, ", which %s limits to %s %s a second", cgroup,
		      limit->detail < IO_READS ? format_bytes(limit->limit).text
					       : short_text_printf("%" PRIu64, limit->limit).text,
		      units[limit->detail]);
	blame(explanation, explanation->finding->kind, device, cgroup);
	finding_set(&explanation->finding->cause, "an I/O limit on %s: %s", device, cgroup);
	note_evidence(explanation, EVIDENCE_CULPRIT);
	finding_add_hop(explanation->finding, cgroup, 0, "it asked for %.0f%% of its limit",
			100 * rate / (double)MAX(limit->limit, 1));
	finding_set(&explanation->finding->advice, "Raise the limit in %s", or_empty(limit->file));
	return true;
}

struct disk_user {
	struct party heaviest;
	uint64_t bytes, heaviest_bytes;
	const char *child; /* the name of those that it starts, if they do the work; or NULL */
	bool has_namesakes;
};

/* Processes that share a name count as one, since a loop may start a new one each time. */
static struct disk_user find_main_user(const struct graph *graph, const char *device,
				       uint64_t *all_bytes)
{
	struct disk_user main_user = { 0 };
	struct map by_name = { 0 };

	for_each_fact(sums, graph, FACT_DISK_USER)
	{
		if (!is_on(fact_of(sums), device))
			continue;

		struct disk_user *user = map_obtain(&by_name, fact_of(sums)->other.process,
						    COMM_SIZE, sizeof(*user), NULL);

		*all_bytes += sums->values[0];
		user->bytes += sums->values[0];
		user->has_namesakes |=
			user->heaviest.pid && user->heaviest.pid != fact_of(sums)->other.pid;
		if (fact_of(sums)->other.comm[0])
			user->child = fact_of(sums)->other.comm;
		if (sums->values[0] >= user->heaviest_bytes) {
			user->heaviest = fact_of(sums)->other;
			user->heaviest_bytes = sums->values[0];
		}
		if (user->bytes >= main_user.bytes)
			main_user = *user;
	}
	map_clear(&by_name);
	return main_user;
}

static bool is_a_victim(const struct explanation *explanation, const struct edge *edge,
			const struct party *who)
{
	return is_about(explanation, edge, &(struct fact){ .subject = *who });
}

/* Appends "backup (pid 812) issues". */
static void say_user(const struct disk_user *user, struct buffer *text)
{
	if (user->child)
		buffer_printf(text, "short-lived %s processes, started by ", user->child);
	say_process(&user->heaviest, text);
	if (user->has_namesakes)
		buffer_puts(text, " and its namesakes");
	if (user->child)
		buffer_puts(text, ",");
	buffer_puts(text, user->child || user->has_namesakes ? " issue" : " issues");
}

static bool explain_flood(struct explanation *explanation, const struct edge *edge,
			  const struct fact_sums *disk, bool is_limited)
{
	const char *device = or_empty(fact_of(disk)->device);
	uint64_t all_bytes = 0;
	struct disk_user user = find_main_user(explanation->graph, device, &all_bytes);
	double share = ratio(user.bytes, MAX(all_bytes, disk->values[DISK_BYTES_READ] +
								disk->values[DISK_BYTES_WRITTEN]));
	const char *name = user.child ? user.child : user.heaviest.process;
	bool is_namesake = !strcmp(name, edge->node->thread.process);

	if (share < FLOOD_SHARE || is_a_victim(explanation, edge, &user.heaviest) ||
	    (!is_limited && ratio(disk->values[DISK_BUSY_NS], disk->covered_ns) < BUSY_SHARE) ||
	    (is_namesake && (user.child || !slow_wait_ns(explanation, edge))))
		return false;
	buffer_puts(explanation->text, ", while ");
	say_user(&user, explanation->text);
	buffer_printf(explanation->text, " %.0f%% of %s's bytes", percent(share), device);
	blame_process(explanation, explanation->finding->kind, &user.heaviest);
	blame(explanation, explanation->finding->kind, device, NULL);
	finding_set(&explanation->finding->cause, "a disk that %s floods: %s",
		    user.child ? user.child : explanation->finding->culprit, device);
	note_evidence(explanation, EVIDENCE_CULPRIT);
	finding_add_hop(explanation->finding, user.heaviest.process, user.heaviest.pid,
			"it read and wrote %s, and has a file open on %s",
			format_bytes(user.bytes).text, device);
	finding_set(&explanation->finding->advice,
		    "Put %s in a cgroup with an I/O limit, or on another disk", name);
	return true;
}

static void explain_device(struct explanation *explanation, const struct edge *edge,
			   const char *device)
{
	const struct fact_sums *disk = find_disk(explanation->graph, device);
	double seconds = disk ? (double)MAX(disk->covered_ns, 1) / NS_PER_SECOND : 0;

	blame(explanation, explanation->finding->kind, device, device);
	if (disk)
		finding_add_hop(
			explanation->finding, device, 0,
			"%.0f%% busy, with %.0f requests, %s read and %s written a second",
			percent(ratio(disk->values[DISK_BUSY_NS], disk->covered_ns)),
			(double)disk->values[DISK_REQUESTS] / seconds,
			format_bytes((uint64_t)((double)disk->values[DISK_BYTES_READ] / seconds))
				.text,
			format_bytes((uint64_t)((double)disk->values[DISK_BYTES_WRITTEN] / seconds))
				.text);

	bool is_limited = explain_limit(explanation, edge, device);

	if (disk)
		explain_flood(explanation, edge, disk, is_limited);
}

static void say_operation(struct explanation *explanation, const struct edge *edge)
{
	static const char *const operations[OBJECT_USES] = { [USE_READ] = "reads of",
							     [USE_WRITE] = "writes to",
							     [USE_SYNC] = "syncs of",
							     [USE_FAULT] = "page faults on" };
	const struct wait_object *object = edge->heaviest.object;
	struct cause cause = offcpu_cause(&edge->heaviest);
	struct buffer *text = explanation->text;

	if (edge->kind == EDGE_RECLAIM)
		buffer_puts(text, "for memory to be reclaimed");
	else if (edge->kind == EDGE_WRITEBACK)
		buffer_printf(text, "for writeback of %s", object ? object->name : "its files");
	else if (cause.rule && cause.rule->description)
		buffer_printf(text, "for %s", cause.rule->description);
	else if (object && object->type == OBJECT_ANONYMOUS_MEMORY)
		buffer_puts(text, "for page faults on its own memory");
	else if (object)
		buffer_printf(text, "for %s %s",
			      operations[object->use] ? operations[object->use] : "I/O on",
			      object->name);
	else
		buffer_puts(text,
			    cause.reason == REASON_PAGE_FAULT ? "for page faults" : "for the disk");
	if (edge->kind != EDGE_RECLAIM && !(cause.rule && cause.rule->description))
		say_other_files(explanation, edge);
	say_place(explanation, edge);
}

static void advise(struct explanation *explanation, const struct edge *edge)
{
	const struct wait_object *object = edge->heaviest.object;
	const char *advice = "Do less I/O here, or move the file to a faster disk";

	if (edge->kind == EDGE_WRITEBACK)
		advice = "Write less or to a faster disk. For bursts, raise vm.dirty_bytes or the "
			 "cgroup's memory limit";
	else if (edge->kind == EDGE_RECLAIM)
		advice = "Free some memory, or raise the limit on it";
	else if (object && object->use == USE_SYNC)
		advice = "Sync less often, or move the file to a faster disk";
	finding_set(&explanation->finding->advice, "%s", advice);
}

void explain_disk(struct explanation *explanation, const struct edge *edge)
{
	const struct wait_object *object = edge->heaviest.object;
	bool knows_device = object && object->device[0];
	const char *device = knows_device ? object->device : infer_device(explanation, edge);
	uint64_t slow_ns = slow_wait_ns(explanation, edge);

	require_share(explanation, LEAST_SHARE);
	if (slow_ns)
		note_evidence(explanation, EVIDENCE_SLOW);
	say_operation(explanation, edge);
	advise(explanation, edge);
	if (edge->kind != EDGE_WRITEBACK && explain_memory(explanation, edge))
		return;
	if (edge->kind == EDGE_RECLAIM) {
		blame(explanation, FINDING_MEMORY, "memory", NULL);
		return;
	}
	blame(explanation, edge->kind == EDGE_WRITEBACK ? FINDING_WRITEBACK : FINDING_DISK, device,
	      NULL);
	if (edge->kind == EDGE_WRITEBACK)
		buffer_puts(explanation->text,
			    ", throttled for dirtying pages faster than they are written");
	else if (slow_ns && edge->count > 1)
		buffer_printf(explanation->text, ", %s%s at a time", edge->is_estimated ? "~" : "",
			      format_duration(slow_ns).text);
	if (!*device)
		return;
	buffer_printf(explanation->text, "%s%s %s", edge->kind == EDGE_WRITEBACK ? "" : ",",
		      knows_device ? (edge->kind == EDGE_WRITEBACK ? " to" : " on")
				   : " probably on",
		      device);
	explain_device(explanation, edge, device);
}
