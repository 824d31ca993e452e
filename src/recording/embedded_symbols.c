/* Writes the names that a recording needs on another machine. */
#include "recording/embedded_symbols.h"

#include "recording/synthesis.h"

void glossary_init(struct glossary *glossary, struct context *ctx, struct notebook *notebook,
		   const struct perf_events *events)
{
	struct address_range scheduler_text, lock_text;

	glossary->ctx = ctx;
	glossary->notebook = notebook;
	for (size_t i = 0; i < MIN(events->list.count, ARRAY_SIZE(glossary->address_fields)); i++) {
		const struct tracepoint *tracepoint = events->list.items[i]->tracepoint;

		if (tracepoint)
			glossary->address_fields[i] = tracepoint_field(
				tracepoint,
				starts_with(tracepoint->name, "lock:") ? "lock_addr" : "function");
	}
	if (kernel_symbols_problem(ctx->kernel_symbols))
		return;
	kernel_symbols_sections(ctx->kernel_symbols, &scheduler_text, &lock_text);
	wire_put_number(&notebook->note, SECTIONS_SCHEDULER_START, scheduler_text.start);
	wire_put_number(&notebook->note, SECTIONS_SCHEDULER_END, scheduler_text.end);
	wire_put_number(&notebook->note, SECTIONS_LOCK_START, lock_text.start);
	wire_put_number(&notebook->note, SECTIONS_LOCK_END, lock_text.end);
	notebook_add(notebook, NOTE_KERNEL_SECTIONS);
}

void glossary_free(struct glossary *glossary)
{
	map_clear(&glossary->symbols);
	map_clear(&glossary->cgroups);
}

static void write_symbol(struct glossary *glossary, uint64_t address)
{
	struct buffer *note = &glossary->notebook->note;
	scoped_buffer struct buffer names = { 0 };
	struct address_range range;
	bool is_new = false;

	if (kernel_symbols_extent(glossary->ctx->kernel_symbols, address, &range, &names))
		map_obtain(&glossary->symbols, &range.start, sizeof(range.start), 0, &is_new);
	if (!is_new)
		return;
	wire_put_number(note, SYMBOL_START, range.start);
	wire_put_number(note, SYMBOL_END, range.end);
	wire_put_text(note, SYMBOL_NAME, names.bytes);
	wire_put_text(note, SYMBOL_MODULE, names.bytes + strlen(names.bytes) + 1);
	notebook_add(glossary->notebook, NOTE_KERNEL_SYMBOL);
}

/* A return address is named by the byte before it. */
static void cover_address(struct glossary *glossary, uint64_t address)
{
	uint64_t *recent = &glossary->recent[(address * 0x9e3779b97f4a7c15 >> 40) %
					     ARRAY_SIZE(glossary->recent)];

	if (*recent == address || !(address >> 63) || address >= (uint64_t)PERF_CONTEXT_MAX)
		return;
	*recent = address;
	write_symbol(glossary, address);
	write_symbol(glossary, address - 1);
}

uint64_t glossary_cover_cgroup(struct glossary *glossary, const char *path)
{
	bool is_new;
	uint64_t *id = map_obtain(&glossary->cgroups, &path, sizeof(path), sizeof(*id), &is_new);

	if (is_new && path && (*id = cgroups_id(&glossary->ctx->cgroups, path)))
		synthesize_cgroup(glossary->notebook->out, *id, path);
	return *id;
}

void glossary_cover_sample(struct glossary *glossary, const struct perf_record *sample)
{
	struct context *ctx = glossary->ctx;

	if (sample->cgroup_id && sample->cgroup_id != glossary->recent_cgroup) {
		glossary->recent_cgroup = sample->cgroup_id;
		glossary_cover_cgroup(glossary,
				      cgroups_path(&ctx->cgroups, &ctx->names, sample->cgroup_id));
	}
	if (!sample->event->tracepoint ||
	    sample->event->index >= ARRAY_SIZE(glossary->address_fields))
		return;
	cover_address(glossary,
		      field_number(glossary->address_fields[sample->event->index], &sample->raw));
	for (struct cursor chain = sample->chain; chain.left;)
		cover_address(glossary, cursor_u64(&chain));
}
