/* Keeps a stack and a few endings for each place. */
#include "collect/samples/examples.h"

#include <stdlib.h>
#include <string.h>

#include "base/units.h"

#define EXAMPLE_LIMIT 16384
#define EXAMPLE_LIFE_NS (30 * NS_PER_SECOND)
/* For so long, a stack from a sweep is preferred to one from a burst. */
#define FRESH_NS (2 * NS_PER_SECOND)
/* At each new ending, the earlier ones keep this much of their weight. */
#define FADING 0.9
/* A wait that is this many times longer than another may well have another cause. */
#define UNLIKE_FACTOR 10

struct stack_example {
	struct stack *stack;
	struct wait_object *object;
	struct stack *named; /* the last from a sweep that has its names */
	uint64_t named_object;
	uint64_t time_ns, swept_ns;
	double weight;
};

struct ending_examples {
	struct wait_ending endings[ENDINGS_PER_PLACE];
	struct wait_object *object; /* holds the one in the key */
	uint64_t time_ns;
	double weight;
};

static struct example_key key_of_thread(const struct task_identity *thread,
					const struct sighting *wait)
{
	return (struct example_key){ .futex_address = wait->place.futex_address,
				     .pid = thread->pid,
				     .tid = thread->tid,
				     .state = wait->place.state,
				     .site = wait->place.site };
}

static struct example_key key_of_like_threads(const struct task_identity *thread,
					      const struct sighting *wait)
{
	struct example_key key = key_of_thread(thread, wait);

	key.tid = 0;
	memcpy(key.name_prefix, thread->comm, COMM_SIZE - 1);
	name_keep_prefix(key.name_prefix);
	return key;
}

/* The workers of a pool may each be parked on a futex of their own. */
static struct example_key key_of_pool(const struct task_identity *thread,
				      const struct sighting *wait)
{
	struct example_key key = key_of_like_threads(thread, wait);

	if (wait->place.hint == HINT_PARKED)
		key.futex_address = 0;
	return key;
}

static struct example_key key_of_ending(const struct task_identity *thread,
					const struct sighting *wait)
{
	struct example_key key = key_of_like_threads(thread, wait);

	key.object = wait->object;
	return key;
}

/* NULL if the map is full. */
static void *obtain(struct map *map, struct example_key key, size_t size)
{
	if (map->count >= EXAMPLE_LIMIT)
		return map_find(map, &key, sizeof(key));
	return map_obtain(map, &key, sizeof(key), size, NULL);
}

/* A weighted reservoir: returns the chance that the new one takes a place in it. */
static double add_weight(double *sum, double weight)
{
	*sum = *sum * FADING + MAX(weight, 1);
	return MAX(weight, 1) / *sum;
}

static void set_stack(struct stack_example *example, const struct sighting *wait, uint64_t time_ns)
{
	stack_hold(wait->stack);
	stack_release(example->stack);
	example->stack = wait->stack;
	wait_object_assign(&example->object, wait->object);
	example->time_ns = time_ns;
}

static void add_stack(struct wait_examples *examples, const struct task_identity *thread,
		      const struct sighting *wait, uint64_t time_ns, bool is_from_sweep)
{
	const struct example_key keys[] = { key_of_pool(thread, wait),
					    key_of_thread(thread, wait) };

	for (size_t i = 0; wait->stack && i < ARRAY_SIZE(keys); i++) {
		struct stack_example *example =
			obtain(&examples->stacks, keys[i], sizeof(*example));

		if (!example)
			continue;
		if (is_from_sweep)
			example->swept_ns = time_ns;
		if (is_from_sweep || (example->swept_ns + FRESH_NS < time_ns &&
				      drand48() < add_weight(&example->weight, wait->blocked_ns)))
			set_stack(example, wait, time_ns);
	}
}

void examples_add_stack(struct wait_examples *examples, const struct task_identity *thread,
			const struct sighting *wait, uint64_t time_ns)
{
	add_stack(examples, thread, wait, time_ns, true);
	if (wait->stack && wait->place.site)
		vector_push(&examples->unnamed,
			    (struct unnamed_stack){ .place = key_of_thread(thread, wait),
						    .stack = stack_hold(wait->stack),
						    .object = wait_object_identity(wait->object) });
}

void examples_add_ended(struct wait_examples *examples, const struct task_identity *thread,
			const struct sighting *wait, uint64_t time_ns)
{
	add_stack(examples, thread, wait, time_ns, false);
	if (!wait->ending.waker.context && !wait->ending.owner.context)
		return;

	struct ending_examples *place =
		obtain(&examples->endings, key_of_ending(thread, wait), sizeof(*place));

	if (!place)
		return;

	double chance = add_weight(&place->weight, wait->blocked_ns);

	wait_object_assign(&place->object, wait->object);
	place->time_ns = time_ns;
	for (size_t i = 0; i < ENDINGS_PER_PLACE; i++) {
		if (drand48() < chance)
			wait_ending_assign(&place->endings[i], &wait->ending);
	}
}

