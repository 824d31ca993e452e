/* What all BPF collectors do alike: loading, draining the ring, and counting losses. */
#include "collect/bpf/collector.h"

#include <errno.h>
#include <unistd.h>

#include "base/limits.h"

/* Bounds one drain, so that a flood of records cannot hold up the event loop. */
#define BYTES_PER_WAKEUP (512U << 10)

_Static_assert(FILTER_CPUS == CPU_LIMIT, "the CPU filter is copied whole");

static int read_record(void *context, void *record, size_t size)
{
	struct collector *collector = context;

	collector->type->read_record(collector, record, size);
	collector->bytes_left -= MIN(size, collector->bytes_left);
	/* libbpf reads until the ring is empty, which under a flood is never, or until an error. */
	return collector->bytes_left ? 0 : -EAGAIN;
}

static void size_counter_tables(const struct context *ctx, const struct collector_parts *parts)
{
	struct counter_layout *layout = &parts->settings->counters;
	struct cpu_list online = { 0 };

	*layout = counter_layout_for(&parts->counters, ctx->cpu_count,
				     cpu_list_read(&online, "online") ? online.count
								      : ctx->cpu_count);
	bpf_map__set_max_entries(parts->tables, counter_slot_count(*layout, ctx->cpu_count));
	bpf_map__set_max_entries(parts->indexes, table_number(ctx->cpu_count, 0));
}

static void configure(const struct context *ctx, const struct collector_parts *parts)
{
	const struct target *target = &ctx->target;
	struct settings *settings = parts->settings;

	settings->cgroup_id = target->cgroup.id;
	settings->cgroup_hierarchy = target->cgroup.hierarchy;
	settings->ring_bytes = parts->ring_bytes;
	settings->exact = ctx->options.exact;
	settings->counts_parked = ctx->options.counts_parked;
	settings->page_shift = (uint32_t)__builtin_ctzl((unsigned long)sysconf(_SC_PAGESIZE));
	if (ctx->target_marker)
		settings->namespace = target_marker_namespace(ctx->target_marker);
	settings->whole_machine = target_is_machine(target) && in_initial_pid_namespace();
	settings->some_cpus = target->cpus.count;
	memcpy(settings->cpus, target->cpus.bits, sizeof(settings->cpus));
	bpf_map__set_max_entries(parts->ring, parts->ring_bytes);
	bpf_map__set_max_entries(parts->cpus, ctx->cpu_count);
	if (parts->tables)
		size_counter_tables(ctx, parts);
}

bool collector_load(struct collector *collector, const struct collector_parts *parts,
		    struct error *error)
{
	struct programs *programs = &collector->programs;
	struct counter_tables *tables = &collector->tables;

	configure(collector->ctx, parts);
	if (!programs_load(programs, parts->skeleton, collector->ctx->features.btf,
			   &collector->ctx->shared_maps, error))
		return false;
	tables->cpu_count = collector->ctx->cpu_count;
	tables->cpu_size = bpf_map__value_size(parts->cpus);
	tables->cpus = programs_map(programs, parts->cpus);
	if (tables->cpus && parts->tables) {
		tables->slot_size = bpf_map__value_size(parts->tables);
		tables->layout = parts->settings->counters;
		tables->indexes = programs_map(programs, parts->indexes);
		tables->slots = programs_map(programs, parts->tables);
	}
	if (!tables->cpus || (parts->tables && (!tables->slots || !tables->indexes)))
		return programs_fail(error, "share memory with");
	collector->ring_bytes = parts->ring_bytes;
	collector->ring = ring_buffer__new(bpf_map__fd(parts->ring), read_record, collector, NULL);
	if (!collector->ring)
		return programs_fail(error, "share memory with");

	struct bursts *bursts = &collector->ctx->governor.bursts;

	bursts->meters_fd = shared_maps_find(&collector->ctx->shared_maps, "shared_meters");
	return hooks_add_tracepoints(&bursts->hooks, collector, programs->object) ||
	       programs_fail(error, "attach");
}

static void destroy(struct source *source)
{
	struct collector *collector = (void *)source;

	hooks_remove_owner(collector_hooks(collector), collector);
	ring_buffer__free(collector->ring);
	programs_close(&collector->programs);
	collector->type->unload(collector);
	free(collector);
}

/*
 * The totals since loading. A hook that the kernel skipped as recursive is a lost event, unless
 * pxtop's own ring caused it.
 */
static struct losses losses_so_far(const struct collector *collector)
{
	struct losses losses = { .lost = collector->user_space_lost };
	uint64_t misses = programs_misses(&collector->programs), own_misses = 0;

