/* Weighs the evidence against each goroutine. */
#include "symbols/runtimes/go/suspects.h"

#include "base/text.h"
#include "symbols/runtimes/go/critical_sections.h"

#define SEARCHED_FRAME_WORDS 64

/* What is known of the lock. */
struct clues {
	const char *function; /* that asked for it */
	size_t type_length;   /* of "main.(*Store)." at the start of that; 0 if it is no method */
	uint64_t lock;
};

static bool is_of_runtime(const char *function)
{
	return starts_with(function, "runtime.") || starts_with(function, "sync.") ||
	       starts_with(function, "internal/");
}

static struct clues clues_of(const struct go *go, const struct goroutine *waiter)
{
	struct clues clues = { .lock = waiter->lock };
	frame_list frames = { 0 };

	for (uint32_t i = 0; i < waiter->depth && !clues.function; i++) {
		frames.count = 0;
		go_frames_at(go_file_of(go), waiter->pcs[i] - 1, &frames);
		vector_for_each(frame, &frames) {
			if (!clues.function && !is_of_runtime(frame->symbol))
				clues.function = frame->symbol;
		}
	}
	vector_free(&frames);

	const char *receiver_end = clues.function ? strstr(clues.function, ").") : NULL;

	if (receiver_end)
		clues.type_length = (size_t)(receiver_end - clues.function) + strlen(").");
	return clues;
}

static bool frame_points_to_lock(struct go *go, const struct goroutine *goroutine, uint32_t index,
				 const struct clues *clues)
{
	uint64_t words[SEARCHED_FRAME_WORDS], start = goroutine->sps[index];
	uint64_t end = index + 1 < goroutine->depth ? goroutine->sps[index + 1] : start;
	size_t count = MIN((end - start) / sizeof(*words), SEARCHED_FRAME_WORDS);

	remote_read(&go->base.remote, end - count * sizeof(*words), words, count * sizeof(*words));
	for (size_t i = 0; i < count; i++) {
		if (words[i] == clues->lock)
			return true;
	}
	return false;
}

static bool frame_is_named(const struct go *go, uint64_t return_address, const struct clues *clues)
{
	frame_list frames = { 0 };
	bool is_named = false;

	go_frames_at(go_file_of(go), return_address - 1, &frames);
	vector_for_each(frame, &frames)
		is_named |= clues->type_length
				    ? !strncmp(frame->symbol, clues->function, clues->type_length)
				    : !strcmp(frame->symbol, clues->function);
	vector_free(&frames);
	return is_named;
}

/* 0 for none, 1 for a name or a pointer in a critical section, and 2 for both in one. */
static uint32_t weigh(struct go *go, const struct goroutine *goroutine, const struct clues *clues)
{
	uint32_t weight = 0;

	for (uint32_t i = 0; i < goroutine->depth; i++) {
		if (!goroutine->holds_lock[i])
			continue;

		/* A method may leave the locking to its caller. */
		bool is_named = frame_is_named(go, goroutine->pcs[i], clues) ||
				(i && frame_is_named(go, goroutine->pcs[i - 1], clues));

		weight = MAX(weight,
			     (uint32_t)is_named + frame_points_to_lock(go, goroutine, i, clues));
	}
	return weight;
}

void mark_critical_sections(struct go *go, struct goroutine *goroutine)
{
	/* The innermost lock of a goroutine that awaits a condition is free meanwhile. */
	bool has_let_go = goroutine->awaits_condition;

	for (uint32_t i = 0; i < goroutine->depth; i++) {
		if (!is_in_critical_section(go, goroutine->pcs[i]))
			continue;
		goroutine->holds_lock[i] = !has_let_go;
		has_let_go = false;
	}
}

const struct goroutine *find_suspect(struct go *go, const struct goroutine *waiter,
				     struct goroutine *others, size_t count)
{
	struct clues clues = clues_of(go, waiter);
	const struct goroutine *suspect = NULL;
	uint32_t most = 0;

	for (size_t i = 0; i < count && clues.function; i++) {
		uint32_t weight = others[i].lock == clues.lock ? 0 : weigh(go, &others[i], &clues);

		others[i].has_tie |= weight > 0;
		if (!weight || weight < most)
			continue;
		/* Several readers in one place are as good as one. */
		if (weight > most)
			suspect = &others[i];
		else if (suspect && (suspect->depth != others[i].depth ||
				     memcmp(suspect->pcs, others[i].pcs,
					    suspect->depth * sizeof(uint64_t)) != 0))
			suspect = NULL;
		most = weight;
	}
	return suspect;
}
