/* Writes off-CPU time as perf's offcpu-time samples. */
#include "recording/offcpu_samples.h"

#include <unistd.h>

#include "base/file.h"
#include "entries/offcpu.h"

#define SUM_LIMIT 65536
#define COPY_BYTES (1U << 20)

struct sum_key {
	struct stack *stack;
	const char *cgroup;
	uint32_t pid, tid;
};

static struct sum_key key_of(const struct key *key)
{
	return (struct sum_key){ .stack = stack_resolved(key->stack),
				 .cgroup = key->cgroup,
				 .pid = key->overflow ? UINT32_MAX : key->pid,
				 .tid = key->overflow ? UINT32_MAX : key->tid };
}

static uint64_t *sum_of(struct offcpu_samples *samples, const struct key *key)
{
	struct sum_key sum_key = key_of(key);
	bool is_new;
	uint64_t *total_ns =
		map_obtain(&samples->sums, &sum_key, sizeof(sum_key), sizeof(*total_ns), &is_new);

	if (is_new)
		stack_hold(sum_key.stack);
	return total_ns;
}

static void write_sample(struct offcpu_samples *samples, struct buffer *out,
			 const struct sum_key *key, uint64_t time_ns, uint32_t cpu,
			 uint64_t period_ns)
{
	own_event_write(&samples->event, out,
			&(struct own_sample){ .stack = key->stack,
					      .cgroup = key->cgroup,
					      .pid = key->pid,
					      .tid = key->tid,
					      .cpu = cpu,
					      .time_ns = time_ns,
					      .period_ns = period_ns,
					      .is_placed_in_program = true });
}

static void write_direct(struct offcpu_samples *samples, const struct direct *wait)
{
	struct sum_key key = key_of(&wait->key);

	write_sample(samples, samples->out, &key, wait->start_ns + wait->duration_ns, wait->cpu,
		     wait->duration_ns);
}

static void write_sum(struct offcpu_samples *samples, struct buffer *out, const uint64_t *total_ns)
{
	if (*total_ns)
		write_sample(samples, out, map_key(total_ns),
			     SUMMED_TIME + samples->event.written % INT32_MAX, 0, *total_ns);
}

static void remove_sum(struct offcpu_samples *samples, uint64_t *total_ns)
{
	stack_release(((const struct sum_key *)map_key(total_ns))->stack);
	map_remove(&samples->sums, total_ns);
}

static void remove_sums(struct offcpu_samples *samples)
{
	map_for_each(uint64_t, total_ns, &samples->sums)
		remove_sum(samples, total_ns);
	map_clear(&samples->sums);
}

/* Threads come and go without end. If there is no room on disk, the sums stay in memory. */
static void spill(struct offcpu_samples *samples)
{
	scoped_buffer struct buffer bytes = { 0 };
	uint64_t written = samples->event.written;

	if (!samples->has_spill)
		samples->spill_fd = open_temporary();
	samples->has_spill = true;
	if (samples->spill_fd < 0)
		return;
	map_for_each(const uint64_t, total_ns, &samples->sums)
		write_sum(samples, &bytes, total_ns);
	if (pwrite(samples->spill_fd, bytes.bytes, bytes.size, (off_t)samples->spill_size) !=
	    (ssize_t)bytes.size) {
		samples->event.written = written;
		return;
	}
	samples->spill_size += bytes.size;
	remove_sums(samples);
}

static void add_to_sum(void *samples, const struct key *key, const struct stats *stats)
{
	if (key->kind != KIND_ON_CPU)
		*sum_of(samples, key) += stats->total_ns;
}

/* Such an open wait is shared out with the counted waits of the tick in which it ends. */
static bool is_estimated(const struct offcpu_samples *samples, const struct open_wait *open_wait)
{
	return is_unsampled(&open_wait->key, open_wait->sites) && open_wait->end_ns &&
	       !open_wait->end_is_presumed &&
	       open_wait->end_ns - open_wait->start_ns < samples->threshold_ns;
}

static void add_sums(struct offcpu_samples *samples, const struct tick *tick,
		     const struct map *open_waits)
{
	struct estimator estimator = { .visit = add_to_sum, .context = samples };
	struct tick copy = *tick;

	map_for_each(const struct open_wait, open_wait, open_waits) {
		if (is_estimated(samples, open_wait) && open_wait->end_ns > tick->start_ns &&
		    open_wait->end_ns <= tick->end_ns)
			open_wait_clip(open_wait, (struct window){ .end_ns = tick->end_ns },
				       estimator_unsampled(&estimator, &open_wait->key));
	}
	history_estimate(&(struct history){ .type = &offcpu_entries,
					    .ticks = { .items = &copy, .count = 1 } },
			 tick_window(tick), &estimator);
}

/*
 * The entries hold the direct events too, so each is taken out of its sum. One that has no stack
 * may have been shared out among many sums, and so stays in them.
 */
void offcpu_samples_add_tick(struct offcpu_samples *samples, const struct tick *tick,
			     const struct map *open_waits)
{
	add_sums(samples, tick, open_waits);
	vector_for_each(direct, &tick->directs) {
		if (direct->duration_ns < samples->threshold_ns)
			continue;

		uint64_t *total_ns = direct->key.stack ? sum_of(samples, &direct->key) : NULL;

		if (total_ns && *total_ns >= direct->duration_ns) {
			*total_ns -= direct->duration_ns;
			write_direct(samples, direct);
		} else {
			samples->summed_directs++;
		}
	}
	if (samples->sums.count >= SUM_LIMIT)
		spill(samples);
}

void offcpu_samples_add_open_wait(struct offcpu_samples *samples, const struct open_wait *open_wait,
				  uint64_t until_ns)
{
	struct direct wait = open_wait_as_direct(open_wait, until_ns);

	if (!wait.open && wait.duration_ns >= samples->threshold_ns)
		write_direct(samples, &wait);
	else if (wait.open || !is_estimated(samples, open_wait))
		*sum_of(samples, &wait.key) += wait.duration_ns;
}

bool offcpu_samples_write_sums(struct offcpu_samples *samples)
{
	size_t size = MIN(samples->spill_size - samples->spill_copied, COPY_BYTES);
	uint64_t *total_ns = map_first(&samples->sums);

	if (size) {
		read_at(samples->spill_fd, buffer_extend(samples->out, size), size,
			samples->spill_copied);
		samples->spill_copied += size;
	} else if (total_ns) {
		write_sum(samples, samples->out, total_ns);
		remove_sum(samples, total_ns);
	}
	return size || total_ns;
}

void offcpu_samples_clear(struct offcpu_samples *samples)
{
	remove_sums(samples);
	if (samples->has_spill)
		close_fd(&samples->spill_fd);
}
