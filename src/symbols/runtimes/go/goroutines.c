/*
 * Looks at every goroutine in runtime.allgs, and reports those that wait for a lock.
 *
 * A stack costs a read, and most goroutines are idle. Each has a number for why it waits, so only
 * the stacks of the numbers that have been seen to mean a semaphore are read.
 */
#include "base/units.h"
#include "symbols/runtimes/go/allgs.h"
#include "symbols/runtimes/go/suspects.h"

#define GOROUTINE_LIMIT (1 << 17)
#define STACKS_PER_LOOK 512
#define OTHERS_PER_LOOK 256
#define FEW_GOROUTINES 64
#define SIGHTING_LIMIT 32768
#define SIGHTING_LIFE_SEARCHES 128 /* since other locks may be awaited by then */
#define SITE_LIMIT 16		   /* with more places to wait at, no suspect is sought */
#define REASON_IS_OTHER (-3)	   /* the score after so many stacks with no semaphore */
#define STACK_COST_NS (5 * NS_PER_US)

#define REASON_AFTER_STATUS 32
#define STATUS_BEING_SCANNED 0x1000

enum goroutine_status {
	STATUS_RUNNABLE = 1,
	STATUS_RUNNING = 2,
	STATUS_IN_SYSTEM_CALL = 3,
	STATUS_WAITING = 4,
};

/* As much of a struct g as is needed. */
struct goroutine_state {
	union {
		struct goroutine_head head;
		uint8_t bytes[192];
	};
};

struct look {
	struct go *go;
	size_t count;
	struct goroutine_state *states;
	VECTOR(struct goroutine) stacks;
	struct map waiting; /* the set of those that wait for a lock */
};

/* Of a goroutine, in the last search for holders that read it. */
struct sighting {
	uint64_t sp;
	bool has_had_tie;
};

struct call_site {
	size_t stack; /* of one of its waiters, in `stacks` */
	uint32_t count;
};

static uint32_t status_of(const struct look *look, const struct goroutine_state *state)
{
	uint32_t status;

	memcpy(&status, state->bytes + go_file_of(look->go)->status_offset, sizeof(status));
	return state->head.self ? status & ~STATUS_BEING_SCANNED : 0;
}

static int8_t *score_of(const struct look *look, const struct goroutine_state *state)
{
	uint32_t offset = go_file_of(look->go)->status_offset + REASON_AFTER_STATUS;

	return &look->go->reason_scores[state->bytes[offset]];
}

static void read_states(struct look *look)
{
	struct remote *remote = &look->go->base.remote;
	scoped_buffer struct buffer addresses = { 0 };
	struct go_slice all;

	remote_read(remote, look->go->all_goroutines, &all, sizeof(all));
	if (!all.length)
		look->go->all_goroutines = 0;
	remote_append(remote, all.items, MIN(all.length, GOROUTINE_LIMIT) * sizeof(uint64_t),
		      UINT64_MAX, &addresses);
	look->count = addresses.size / sizeof(uint64_t);
	look->states = must_reallocarray(NULL, look->count, sizeof(*look->states));
	remote_gather(remote, (const void *)addresses.bytes, look->count, sizeof(*look->states),
		      look->states);
}

/* Locks ask for a semaphore through functions of their own, which a WaitGroup does not use. */
static bool is_semaphore_of_lock(const char *function)
{
	return strstr(function, "sync.runtime_Semacquire") && strstr(function, "Mutex");
}

/* Where in a lock the semaphore is that this function awaits. RLock() is often inlined. */
static uint64_t semaphore_offset(const char *function)
{
	if (ends_with(function, "(*Mutex).lockSlow"))
		return 4;
	return ends_with(function, "(*RWMutex).Lock") ? 8 : 12;
}

/*
 * The goroutine may have woken since its state was read. Its stack then leads nowhere, or to where
 * it has really been since. Returns whether it waits for a semaphore of any kind.
 */
static bool unwind_goroutine(struct go *go, const struct goroutine_head *head,
			     struct goroutine *goroutine)
{
	const struct pclntab *table = &go_file_of(go)->table;
	struct remote *remote = &go->base.remote;
	uint64_t pc = head->pc - go->base.bias, sp = head->sp, semaphore = 0;
	struct go_function function;
	const char *callee = "";

