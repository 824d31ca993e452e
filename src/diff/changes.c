/* Compares the uses of time. */
#include "diff/changes.h"

#include <string.h>

#define CHANGE_LIMIT 50
/* Two changes of one program cancel out if the smaller is this much of the larger. */
#define CANCELLING_SHARE 0.8
/* Two times are alike if the smaller is this much of the larger. */
#define ALIKE_SHARE 0.9
#define LEAST_CHANGE_NS (5 * NS_PER_MS)

/*
 * Two runs differ by more than the intervals of one do: their threads land on other CPUs, beside
 * other work. So a change must also be a part of its own time, and of all time that is not idle.
 */
static const struct {
	double of_own, of_all;
} least_shares[] = {
	[RANK_IDLE] = { 0.1, 0.02 },	   [RANK_RUNNING] = { 0.12, 0.03 },
	[RANK_RUNNABLE] = { 0.4, 0.1 },	   [RANK_BLOCKED] = { 0.25, 0.03 },
	[RANK_CONTENDED] = { 0.25, 0.03 },
};

/* Its key is the process, a NUL, and what that was doing. */
struct use {
	const struct view *view;
	enum use_rank rank;
	struct series series;
	struct difference difference;
	const struct finding *findings[SIDES]; /* that explain it; or NULL */
	const struct use *offset;	       /* the change that it cancels out; or NULL */
	bool is_told;			       /* as another's offset */
};

typedef VECTOR(struct use *) use_list;

struct gathering {
	struct map uses;
	const struct renaming *renaming;
	const struct view *view;
	const struct findings *findings;
	enum side side;
	size_t interval;
};

static const char *process_of(const struct use *use)
{
	return map_key(use);
}

static const char *doing_of(const struct use *use)
{
	return process_of(use) + strlen(process_of(use)) + 1;
}

static bool explains(const struct finding *finding, const struct time_use *use)
{
	bool is_its_own = !use->process || !strcmp(finding->key.process, use->process);

	if (!(use->finding_kinds >> finding->kind & 1) &&
	    !(use->object && finding->object && !strcmp(use->object, finding->object)))
		return false;
	vector_for_each(victim, &finding->victims)
		is_its_own = is_its_own || !strcmp(victim->thread.process, use->process);
	return is_its_own;
}

static void add_use(void *context, const struct time_use *seen)
{
	struct gathering *gathering = context;
	scoped_buffer struct buffer key = { 0 };

	if (seen->process)
		name_append_thread(&key, *seen->process ? seen->process : "[other]", seen->process,
				   gathering->renaming);
	else
		buffer_puts(&key, "The machine");
	buffer_append(&key, "", 1);
	name_append_stable(&key, seen->doing, gathering->renaming);

	struct use *use = map_obtain(&gathering->uses, key.bytes, key.size + 1, sizeof(*use), NULL);
	const struct finding **finding = &use->findings[gathering->side];

	use->view = gathering->view;
	use->rank = MAX(use->rank, seen->rank);
	use->series.total_ns[gathering->side][gathering->interval] += seen->total_ns;
	vector_for_each(each, &gathering->findings->list) {
		if (!*finding && explains(each, seen))
			*finding = each;
	}
}

static void gather_view(struct gathering *gathering, const struct compared_side *side)
{
	const struct view *view = gathering->view;
	struct time_use_sink sink = { .add = add_use, .context = gathering };
	struct display with_idle = *side->display; /* it borrows the lists */

	with_idle.hides_idle = false;
	for (size_t i = 0; i < side->intervals.count; i++) {
		struct view_query asked = { .dataset = side->dataset,
					    .display = &with_idle,
					    .view = view,
					    .window = side->intervals.items[i],
					    .fields = view->uses.fields };
		struct table table;

		gathering->interval = i;
		query_table(&asked, &table);
		vector_for_each(row, &table.rows)
			view->uses.add(&asked, *row, &sink);
		table_free(&table);
	}
}

/* A view that only presents the histories of others has their uses. */
static bool is_compared(const struct comparison *comparison, const struct view *view)
{
	vector_for_each(compared, &comparison->views) {
		if (compared->view == view ||
		    (compared->view->source.history_of && view_is_input_of(view, compared->view)))
			return true;
	}
	return false;
}

static uint64_t size_of(const struct use *use)
{
	return difference_size_ns(&use->difference);
}

static int compare_sizes(const void *left, const void *right)
{
	const struct use *a = *(struct use *const *)left, *b = *(struct use *const *)right;

	if (size_of(a) != size_of(b))
		return COMPARE(size_of(b), size_of(a));
	return strcmp(doing_of(a), doing_of(b));
}

