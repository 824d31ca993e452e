/* Writes the names that a recording needs on another machine. */
#include "recording/embedded_symbols.h"

#include "recording/synthesis.h"

void embedded_symbols_init(struct embedded_symbols *embedded, struct context *ctx,
			   struct encoder *encoder, const struct perf_events *events)
{
	struct address_range scheduler_text, lock_text;

	embedded->ctx = ctx;
	embedded->encoder = encoder;
	for (size_t i = 0; i < MIN(events->list.count, ARRAY_SIZE(embedded->address_fields)); i++) {
		const struct tracepoint *tracepoint = events->list.items[i]->tracepoint;

		if (tracepoint)
			embedded->address_fields[i] = tracepoint_field(
				tracepoint,
				starts_with(tracepoint->name, "lock:") ? "lock_addr" : "function");
	}
	if (kernel_symbols_problem(ctx->kernel_symbols))
		return;
	kernel_symbols_sections(ctx->kernel_symbols, &scheduler_text, &lock_text);
	wire_put_number(&encoder->record, SECTIONS_SCHEDULER_START, scheduler_text.start);
	wire_put_number(&encoder->record, SECTIONS_SCHEDULER_END, scheduler_text.end);
	wire_put_number(&encoder->record, SECTIONS_LOCK_START, lock_text.start);
	wire_put_number(&encoder->record, SECTIONS_LOCK_END, lock_text.end);
	encoder_add_record(encoder, PXTOP_RECORD_KERNEL_SECTIONS);
}

void embedded_symbols_free(struct embedded_symbols *embedded)
{
	map_clear(&embedded->symbols);
	map_clear(&embedded->cgroups);
}

static void write_symbol(struct embedded_symbols *embedded, uint64_t address)
{
	struct buffer *record = &embedded->encoder->record;
	scoped_buffer struct buffer names = { 0 };
	struct address_range range;
	bool is_new = false;

	if (kernel_symbols_extent(embedded->ctx->kernel_symbols, address, &range, &names))
		map_obtain(&embedded->symbols, &range.start, sizeof(range.start), 0, &is_new);
	if (!is_new)
		return;
	wire_put_number(record, SYMBOL_START, range.start);
	wire_put_number(record, SYMBOL_END, range.end);
	wire_put_text(record, SYMBOL_NAME, names.bytes);
	wire_put_text(record, SYMBOL_MODULE, names.bytes + strlen(names.bytes) + 1);
	encoder_add_record(embedded->encoder, PXTOP_RECORD_KERNEL_SYMBOL);
}

/* A return address is named by the byte before it. */
static void cover_address(struct embedded_symbols *embedded, uint64_t address)
{
	uint64_t *recent = &embedded->recent[(address * 0x9e3779b97f4a7c15 >> 40) %
					     ARRAY_SIZE(embedded->recent)];

	if (*recent == address || !is_kernel_address(address) ||
	    address >= (uint64_t)PERF_CONTEXT_MAX)
		return;
	*recent = address;
	write_symbol(embedded, address);
	write_symbol(embedded, address - 1);
}

uint64_t embedded_symbols_add_cgroup(struct embedded_symbols *embedded, const char *path)
{
	bool is_new;
	uint64_t *id = map_obtain(&embedded->cgroups, &path, sizeof(path), sizeof(*id), &is_new);

	if (is_new && path && (*id = cgroups_id(&embedded->ctx->cgroups, path)))
		synthesize_cgroup(embedded->encoder->out, *id, path);
	return *id;
}

void embedded_symbols_add_sample(struct embedded_symbols *embedded,
				 const struct perf_record *sample)
{
	struct context *ctx = embedded->ctx;

	if (sample->cgroup_id && sample->cgroup_id != embedded->recent_cgroup) {
		embedded->recent_cgroup = sample->cgroup_id;
		embedded_symbols_add_cgroup(
			embedded, cgroups_path(&ctx->cgroups, &ctx->names, sample->cgroup_id));
	}
	if (!sample->event->tracepoint ||
	    sample->event->index >= ARRAY_SIZE(embedded->address_fields))
		return;
	cover_address(embedded,
		      field_number(embedded->address_fields[sample->event->index], &sample->raw));
	for (struct cursor chain = sample->chain; chain.left;)
		cover_address(embedded, cursor_u64(&chain));
}
