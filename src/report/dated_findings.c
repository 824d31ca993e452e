/* Chooses, words and ranks the dated findings of a window. */
#include "report/dated_findings.h"

#include <string.h>

#define DATED_LIMIT 20

static void say_usual(const struct finding *stall, struct buffer *out)
{
	bool is_one = stall->victims.count <= 1;
	struct short_text usual = format_duration(stall->usual_ns);

	if (stall->kind == FINDING_PAUSE)
		return;
	if (!stall->usual_ns)
		buffer_printf(out, "; %s not usually wait there", is_one ? "it does" : "they do");
	else if (stall->view->is_profile)
		buffer_printf(out, "; a turn usually takes %s", usual.text);
	else
		buffer_printf(out, "; %s %s", is_one ? "it usually waits" : "they usually wait",
			      usual.text);
}

void dated_finding_describe(const struct finding *finding, enum date_style style,
			    struct buffer *out)
{
	const occurrence_list *all = &finding->occurrences;
	const struct occurrence *told = finding_told_occurrence(finding),
				*last = finding_last_occurrence(finding);
	uint64_t wall_ns = told->wall_ns;
	struct short_text time = style == WITH_DATE ? format_wall_time(wall_ns, "%F %T")
						    : format_time_of_day(wall_ns);

	if (finding->is_stall) {
		buffer_printf(out, "At %s, %s", time.text, finding->text);
		say_usual(finding, out);
	} else {
		buffer_printf(out, "From %s: %s", time.text, finding->text);
	}
	if (all->count > 1)
		buffer_printf(out, ". That has happened %zu times since %s", all->count,
			      format_time_of_day(all->items[0].wall_ns).text);
	if (told != last)
		buffer_printf(out, ", last for %s at %s", format_duration(last->length_ns).text,
			      format_time_of_day(last->wall_ns).text);
}

/* One that was found after its window had been printed counts in the next. */
static struct finding_log choose(const struct view_query *asked)
{
	struct finding_log chosen = { 0 };

	vector_for_each(finding, &asked->dataset->findings.list) {
		if (asked->display->keeps_stalls ||
		    finding_last_occurrence(finding)->time_ns < asked->window.end_ns)
			finding_log_add(&chosen, finding_clone(finding));
	}
	finding_log_join_repeats(&chosen);
	return chosen;
}

uint64_t dated_finding_total_ns(const struct finding *stall, struct window window)
{
	uint64_t total_ns = 0;

	vector_for_each(each, &stall->occurrences) {
		if (window_overlap_ns(occurrence_window(each), window))
			total_ns += each->total_ns;
	}
	return total_ns;
}

/* The index of the window's own finding of the same cause, or else the count. */
static size_t find_twin(const struct findings *findings, const struct finding *dated)
{
	size_t index = 0;

	for (; index < findings->list.count; index++) {
		const struct finding *own = &findings->list.items[index];

		if (!own->occurrences.count &&
		    finding_cause_identity(own) == finding_cause_identity(dated))
			break;
	}
	return index;
}

static void remove_at(struct findings *findings, size_t index)
{
	struct finding *finding = &findings->list.items[index];

	finding_free(finding);
	memmove(finding, finding + 1, (--findings->list.count - index) * sizeof(*finding));
}

static void insert_at(struct findings *findings, size_t index, struct finding finding)
{
	vector_push(&findings->list, finding);

	struct finding *place = &findings->list.items[index];

	memmove(place + 1, place, (findings->list.count - 1 - index) * sizeof(*place));
	*place = finding;
}

/* Steady work, and quick waits for a peer or a disk, may be just what a program is for. */
static bool gives_way(const struct finding *other, uint64_t stalled_ns)
{
	bool is_routine = other->kind == FINDING_BUSY ||
			  ((other->kind == FINDING_PEER || other->kind == FINDING_DISK) &&
			   other->evidence == EVIDENCE_NONE);

	/* Stalls are added the heaviest first. */
	return !other->occurrences.count && other->kind != FINDING_DEADLOCK &&
	       (is_routine || finding_weight(other) < (double)stalled_ns);
}

/* A window's own finding that is mostly this stall says the same, but not when. */
static void add_stall(const struct view_query *asked, struct finding stall, uint64_t stalled_ns)
{
	struct findings *findings = asked->findings;
	size_t twin = find_twin(findings, &stall), index = 0;

	if (twin < findings->list.count && findings->list.items[twin].total_ns <= 2 * stalled_ns)
		remove_at(findings, twin);
	while (index < findings->list.count && !gives_way(&findings->list.items[index], stalled_ns))
		index++;
	stall.share = MIN((double)stalled_ns / (double)MAX(stall.victims.count, 1) /
				  (double)window_length_ns(asked->window),
			  1);
	insert_at(findings, index, stall);
}

static struct finding worded_copy(const struct finding *dated)
{
	struct finding copy = finding_clone(dated);
	scoped_buffer struct buffer text = { 0 };

	dated_finding_describe(dated, WITH_DATE_UNLESS_TODAY, &text);
	finding_copy(&copy.text, buffer_text(&text));
	return copy;
}

struct weighed_stall {
	const struct finding *finding;
	uint64_t stalled_ns;
};

static int compare_weights(const void *left, const void *right)
{
	const struct weighed_stall *a = left, *b = right;

	return COMPARE(b->stalled_ns, a->stalled_ns);
}

/* Returns how many. */
static size_t add_heaviest_stalls(const struct view_query *asked, const struct finding_log *chosen)
{
	VECTOR(struct weighed_stall) stalls = { 0 };

	vector_for_each(dated, &chosen->list) {
		uint64_t stalled_ns = dated_finding_total_ns(dated, asked->window);

		if (stalled_ns)
			vector_push(&stalls, (struct weighed_stall){ dated, stalled_ns });
	}
	vector_sort(&stalls, compare_weights);

	size_t count = MIN(stalls.count, DATED_LIMIT);

	for (size_t i = 0; i < count; i++)
		add_stall(asked, worded_copy(stalls.items[i].finding), stalls.items[i].stalled_ns);
	vector_free(&stalls);
	return count;
}

/* Those that stalled the window are ranked among its own. The rest follow, the latest first. */
void dated_findings_add(const struct view_query *asked)
{
	struct findings *findings = asked->findings;

	/* They have no stacks for a filter to match. */
	if (asked->display->stack_filter.terms.count)
		return;

	struct finding_log chosen = choose(asked);
	size_t added = add_heaviest_stalls(asked, &chosen);

	for (size_t i = chosen.list.count; i-- && added < DATED_LIMIT;) {
		const struct finding *dated = &chosen.list.items[i];

		if (dated_finding_total_ns(dated, asked->window) ||
		    (!dated->is_stall && find_twin(findings, dated) < findings->list.count))
			continue;
		insert_at(findings, findings->list.count, worded_copy(dated));
		added++;
	}
	finding_log_clear(&chosen);
}