	*goroutine = (struct goroutine){ .address = head->self };
	remote->cost_ns += STACK_COST_NS;
	while (goroutine->depth < GOROUTINE_FRAMES && sp >= head->stack_low &&
	       sp < head->stack_high && pclntab_find(table, pc - 1, &function)) {
		int32_t frame_bytes = pclntab_frame_bytes(table, &function, pc - 1);

		goroutine->pcs[goroutine->depth] = pc;
		goroutine->sps[goroutine->depth++] = sp;
		goroutine->is_whole = !strcmp(function.name, "runtime.goexit");
		if (goroutine->is_whole || frame_bytes < 0)
			break;
		pc = remote_u64(remote,
				REGISTER_RETURN_IS_ON_STACK ? sp + (uint64_t)frame_bytes : sp) -
		     go->base.bias;
		sp += (uint64_t)frame_bytes + CALL_PUSH_BYTES;
		/* It keeps its first argument where its caller has made room. */
		if (!strcmp(function.name, "runtime.semacquire1"))
			semaphore = remote_u64(remote, sp + sizeof(uint64_t) - CALL_PUSH_BYTES);
		goroutine->awaits_condition |=
			!strcmp(function.name, "sync.runtime_notifyListWait");
		if (semaphore && is_semaphore_of_lock(callee))
			goroutine->lock = semaphore - semaphore_offset(function.name);
		callee = function.name;
	}
	if (!goroutine->is_whole && goroutine->depth < GOROUTINE_FRAMES)
		*goroutine = (struct goroutine){ .address = head->self };
	return semaphore;
}

/* Of more than it may read, it takes an even sample. Returns how many each then stands for. */
static uint32_t read_waiters(struct look *look)
{
	size_t candidates = 0, passed = 0;

	for (const struct goroutine_state *state = look->states; state < look->states + look->count;
	     state++)
		candidates +=
			status_of(look, state) == STATUS_WAITING && *score_of(look, state) > 0;

	uint32_t stride = (uint32_t)(candidates / STACKS_PER_LOOK) + 1;

	for (const struct goroutine_state *state = look->states;
	     state < look->states + look->count && look->stacks.count < 2 * STACKS_PER_LOOK;
	     state++) {
		int8_t *score = score_of(look, state);
		struct goroutine goroutine;

		if (status_of(look, state) != STATUS_WAITING || *score <= REASON_IS_OTHER ||
		    (*score > 0 && passed++ % stride))
			continue;
		if (unwind_goroutine(look->go, &state->head, &goroutine))
			*score = 1;
		else if (*score <= 0 && goroutine.is_whole)
			--*score;
		if (goroutine.lock)
			vector_push(&look->stacks, goroutine);
	}
	return stride;
}

/*
 * A server has thousands of idle goroutines, so one that has had no tie to an awaited lock is not
 * read again until it moves. That can miss a move to a place as deep, so in a program that has
 * only a few, all are read each time.
 */
static bool is_bystander(const struct look *look, const struct goroutine_head *head)
{
	const struct sighting *last =
		map_find(&look->go->sightings, &head->self, sizeof(head->self));

	return last && !last->has_had_tie && last->sp == head->sp &&
	       look->count - look->waiting.count > FEW_GOROUTINES;
}

static void note_sightings(struct look *look)
{
	struct go *go = look->go;

	if (++go->holder_searches % SIGHTING_LIFE_SEARCHES == 0 ||
	    go->sightings.count > SIGHTING_LIMIT)
		map_clear(&go->sightings);
	vector_for_each(goroutine, &look->stacks) {
		struct sighting *last = map_obtain(&go->sightings, &goroutine->address,
						   sizeof(goroutine->address), sizeof(*last), NULL);

		last->sp = goroutine->lock ? 0 : goroutine->sps[0];
		last->has_had_tie |= goroutine->has_tie;
	}
}