void examples_lend_stack(const struct wait_examples *examples, const struct task_identity *thread,
			 struct sighting *wait)
{
	if (wait->stack)
		return;

	struct example_key own_key = key_of_thread(thread, wait);
	struct example_key pool_key = key_of_pool(thread, wait);
	const struct stack_example *example =
		map_find(&examples->stacks, &own_key, sizeof(own_key));

	if (!example)
		example = map_find(&examples->stacks, &pool_key, sizeof(pool_key));
	if (!example)
		return;
	wait->stack = stack_hold(example->stack);
	wait_object_assign(&wait->object, example->object);
}

bool examples_site_is_varied(const struct wait_examples *examples, uint32_t site, uint64_t time_ns)
{
	uint64_t varied_ns = examples->varied_ns[site_slot(site)];

	return varied_ns && time_ns < varied_ns + EXAMPLE_LIFE_NS;
}

static bool could_end(const struct wait_ending *ending, const struct task_identity *thread,
		      const struct sighting *wait)
{
	if (wait->holder_tid && ending->owner.tid && ending->owner.tid != wait->holder_tid)
		return false;
	return ending->waker.tid != thread->tid && ending->owner.tid != thread->tid &&
	       ending->length_ns * UNLIKE_FACTOR >= wait->ending.length_ns;
}

const struct wait_ending *examples_find_ending(const struct wait_examples *examples,
					       const struct task_identity *thread,
					       const struct sighting *wait, uint32_t index)
{
	struct example_key key = key_of_ending(thread, wait);
	const struct ending_examples *place = map_find(&examples->endings, &key, sizeof(key));

	for (uint32_t i = 0; place && i < ENDINGS_PER_PLACE; i++) {
		const struct wait_ending *ending = &place->endings[(index + i) % ENDINGS_PER_PLACE];

		if (could_end(ending, thread, wait))
			return ending;
	}
	return NULL;
}

static void forget_older(struct wait_examples *examples, uint64_t time_ns)
{
	map_for_each(struct stack_example, example, &examples->stacks) {
		if (example->time_ns >= time_ns)
			continue;
		set_stack(example, &(struct sighting){ 0 }, 0);
		stack_release(example->named);
		map_remove(&examples->stacks, example);
	}
	map_for_each(struct ending_examples, place, &examples->endings) {
		if (place->time_ns >= time_ns)
			continue;
		for (size_t i = 0; i < ENDINGS_PER_PLACE; i++)
			wait_ending_assign(&place->endings[i], &(struct wait_ending){ 0 });
		wait_object_release(place->object);
		map_remove(&examples->endings, place);
	}
}

static void compare_with_last(struct wait_examples *examples, const struct unnamed_stack *taken,
			      uint64_t time_ns)
{
	struct stack_example *example =
		map_find(&examples->stacks, &taken->place, sizeof(taken->place));
	struct stack *named = stack_resolved(taken->stack);

	if (!example)
		return;
	if (example->named && (example->named != named || example->named_object != taken->object))
		examples->varied_ns[site_slot(taken->place.site)] = time_ns;
	stack_hold(named);
	stack_release(example->named);
	example->named = named;
	example->named_object = taken->object;
}

void examples_end_tick(struct wait_examples *examples, uint64_t time_ns, bool is_varied[SITE_SLOTS])
{
	size_t kept = 0;

	vector_for_each(taken, &examples->unnamed) {
		if (stack_resolved(taken->stack)) {
			compare_with_last(examples, taken, time_ns);
		} else if (kept < EXAMPLE_LIMIT) {
			examples->unnamed.items[kept++] = *taken;
			continue;
		}
		stack_release(taken->stack);
	}
	examples->unnamed.count = kept;
	for (size_t slot = 0; slot < SITE_SLOTS; slot++)
		is_varied[slot] = examples->varied_ns[slot] &&
				  time_ns - examples->varied_ns[slot] < EXAMPLE_LIFE_NS;
	forget_older(examples, time_ns - MIN(time_ns, EXAMPLE_LIFE_NS));
}

void examples_clear(struct wait_examples *examples)
{
	forget_older(examples, UINT64_MAX);
	vector_for_each(taken, &examples->unnamed)
		stack_release(taken->stack);
	vector_free(&examples->unnamed);
	map_clear(&examples->stacks);
	map_clear(&examples->endings);
}
