/*
 * Every healthy program waits. So the less there is that is out of the ordinary, the larger a share
 * of its victims' time a finding must be.
 */
#include "causes/merge.h"

#include <string.h>

#include "causes/symptoms.h"

#define LEAST_SHARE_WITH_CULPRIT 0.08
#define LEAST_SHARE_IF_SLOW 0.2
/* Of the time that is not idle. With less, the victims' time goes mostly elsewhere. */
#define LEAST_BUSY_SHARE 0.125
/* A pool, or a runtime such as Go's, spreads one long wait over threads that are otherwise idle. */
#define POOL_WINDOW_DIVISOR 4
#define POOL_BUSY_SHARE 0.5
#define NAMES_LISTED 3

typedef VECTOR(struct finding *) symptom_list;

static bool is_worth_telling(const struct graph *graph, const struct finding *finding)
{
	double least = finding->least_share;

	if (finding->kind == FINDING_DEADLOCK ||
	    (finding->kind == FINDING_LOCK && finding->evidence != EVIDENCE_NONE))
		return true;
	if (finding->evidence != EVIDENCE_NONE && finding->busy_share >= POOL_BUSY_SHARE &&
	    finding->total_ns >= window_length_ns(graph->asked->window) / POOL_WINDOW_DIVISOR)
		return true;
	if (finding->evidence == EVIDENCE_SLOW)
		least = MIN(least, LEAST_SHARE_IF_SLOW);
	if (finding->evidence == EVIDENCE_CULPRIT && finding->busy_share >= LEAST_BUSY_SHARE)
		least = MIN(least, LEAST_SHARE_WITH_CULPRIT);
	return finding->share >= least;
}

static bool is_own_fault(const struct finding *symptom)
{
	return symptom->kind == FINDING_SATURATION || symptom->culprit_pid == symptom->key.pid;
}

/* The one that tells the story best comes first: it has a culprit, an object and the most time. */
static int compare_symptoms(const void *left, const void *right)
{
	const struct finding *a = *(struct finding *const *)left,
			     *b = *(struct finding *const *)right;

	if (a->root != b->root)
		return COMPARE(a->root, b->root);
	if (a->awaits_itself != b->awaits_itself)
		return COMPARE(a->awaits_itself, b->awaits_itself);
	if (a->evidence != b->evidence)
		return COMPARE(b->evidence, a->evidence);
	if (strcmp(a->key.process, b->key.process) != 0 && is_own_fault(a) != is_own_fault(b))
		return COMPARE(is_own_fault(a), is_own_fault(b));
	if (!a->object != !b->object)
		return COMPARE(!a->object, !b->object);
	/* Of two that are about as large, the longer chain has the shorter in it. */
	return COMPARE(b->total_ns * (b->path.count + CHAIN_LIMIT),
		       a->total_ns * (a->path.count + CHAIN_LIMIT));
}

/* Gives the first symptom the victims of all. */
static void join_victims(struct finding *const *symptoms, size_t count)
{
	victim_list *joined = &symptoms[0]->victims;
	struct map by_tid = { 0 };

	for (size_t i = 0; i < count; i++) {
		vector_for_each(victim, &symptoms[i]->victims) {
			struct victim *sum = map_obtain(&by_tid, &victim->thread.tid,
							sizeof(uint32_t), sizeof(*sum), NULL);

			sum->thread = victim->thread;
			sum->total_ns += victim->total_ns;
		}
	}
	joined->count = 0;
	map_for_each(const struct victim, victim, &by_tid)
		vector_push(joined, *victim);
	map_clear(&by_tid);
}

static void say_others(struct finding *lead, size_t own_victims, struct finding *const *symptoms,
		       size_t count)
{
	scoped_buffer struct buffer list = { 0 };
	struct map names = { 0 };
	size_t listed = 0;

	for (size_t i = 0; i < count; i++)
		map_obtain(&names, symptoms[i]->key.process, COMM_SIZE, 1, NULL);
	if (names.count == 1 && lead->victims.count > own_victims)
		buffer_printf(&list, "%zu threads of ", lead->victims.count);
	map_for_each(const char, name, &names) {
		if (listed)
			buffer_puts(&list, listed + 1 == MIN(names.count, NAMES_LISTED + 1)
						   ? " and "
						   : ", ");
		if (listed++ == NAMES_LISTED && names.count > NAMES_LISTED + 1) {
			buffer_printf(&list, "%zu more", names.count - NAMES_LISTED);
			break;
		}
		buffer_puts(&list, map_key(name));
	}

	bool has_same_victims = names.count == 1 && lead->victims.count == own_victims;

	map_clear(&names);
	finding_set(&lead->text, "%s. In all, that held up %s for %s%s (%.0f%% of the time)%s",
		    lead->text, list.bytes, lead->is_estimated ? "~" : "",
		    format_duration(lead->total_ns).text, percent(lead->share),
		    has_same_victims ? ", counting other waits with the same cause" : "");
}

/* A server that sleeps within requests holds its clients up, and is no victim of that itself. */
static bool is_culprits_sleep(const struct finding *symptom, const struct finding *lead)
{
	return symptom->kind == FINDING_LOOP && is_own_fault(symptom) &&
	       strcmp(symptom->key.process, lead->key.process) != 0;
}

/* The first of the symptoms takes in the others. Returns whether it is worth telling. */
static bool merge_symptoms(const struct graph *graph, struct finding *const *symptoms, size_t count)
{
	struct finding *lead = symptoms[0];
	bool is_any_worth_it = is_worth_telling(graph, lead);
	size_t own_victims = lead->victims.count;
	symptom_list counted = { 0 };

	vector_push(&counted, lead);
	for (size_t i = 1; i < count; i++) {
		is_any_worth_it |= is_worth_telling(graph, symptoms[i]);
		if (is_culprits_sleep(symptoms[i], lead))
			continue;
		vector_push(&counted, symptoms[i]);
		lead->total_ns += symptoms[i]->total_ns;
		lead->is_estimated |= symptoms[i]->is_estimated;
	}
	if (counted.count > 1) {
		join_victims(counted.items, counted.count);
		symptoms_measure(graph, lead);
		is_any_worth_it |= is_worth_telling(graph, lead);
		say_others(lead, own_victims, counted.items, counted.count);
	}
	vector_free(&counted);
	return is_any_worth_it;
}

void merge_findings(const struct graph *graph, size_t first)
{
	struct findings *findings = graph->asked->findings;
	symptom_list symptoms = { 0 };
	VECTOR(struct finding) kept = { 0 };

	for (size_t i = first; i < findings->list.count; i++)
		vector_push(&symptoms, &findings->list.items[i]);
	vector_sort(&symptoms, compare_symptoms);
	for (size_t start = 0, end; start < symptoms.count; start = end) {
		struct finding *lead = symptoms.items[start];

		for (end = start + 1;
		     end < symptoms.count && lead->root && symptoms.items[end]->root == lead->root;
		     end++)
			continue;
		if (merge_symptoms(graph, &symptoms.items[start], end - start))
			vector_push(&kept, *lead);
		else
			finding_free(lead);
		for (size_t i = start + 1; i < end; i++)
			finding_free(symptoms.items[i]);
	}
	findings->list.count = first;
	vector_for_each(finding, &kept)
		vector_push(&findings->list, *finding);
	vector_free(&kept);
	vector_free(&symptoms);
}
