/* Keeps dated findings, within bounds. */
#include "table/finding_log.h"

#include <string.h>

#define LENGTH_LIMIT 2048
/* A stall every 20 seconds reaches this after two months. */
#define OCCURRENCE_LIMIT (1U << 18)

static int compare_occurrences(const void *left, const void *right)
{
	const struct occurrence *a = left, *b = right;

	return COMPARE(a->time_ns, b->time_ns);
}

static int compare_last_times(const void *left, const void *right)
{
	return compare_occurrences(finding_last_occurrence(left), finding_last_occurrence(right));
}

/* The result has the occurrences of both, and the text of the later, unless that was far shorter.
 */
static void join(struct finding *earlier, uint64_t longest_ns, struct finding later)
{
	occurrence_list all = earlier->occurrences;
	bool tells_later =
		occurrence_is_nearly_longest(finding_told_occurrence(&later), longest_ns);

	vector_for_each(occurrence, &later.occurrences)
		vector_push(&all, *occurrence);
	earlier->occurrences = (occurrence_list){ 0 };
	finding_free(tells_later ? earlier : &later);
	if (tells_later) {
		vector_free(&later.occurrences);
		*earlier = later;
	}
	earlier->occurrences = all;
}

/* Of a lock's holder, without its number in its pool, or of a loop's function; otherwise 0. */
static uint64_t blame_identity(const struct finding *finding)
{
	const char *culprit = finding->culprit ? finding->culprit : "";

	return finding->kind == FINDING_LOCK || finding->kind == FINDING_LOOP
		       ? hash_bytes(culprit, strcspn(culprit, "0123456789(+"), 0)
		       : 0;
}

/* The findings of one cause. */
struct group {
	size_t index;
	uint64_t longest_ns;
};

void finding_log_join_repeats(struct finding_log *log)
{
	struct map groups = { 0 };
	size_t kept = 0;

	vector_sort(&log->list, compare_last_times);
	vector_for_each(finding, &log->list) {
		uint64_t cause[] = { finding_cause_identity(finding), blame_identity(finding),
				     finding->is_stall };
		bool is_new;
		struct group *group =
			map_obtain(&groups, cause, sizeof(cause), sizeof(*group), &is_new);

		vector_for_each(each, &finding->occurrences)
			group->longest_ns = MAX(group->longest_ns, each->length_ns);
		if (is_new) {
			group->index = kept++;
			log->list.items[group->index] = *finding;
		} else {
			join(&log->list.items[group->index], group->longest_ns, *finding);
		}
	}
	map_clear(&groups);
	log->list.count = kept;
	vector_for_each(finding, &log->list)
		vector_sort(&finding->occurrences, compare_occurrences);
	vector_sort(&log->list, compare_last_times);
}

static void drop_older_occurrences(struct finding_log *log)
{
	vector_for_each(finding, &log->list) {
		occurrence_list *all = &finding->occurrences;
		size_t dropped = all->count / 2;

		all->count -= dropped;
		memmove(all->items, all->items + dropped, all->count * sizeof(*all->items));
		log->occurrences -= dropped;
	}
}

void finding_log_add(struct finding_log *log, struct finding finding)
{
	struct party thread = key_party(&finding.key);
	struct key bare = key_of_party(&thread);

	bare.kind = finding.key.kind;
	bare.address = finding.key.address;
	key_assign(&finding.key, &bare);
	vector_push(&log->list, finding);
	log->occurrences += finding.occurrences.count;
	if (log->occurrences > OCCURRENCE_LIMIT)
		drop_older_occurrences(log);
	if (log->list.count < LENGTH_LIMIT)
		return;
	finding_log_join_repeats(log);
	if (log->list.count > LENGTH_LIMIT / 2) {
		const struct finding *last_to_go =
			&log->list.items[log->list.count - LENGTH_LIMIT / 2 - 1];

		finding_log_forget(log, finding_last_occurrence(last_to_go)->time_ns + 1);
	}
}

void finding_log_forget(struct finding_log *log, uint64_t until_ns)
{
	size_t kept = 0;

	vector_for_each(finding, &log->list) {
		if (finding_last_occurrence(finding)->time_ns >= until_ns) {
			log->list.items[kept++] = *finding;
			continue;
		}
		log->occurrences -= finding->occurrences.count;
		finding_free(finding);
	}
	log->list.count = kept;
}

void finding_log_clear(struct finding_log *log)
{
	vector_for_each(finding, &log->list)
		finding_free(finding);
	vector_free(&log->list);
	log->occurrences = 0;
}
