/* Takes whatever looks like a slice, and checks that its items are goroutines. */
#include "symbols/runtimes/go/allgs.h"

#define BSS_LIMIT ((uint64_t)32 << 20)
#define CANDIDATE_LIMIT 4096
#define SPARE_CAPACITY_FACTOR 4 /* append() doubles a slice, and then fills its size class */
#define SEARCH_LIMIT 16
#define ITEMS_CHECKED 2 /* every program has more goroutines */

struct candidate {
	uint64_t address;
	struct go_slice slice;
};

typedef VECTOR(struct candidate) candidate_list;

static bool is_plausible(struct go_slice slice)
{
	return slice.items > UINT32_MAX && !(slice.items % sizeof(uint64_t)) &&
	       slice.length >= ITEMS_CHECKED && slice.length <= slice.capacity &&
	       slice.capacity <= UINT32_MAX &&
	       slice.capacity <= SPARE_CAPACITY_FACTOR * slice.length;
}

static candidate_list find_candidates(struct go *go)
{
	uint64_t start = go->base.bias + go_file_of(go)->bss;
	scoped_buffer struct buffer bss = { 0 };
	candidate_list candidates = { 0 };
	struct go_slice slice;

	remote_append(&go->base.remote, start, MIN(go_file_of(go)->bss_bytes, BSS_LIMIT), BSS_LIMIT,
		      &bss);
	for (size_t at = 0; at + sizeof(slice) <= bss.size && candidates.count < CANDIDATE_LIMIT;
	     at += sizeof(uint64_t)) {
		memcpy(&slice, bss.bytes + at, sizeof(slice));
		if (is_plausible(slice))
			vector_push(&candidates, (struct candidate){ start + at, slice });
	}
	return candidates;
}

/* Keeps those whose item at this index is a goroutine. */
static void sift(struct remote *remote, candidate_list *candidates, size_t index)
{
	size_t count = candidates->count;
	scoped_free uint64_t *addresses = must_reallocarray(NULL, count, sizeof(*addresses));
	scoped_free uint64_t *items = must_reallocarray(NULL, count, sizeof(*items));
	scoped_free struct goroutine_head *heads = must_reallocarray(NULL, count, sizeof(*heads));

	for (size_t i = 0; i < count; i++)
		addresses[i] = candidates->items[i].slice.items + index * sizeof(*items);
	remote_gather(remote, addresses, count, sizeof(*items), items);
	remote_gather(remote, items, count, sizeof(*heads), heads);
	candidates->count = 0;
	for (size_t i = 0; i < count; i++) {
		if (items[i] && heads[i].self == items[i] &&
		    heads[i].stack_low < heads[i].stack_high)
			candidates->items[candidates->count++] = candidates->items[i];
	}
}

/*
 * One item would prove little. The scheduler's list of idle threads is followed by two counts, and
 * a thread begins with a pointer to a goroutine.
 */
static uint64_t search(struct go *go)
{
	candidate_list candidates = find_candidates(go);
	struct candidate roomiest = { 0 };

	for (size_t index = 0; index < ITEMS_CHECKED; index++)
		sift(&go->base.remote, &candidates, index);
	vector_for_each(candidate, &candidates) {
		if (candidate->slice.capacity > roomiest.slice.capacity)
			roomiest = *candidate;
	}
	vector_free(&candidates);
	return roomiest.address;
}

static void warn_of_unseen_waits(struct go *go)
{
	struct runtime_report report = { .kind = REPORT_NOTICE };

	buffer_printf(&report.text,
		      "waits for the locks of Go 1.%u in %s are not seen: pxtop %s its goroutines",
		      go_file_of(go)->version, go->base.path,
		      go_file_of(go)->bss_bytes ? "cannot find" : "does not know");
	runtime_report(&go->base, report);
}

bool find_all_goroutines(struct go *go)
{
	if (go->all_goroutines || go->searches == SEARCH_LIMIT)
		return go->all_goroutines;
	go->all_goroutines = search(go);
	go->searches = go_file_of(go)->bss_bytes ? go->searches + 1 : SEARCH_LIMIT;
	if (go->all_goroutines)
		go->searches = 0;
	else if (go->searches == SEARCH_LIMIT)
		warn_of_unseen_waits(go);
	return go->all_goroutines;
}
