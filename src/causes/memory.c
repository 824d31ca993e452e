/* Explains reads, page faults and reclaim by a memory limit, or by the machine's lack of memory. */
#include <inttypes.h>

#include "causes/explain.h"

/* Fewer refaults than this each second are no thrashing. */
#define LEAST_BYTES_PER_SECOND (256 << 10)

static uint64_t refaulted_bytes(const struct fact_sums *sums, const struct edge *edge)
{
	const struct wait_object *object = edge->heaviest.object;
	uint64_t of_files = sums->values[MEMORY_REFAULTED_BYTES];
	uint64_t swapped = sums->values[MEMORY_SWAPPED_IN_BYTES];

	if (!object || edge->kind == EDGE_RECLAIM)
		return of_files + swapped;
	if (object->type == OBJECT_ANONYMOUS_MEMORY)
		return swapped;
	if (object->use == USE_FAULT)
		return of_files + swapped;
	return object->use == USE_READ || object->use == USE_OTHER ? of_files : 0;
}

/* A file that is read once fills the limit too, but that costs nothing: no page is read again. */
static bool explains(const struct fact_sums *sums, const struct edge *edge)
{
	double per_second = ratio(refaulted_bytes(sums, edge), sums->covered_ns) * NS_PER_SECOND;

	return sums->values[MEMORY_SHORTAGES] &&
	       (edge->kind == EDGE_RECLAIM || per_second >= LEAST_BYTES_PER_SECOND);
}

/* The machine's counters are everybody's, so they count only if rereads are much of the traffic. */
static bool is_mostly_rereading(const struct graph *graph, const struct fact_sums *memory,
				const struct edge *edge)
{
	double reread = ratio(refaulted_bytes(memory, edge), memory->covered_ns);

	for_each_fact(disk, graph, FACT_DISK)
	{
		if (reread < ratio(disk->values[DISK_BYTES_READ] + disk->values[DISK_BYTES_WRITTEN],
				   disk->covered_ns) /
				     4)
			return false;
	}
	return true;
}

/* Of the limits that were reached, the lowest. The machine's is the highest. */
static const struct fact_sums *find_limit(const struct explanation *explanation,
					  const struct edge *edge)
{
	const struct fact_sums *lowest = NULL;

	for_each_fact(sums, explanation->graph, FACT_MEMORY_LIMIT)
	{
		if (!*or_empty(fact_of(sums)->name) && edge->kind != EDGE_RECLAIM &&
		    !is_mostly_rereading(explanation->graph, sums, edge))
			continue;
		if (explains(sums, edge) &&
		    (!lowest || fact_of(sums)->limit < fact_of(lowest)->limit) &&
		    is_about(explanation, edge, fact_of(sums)))
			lowest = sums;
	}
	return lowest;
}

bool explain_memory(struct explanation *explanation, const struct edge *edge)
{
	const struct fact_sums *sums = find_limit(explanation, edge);
	const struct wait_object *object = edge->heaviest.object;
	struct finding *finding = explanation->finding;

	if (!sums)
		return false;

	const struct fact *limit = fact_of(sums);
	bool is_cgroup = *or_empty(limit->name);
	scoped_free char *name = is_cgroup ? must_asprintf("cgroup %s", limit->name)
					   : must_strdup("the machine's memory");
	scoped_free char *evictor =
		is_cgroup ? must_asprintf("the memory limit of %s (%s)", name,
					  format_bytes(limit->limit).text)
			  : must_asprintf("the machine's lack of memory (%s in all)",
					  format_bytes(limit->limit).text);

	if (edge->kind == EDGE_RECLAIM)
		buffer_printf(explanation->text, ", because of %s", evictor);
	else if (object && object->type == OBJECT_ANONYMOUS_MEMORY)
		buffer_printf(explanation->text, ", which %s pushes out to swap", evictor);
	else
		buffer_printf(explanation->text, ", rereading pages that %s evicts", evictor);
	blame(explanation, FINDING_MEMORY, or_empty(limit->file), name);
	/* Whatever reads much must reclaim to make room, and is the worse only if it reads it
	 * again. */
	if (refaulted_bytes(sums, edge) || edge->heaviest.kind <= STATE_UNINTERRUPTIBLE)
		note_evidence(explanation, EVIDENCE_CULPRIT);
	finding_add_hop(finding, name, 0,
			"it ran short %" PRIu64
			" times in %s; %s of files was read again, and %s came back from swap",
			sums->values[MEMORY_SHORTAGES], format_duration(sums->covered_ns).text,
			format_bytes(sums->values[MEMORY_REFAULTED_BYTES]).text,
			format_bytes(sums->values[MEMORY_SWAPPED_IN_BYTES]).text);
	if (is_cgroup)
		finding_set(&finding->advice, "Raise the limit in %s", or_empty(limit->file));
	else
		finding_set(&finding->advice,
			    "Add memory, or end the largest process in top -o RES");
	return true;
}