static bool is_busy(const struct use *use)
{
	return use->rank != RANK_IDLE && !use->view->source.is_machine_wide;
}

static void measure(struct comparison *comparison, const struct map *uses, struct basis basis)
{
	comparison->is_per_run = basis.is_per_run;
	comparison->busy_ns[BEFORE] = comparison->busy_ns[AFTER] = 0;
	map_for_each(struct use, use, uses) {
		use->difference =
			series_compare(&use->series, &basis, least_shares[use->rank].of_own);
		for (enum side side = 0; side < SIDES && is_busy(use); side++)
			comparison->busy_ns[side] += use->difference.ns[side];
	}
}

static bool are_alike(const uint64_t ns[SIDES])
{
	return MIN(ns[BEFORE], ns[AFTER]) >= scaled(MAX(ns[BEFORE], ns[AFTER]), ALIKE_SHARE);
}

/*
 * Whether two whole runs, measured as such, did the same work in different times. Rates would then
 * hide a job that is slower throughout, and blame a function for the share that another has lost.
 * The signs are the same arguments to a program that is seldom idle, or a function whose total is
 * the same.
 */
static bool do_same_work(const struct comparison *comparison, const struct map *uses,
			 const struct compared_side sides[SIDES])
{
	bool is_same = sides[BEFORE].whole_run == sides[AFTER].whole_run;

	for (enum side side = 0; side < SIDES; side++)
		is_same &= comparison->busy_ns[side] >= comparison->lengths_ns[side] / 2;
	map_for_each(const struct use, use, uses) {
		is_same |= is_busy(use) && use->rank == RANK_RUNNING &&
			   are_alike(use->difference.ns) &&
			   use->difference.ns[BEFORE] >=
				   MIN(comparison->busy_ns[BEFORE], comparison->busy_ns[AFTER]) / 8;
	}
	return is_same && !are_alike(comparison->lengths_ns);
}

static bool are_opposed(const struct use *a, const struct use *b)
{
	return !strcmp(process_of(a), process_of(b)) &&
	       difference_is_rise(&a->difference) != difference_is_rise(&b->difference);
}

/*
 * Time that leaves one function for another is one change, seen twice. If only the fall has passed
 * its noise, a slower function would be told as a faster neighbour.
 */
static void add_matching_rise(use_list *changed, const struct use *fall, const struct map *uses)
{
	map_for_each(struct use, use, uses) {
		if (use->rank != RANK_RUNNING || !are_opposed(use, fall) ||
		    difference_is_change(&use->difference) ||
		    size_of(use) <= fall->difference.noise_ns ||
		    size_of(use) < scaled(size_of(fall), CANCELLING_SHARE))
			continue;
		use->difference.noise_ns = fall->difference.noise_ns;
		vector_push(changed, use);
	}
}

static use_list choose_changed(struct comparison *comparison, const struct map *uses,
			       const struct compared_side sides[SIDES])
{
	use_list changed = { 0 };

	measure(comparison, uses, basis_of_sides(sides, true));
	if (!sides[BEFORE].whole_run || !sides[AFTER].whole_run ||
	    !do_same_work(comparison, uses, sides))
		measure(comparison, uses, basis_of_sides(sides, false));

	uint64_t busy_ns = MAX(comparison->busy_ns[BEFORE], comparison->busy_ns[AFTER]);

	map_for_each(struct use, use, uses) {
		uint64_t least_ns =
			MAX(scaled(busy_ns, least_shares[use->rank].of_all), LEAST_CHANGE_NS);

		use->difference.noise_ns = MAX(use->difference.noise_ns, least_ns);
		/* The machine's totals grow with the length of any run. */
		if (comparison->is_per_run && use->view->source.is_machine_wide)
			continue;
		if (difference_is_change(&use->difference))
			vector_push(&changed, use);
	}
	for (size_t i = 0; i < changed.count && !comparison->is_per_run; i++) {
		const struct use *use = changed.items[i];

		if (use->rank == RANK_RUNNING && !difference_is_rise(&use->difference))
			add_matching_rise(&changed, use, uses);
	}
	vector_sort(&changed, compare_sizes);
	return changed;
}

/* That of the side on which it takes more time. */
static const struct finding *finding_of(const struct use *use)
{
	return use->findings[difference_is_rise(&use->difference) ? AFTER : BEFORE];
}