/* Adds those that might hold a lock, going on from the last look. One that runs cannot be read. */
static void read_others(struct look *look)
{
	struct go *go = look->go;
	size_t limit = look->stacks.count + OTHERS_PER_LOOK;

	for (size_t passed = 0; passed < look->count && look->stacks.count < limit; passed++) {
		const struct goroutine_state *state = &look->states[go->next_other++ % look->count];
		uint32_t status = status_of(look, state);
		struct goroutine goroutine;

		if (status < STATUS_RUNNABLE || status > STATUS_WAITING ||
		    status == STATUS_RUNNING ||
		    map_find(&look->waiting, &state->head.self, sizeof(uint64_t)) ||
		    is_bystander(look, &state->head))
			continue;
		unwind_goroutine(go, &state->head, &goroutine);
		vector_push(&look->stacks, goroutine);
	}
	vector_for_each(goroutine, &look->stacks)
		mark_critical_sections(go, goroutine);
}

static void pack_goroutine(const struct go *go, const struct goroutine *goroutine, bool is_suspect,
			   struct buffer *packed)
{
	frame_list frames = { 0 };

	for (uint32_t i = 0; i < goroutine->depth; i++) {
		if (go_frames_at(go_file_of(go), goroutine->pcs[i] - 1, &frames) && is_suspect &&
		    goroutine->holds_lock[i])
			frames.items[frames.count - 1].role = ROLE_LOCK_HOLDER;
	}
	vector_for_each(frame, &frames) {
		frame->object = go->base.path;
		frame->offset++;
		frame_pack(packed, frame);
	}
	vector_free(&frames);
}

static void report_site(struct look *look, const struct call_site *site, bool seeks_suspect,
			uint64_t covered_ns)
{
	const struct goroutine *waiter = &look->stacks.items[site->stack];
	const struct goroutine *suspect =
		seeks_suspect
			? find_suspect(look->go, waiter, look->stacks.items, look->stacks.count)
			: NULL;
	struct runtime_report report = { .kind = REPORT_GOROUTINES,
					 .covered_ns = covered_ns,
					 .count = site->count,
					 .is_truncated = !waiter->is_whole,
					 .is_owner_truncated = suspect && !suspect->is_whole };

	pack_goroutine(look->go, waiter, false, &report.frames);
	if (suspect)
		pack_goroutine(look->go, suspect, true, &report.owner_frames);
	runtime_report(&look->go->base, report);
}

static void report_waiters(struct look *look, uint32_t weight, uint64_t covered_ns)
{
	struct map sites = { 0 };

	for (size_t i = 0; i < look->stacks.count; i++) {
		const struct goroutine *waiter = &look->stacks.items[i];
		struct call_site *site = map_obtain(
			&sites, waiter->pcs, waiter->depth * sizeof(uint64_t), sizeof(*site), NULL);

		site->stack = i;
		site->count += weight;
		map_obtain(&look->waiting, &waiter->address, sizeof(uint64_t), 0, NULL);
	}

	bool seeks_suspect = sites.count && sites.count <= SITE_LIMIT;

	if (seeks_suspect)
		read_others(look);
	map_for_each(const struct call_site, site, &sites)
		report_site(look, site, seeks_suspect, covered_ns);
	if (seeks_suspect)
		note_sightings(look);
	map_clear(&sites);
}

bool go_inspect(struct runtime *runtime)
{
	struct go *go = (struct go *)runtime;
	struct look look = { .go = go };
	uint64_t now = runtime->remote.since_ns;

	if (!find_all_goroutines(go))
		return false;

	/* After a rest, nothing is known of the time in between. */
	uint64_t covered_ns = go->looked_ns && !runtime->has_rested ? now - go->looked_ns : 0;

	go->looked_ns = now;
	read_states(&look);

	uint32_t weight = read_waiters(&look);

	if (covered_ns && look.count) {
		runtime_report(runtime, (struct runtime_report){ .kind = REPORT_LOOK,
								 .covered_ns = covered_ns });
		report_waiters(&look, weight, covered_ns);
	}
	map_clear(&look.waiting);
	free(look.states);

	bool has_waiters = look.stacks.count;

	vector_free(&look.stacks);
	return has_waiters;
}