	for (uint32_t cpu = 0; cpu < collector->tables.cpu_count; cpu++) {
		const struct cpu_common *common = counter_tables_cpu(&collector->tables, cpu);

		losses.lost += common->lost;
		losses.unmatched += common->unmatched;
		losses.direct_dropped += common->direct_dropped;
		own_misses += common->own_misses;
	}
	losses.lost += collector_hooks(collector)->failures;
	losses.lost += misses - MIN(misses, own_misses);
	/* The two counts of misses are read at different times, and the total must not fall. */
	losses.lost = MAX(losses.lost, collector->reported.lost);
	return losses;
}

static void begin(struct source *source, uint64_t start_ns)
{
	struct collector *collector = (void *)source;

	/* Ends that came before now had no begins, and that is no loss. */
	collector->reported = losses_so_far(collector);
	__atomic_store_n(&collector->tables.control->start_ns, start_ns, __ATOMIC_SEQ_CST);
	if (collector->type->begin)
		collector->type->begin(collector);
}

static void set_threshold(struct source *source, uint64_t threshold_ns)
{
	struct collector *collector = (void *)source;

	__atomic_store_n(&collector->tables.control->threshold_ns, threshold_ns, __ATOMIC_RELAXED);
}

static void drain(struct collector *collector, size_t bytes)
{
	collector->bytes_left = bytes;
	ring_buffer__consume(collector->ring);
}

static void drain_some(struct source *source)
{
	drain((void *)source, BYTES_PER_WAKEUP);
}

void collector_drain_all(struct collector *collector)
{
	drain(collector, collector->ring_bytes);
}

/* The entries of groups that ran in bursts stand for the whole tick. */
static void scale_entries(struct collector *collector)
{
	const struct governor *governor = &collector->ctx->governor;

	if (!collector->type->group_of || !governor->coverage.bursting_groups)
		return;
	map_for_each(struct stats, entry, &collector->aggregator->tick.entries) {
		enum hook_group group = collector->type->group_of(map_key(entry));

		if (governor_scales(governor, group))
			stats_scale(entry,
				    governor_scale(governor, group, stats_average_ns(entry)));
	}
}

static void tick(struct source *source, uint64_t end_ns, enum flush_mode mode)
{
	struct collector *collector = (void *)source;

	aggregator_end_tick(collector->aggregator, end_ns);
	collector->type->flush(collector, mode);
	collector_drain_all(collector);
	scale_entries(collector);
	if (collector->type->finish)
		collector->type->finish(collector);

	struct losses losses = losses_so_far(collector);
	const struct losses *before = &collector->reported;
	const struct coverage *coverage = &collector->ctx->governor.coverage;
	struct losses change = { .lost = losses.lost - before->lost,
				 .direct_dropped = losses.direct_dropped - before->direct_dropped,
				 .untraced_ns = coverage->untraced_ns };

	if (collector_hooks(collector)->failures)
		context_warn(collector->ctx,
			     "some events were lost, since a hook could not be attached again. "
			     "Raise the limit on open files (ulimit -n), or give --overhead off");
	/* Each edge of a burst cuts some pairs in two. */
	if (!coverage->bursting_groups)
		change.unmatched = losses.unmatched - before->unmatched;
	aggregator_add_losses(collector->aggregator, &change);
	collector->reported = losses;
}

static void close_tick(struct source *source)
{
	aggregator_close_tick(((struct collector *)source)->aggregator);
}

static const struct source_type bpf_source = {
	.name = "bpf",
	.begin = begin,
	.set_threshold = set_threshold,
	.drain = drain_some,
	.tick = tick,
	.close_tick = close_tick,
	.destroy = destroy,
};

struct source *collector_create(const struct collector_type *type, struct context *ctx,
				struct aggregator *aggregator, struct error *error)
{
	errno = 0;
	if (!check_tracing(&ctx->features, type->tracepoints, error)) {
		/* A resource limit, and not a missing feature, kept the BTF from being read. */
		if (limit_remedy(errno))
			programs_fail(error, "load");
		return NULL;
	}

	struct collector *collector = must_zalloc(type->size);

	collector->type = type;
	collector->ctx = ctx;
	collector->aggregator = aggregator;
	if (!type->load(collector, error)) {
		int code = errno;

		destroy(&collector->source);
		errno = code;
		return NULL;
	}
	hooks_add_owner(collector_hooks(collector),
			(struct hook_owner){ .owner = collector,
					     .control = &collector->tables.control->bursts,
					     .forget = type->forget });
	collector->source = (struct source){ .type = &bpf_source,
					     .fd = ring_buffer__epoll_fd(collector->ring) };
	return &collector->source;
}
