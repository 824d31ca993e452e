/* Builds the excerpt of a stall, and asks it for findings. */
#include "views/offcpu/excerpt.h"

#include "causes/graph.h"
#include "entries/cpu.h"
#include "entries/facts.h"
#include "entries/offcpu.h"
#include "views/list.h"
#include "views/offcpu/findings.h"

struct excerpt {
	const struct dataset *whole;
	struct window window;
	struct dataset dataset; /* it borrows all but its aggregators */
};

static const struct aggregator *whole_of(const struct excerpt *excerpt, const struct view *view)
{
	return &dataset_read(excerpt->whole, view)->aggregator;
}

static struct aggregator *part_of(struct excerpt *excerpt, const struct view *view)
{
	return &dataset_view(&excerpt->dataset, view)->aggregator;
}

/* Attempts at one wait become that wait. */
static void add_wait(struct excerpt *excerpt, const struct view *view, struct open_wait wait)
{
	wait.start_ns = wait.noticed_ns = open_wait_first_start_ns(&wait);
	if (!wait.is_retried && open_wait_touches(&wait, excerpt->window))
		aggregator_put_open_wait(part_of(excerpt, view), wait.key.tid, &wait);
}

/* Those that are still open come first, so that the log has the last word on any other. */
static void add_waits(struct excerpt *excerpt, const struct view *view)
{
	const struct aggregator *whole = whole_of(excerpt, view);

	map_for_each(const struct open_wait, wait, &whole->history.open_waits) {
		if (!wait->end_ns)
			add_wait(excerpt, view, *wait);
	}
	vector_for_each(wait, &whole->log.waits)
		add_wait(excerpt, view, *wait);
	map_for_each(struct open_wait, wait, &part_of(excerpt, view)->history.open_waits)
		key_resolve(&wait->key);
}

/* The wait that took most of the excerpt's time from a thread, or NULL. */
static const struct open_wait *main_wait_of(struct excerpt *excerpt, const struct view *view,
					    uint32_t tid)
{
	map_for_each(const struct open_wait, wait, &part_of(excerpt, view)->history.open_waits) {
		struct window own = { wait->start_ns, wait->end_ns ? wait->end_ns : UINT64_MAX };

		if (wait->key.tid == tid &&
		    window_overlap_ns(own, excerpt->window) > window_length_ns(excerpt->window) / 2)
			return wait;
	}
	return NULL;
}

/* Between bursts no hook sees what an owner does with a lock, but the times tell. */
static void describe_owner(struct excerpt *excerpt, struct culprit *owner)
{
	const struct open_wait *own = main_wait_of(excerpt, &offcpu_view, owner->tid);
	const struct open_wait *of_lock = main_wait_of(excerpt, &lock_view, owner->tid);

	if (!own || !own->key.stack || owner->waited)
		return;
	stack_release(owner->stack);
	owner->stack = stack_hold(own->key.stack);
	owner->waited = (uint8_t)(1 + own->key.kind);
	owner->hint = (uint8_t)own->key.hint;
	owner->awaited = of_lock ? of_lock->key.address : 0;
}

static void add_holds(struct excerpt *excerpt, const struct map *stalled)
{
	map_for_each(struct open_wait, wait, &part_of(excerpt, &lock_view)->history.open_waits) {
		struct culprit *owner = &wait->key.culprit;

		if (!owner->tid || !wait->end_ns ||
		    !map_find(stalled, &wait->key.tid, sizeof(wait->key.tid)))
			continue;
		describe_owner(excerpt, owner);
		/* See report/runners.h. */
		aggregator_add_direct(part_of(excerpt, &cpu_view),
				      &(struct wait){ .key = { .pid = owner->pid,
							       .tid = owner->tid,
							       .own = wait->key.address },
						      .start_ns = wait->start_ns,
						      .end_ns = wait->end_ns });
	}
}

static void add_runs(struct excerpt *excerpt)
{
	vector_for_each(run, &whole_of(excerpt, &offcpu_view)->log.runs) {
		uint64_t part_ns = window_overlap_ns(run->window, excerpt->window);
		struct key key = key_resolved(&run->key);

		if (!part_ns)
			continue;
		offcpu_add_run(part_of(excerpt, &offcpu_view), &key,
			       (struct run_times){ .on_cpu_ns = part_ns });
		/* Its stack is of the moment at which it ends. */
		if (key.stack && run->window.end_ns <= excerpt->window.end_ns)
			cpu_add_sample(part_of(excerpt, &cpu_view), &key, run->window.end_ns,
				       part_ns);
	}
}

static void add_facts(struct excerpt *excerpt, const struct map *stalled)
{
	struct tick *tick = &part_of(excerpt, &offcpu_view)->tick;

	vector_for_each(logged, &whole_of(excerpt, &offcpu_view)->log.facts) {
		uint64_t part_ns = window_overlap_ns(logged->window, excerpt->window);
		struct fact_sums sums = logged->sums;
		uint32_t kind = logged->fact.kind;

		/* The others are read as ratios to their own time. */
		if (kind == FACT_ACTIVITY || kind == FACT_OUTSIDER)
			sums.covered_ns = scaled(sums.covered_ns,
						 ratio(part_ns, window_length_ns(logged->window)));
		/* Who is at the other end of a socket is learnt only now and then. */
		if (part_ns || kind == FACT_PEER)
			tick_add_fact(tick, &logged->fact, sums);
	}
	map_for_each(const struct stalled_thread, thread, stalled) {
		struct fact turn = { .kind = FACT_LONG_TURNS,
				     .subject.tid = *(const uint32_t *)map_key(thread) };

		if (thread->is_turn)
			tick_add_fact(tick, &turn,
				      (struct fact_sums){ .covered_ns = thread->length_ns,
							  .values[TURNS_SEEN] = 1 });
	}
}

void excerpt_explain(const struct dataset *dataset, struct window window, const struct map *stalled,
		     struct findings *findings)
{
	struct excerpt excerpt = { .whole = dataset, .window = window, .dataset = *dataset };
	struct display display;

	for_each_view_data(data, &excerpt.dataset) {
		uint32_t capabilities = data->aggregator.history.capabilities;

		aggregator_init(&data->aggregator, view_entry_type(data->view), window.start_ns);
		/* It lacks the short waits, and so does not have all of any thread's time. */
		data->aggregator.history.capabilities = capabilities & ~(uint32_t)CAN_SEE_RUNS;
	}
	add_waits(&excerpt, &offcpu_view);
	add_waits(&excerpt, &lock_view);
	add_holds(&excerpt, stalled);
	add_runs(&excerpt);
	add_facts(&excerpt, stalled);
	for_each_view_data(data, &excerpt.dataset) {
		aggregator_end_tick(&data->aggregator, window.end_ns);
		aggregator_close_tick(&data->aggregator);
	}
	display_init(&display);
	offcpu_find(&(struct view_query){ .dataset = &excerpt.dataset,
					  .display = &display,
					  .view = &offcpu_view,
					  .window = window,
					  .findings = findings,
					  .stalled = stalled });
	display_free(&display);
	for_each_view_data(data, &excerpt.dataset)
		aggregator_free(&data->aggregator);
}