/* A limit or a neighbour that is known to be at work outranks any kind of wait. */
static uint32_t claim_of(const struct use *use)
{
	const struct finding *finding = finding_of(use);
	bool has_culprit = finding && finding->evidence == EVIDENCE_CULPRIT &&
			   finding->kind != FINDING_SATURATION;
	uint32_t rank = has_culprit ? RANK_CONTENDED + 1 : use->rank;

	return 2 * rank + difference_is_rise(&use->difference);
}

/* Of two that cancel out, the cause is the change, and its sentence tells of the other. */
static void pair_off(const use_list *changed)
{
	for (size_t i = 0; i < changed->count; i++) {
		struct use *larger = changed->items[i];

		for (size_t j = i + 1; j < changed->count && !larger->is_told; j++) {
			struct use *smaller = changed->items[j];

			if (size_of(smaller) < scaled(size_of(larger), CANCELLING_SHARE))
				break;
			if (smaller->is_told || !are_opposed(larger, smaller))
				continue;

			struct use *cause = claim_of(larger) > claim_of(smaller) ? larger : smaller;
			struct use *effect = cause == larger ? smaller : larger;

			cause->offset = cause->offset ? cause->offset : effect;
			effect->is_told = true;
		}
	}
}

/*
 * Threads that no longer wait for a lock run more, and queue for CPUs. When one function is faster,
 * each other has a larger part of a second. Neither is a regression.
 */
static bool follows_from(const struct use *use, const struct use *other)
{
	if (!are_opposed(use, other))
		return false;
	if (claim_of(other) > claim_of(use))
		return size_of(other) >= scaled(size_of(use), CANCELLING_SHARE);
	return other->rank == use->rank && size_of(use) < scaled(size_of(other), CANCELLING_SHARE);
}

static bool is_regression(const struct use *use, const use_list *changed)
{
	vector_for_each(other, changed) {
		if (follows_from(use, *other))
			return false;
	}
	return difference_is_rise(&use->difference) && use->rank != RANK_IDLE;
}

static char *describe(const struct use *use, const char *unit)
{
	const struct difference *difference = &use->difference;
	const struct finding *finding = finding_of(use);
	bool is_rise = difference_is_rise(difference);
	struct buffer text = { 0 };

	buffer_printf(&text, "%s spends %s %s %s in each %s: %s before, %s after", process_of(use),
		      format_duration(size_of(use)).text, is_rise ? "more" : "less", doing_of(use),
		      unit, format_duration(difference->ns[BEFORE]).text,
		      format_duration(difference->ns[AFTER]).text);
	if (use->offset)
		buffer_printf(&text, ". It spends about as much %s %s", is_rise ? "less" : "more",
			      doing_of(use->offset));
	if (finding)
		buffer_printf(&text, ". %s: %s", is_rise ? "After" : "Before", finding->text);
	return text.bytes;
}

static void add_changes(struct comparison *comparison, const use_list *changed, bool hides_idle)
{
	vector_for_each(each, changed) {
		const struct use *use = *each;

		if (use->is_told || (use->rank == RANK_IDLE && hides_idle) ||
		    comparison->changes.count == CHANGE_LIMIT)
			continue;
		vector_push(&comparison->changes,
			    (struct change){ .view = use->view,
					     .difference = use->difference,
					     .text = describe(use, comparison_unit(comparison)),
					     .is_regression = is_regression(use, changed) });
	}
}

void changes_find(struct comparison *comparison, const struct compared_side sides[SIDES],
		  const struct renaming *renaming)
{
	struct gathering gathering = { .renaming = renaming };
	struct findings findings[SIDES] = { 0 };

	for (enum side side = 0; side < SIDES; side++) {
		query_findings(sides[side].dataset, sides[side].display,
			       sides[side].dataset->extent, &findings[side]);
		gathering.side = side;
		gathering.findings = &findings[side];
		for (size_t i = 0; i < view_count; i++) {
			gathering.view = views[i];
			if (views[i]->uses.add && is_compared(comparison, views[i]) &&
			    dataset_view_runs(sides[BEFORE].dataset, views[i]) &&
			    dataset_view_runs(sides[AFTER].dataset, views[i]))
				gather_view(&gathering, &sides[side]);
		}
	}

	use_list changed = choose_changed(comparison, &gathering.uses, sides);

	if (!comparison->is_per_run)
		pair_off(&changed);
	add_changes(comparison, &changed, sides[AFTER].display->hides_idle);
	vector_free(&changed);
	map_clear(&gathering.uses);
	findings_free(&findings[BEFORE]);
	findings_free(&findings[AFTER]);
}
