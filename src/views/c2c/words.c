/* A cache line in words and in a picture. */
#include "views/c2c/words.h"

#include <inttypes.h>
#include <string.h>

#include "symbols/brief_name.h"

#define FIELDS_NAMED 3
#define LABEL_WIDTH 15
#define CELL_LIMIT 40

const char *sharing_name(enum sharing sharing)
{
	static const char *const names[] = { [SHARING_UNCONFIRMED] = "unconfirmed",
					     [SHARING_FALSE] = "false",
					     [SHARING_TRUE] = "true",
					     [SHARING_MIXED] = "mixed" };

	return names[sharing];
}

bool access_describe_field(const struct line_access *access, struct buffer *out)
{
	if (!access->data || !access->data->symbol)
		return false;
	buffer_puts(out, access->data->symbol);
	if (access->data->offset)
		buffer_printf(out, "+0x%" PRIx64, access->data->offset);
	return true;
}

void access_describe_cpus(const struct line_access *access, struct buffer *out)
{
	struct cpu_list cpus = { 0 };

	vector_for_each(cpu, &access->cpus)
		cpus.bits[*cpu % CPU_LIMIT / 64] |= UINT64_C(1) << *cpu % 64;
	cpu_list_format(&cpus, out);
}

static void list_fields(const struct cache_line *line, uint64_t bytes, bool is_brief,
			struct buffer *out)
{
	size_t count = 0;

	vector_for_each(access, &line->accesses) {
		if (!(bytes >> access->shape.offset & 1))
			continue;
		bytes &= ~access_bytes(access->shape);
		if (count++ >= FIELDS_NAMED)
			continue;
		buffer_puts(out, count > 1 ? ", " : "");

		scoped_buffer struct buffer field = { 0 };

		if (!access_describe_field(access, &field))
			buffer_printf(out, "byte %" PRIu32, access->shape.offset);
		else if (is_brief)
			variable_name_briefly(out, buffer_text(&field));
		else
			buffer_puts(out, buffer_text(&field));
	}
	if (count > FIELDS_NAMED)
		buffer_printf(out, " and %zu more", count - FIELDS_NAMED);
}

void line_describe_fields(const struct cache_line *line, uint64_t bytes, struct buffer *out)
{
	list_fields(line, bytes, false, out);
}

void line_say_fields(const struct cache_line *line, uint64_t bytes, struct buffer *out)
{
	list_fields(line, bytes, true, out);
}

bool line_describe_variable(const struct cache_line *line, struct buffer *out)
{
	const struct line_access *heaviest = NULL;

	vector_for_each(access, &line->accesses) {
		if (access->data && access->data->symbol &&
		    (!heaviest || access->samples > heaviest->samples))
			heaviest = access;
	}
	if (heaviest)
		buffer_append(out, heaviest->data->symbol, strcspn(heaviest->data->symbol, ".["));
	return heaviest;
}

static const char *why_unconfirmed(const struct cache_line *line)
{
	if (line->engine == ENGINE_HARDWARE)
		return "Too few samples show who writes this line: record for longer.";
	if (line->is_kernel)
		return "Several threads use this line and it is written, but the kernel's memory "
		       "cannot be watched: judge by the offsets.";
	if (line->was_watched)
		return "Several threads use this line, but were not seen on it at the same moment: "
		       "they may take turns, or share a CPU.";
	return "Time is spent at this line, but it has not been watched, and may be private or "
	       "only read.";
}

void line_advise(const struct cache_line *line, struct buffer *out)
{
	switch (line->sharing) {
	case SHARING_FALSE:
		buffer_puts(out, "The threads use different bytes (");
		line_say_fields(line, line->own_bytes, out);
		buffer_puts(out,
			    "): give each thread's data a line of its own, as with alignas(64).");
		break;
	case SHARING_TRUE:
		buffer_puts(out, "The threads use the same bytes (");
		line_say_fields(line, line->common_bytes, out);
		buffer_puts(out, "), so padding will not help: keep a copy for each thread, or "
				 "update it less often.");
		break;
	case SHARING_MIXED:
		buffer_puts(out, "Move what only some threads use (");
		line_say_fields(line, line->own_bytes, out);
		buffer_puts(out, ") off the line of the rest (");
		line_say_fields(line,
				line->common_bytes & ~line->own_bytes
					? line->common_bytes & ~line->own_bytes
					: ~line->own_bytes,
				out);
		buffer_puts(out, "), though padding cannot help where threads use the same bytes.");
		break;
	case SHARING_UNCONFIRMED:
		buffer_puts(out, why_unconfirmed(line));
		break;
	}
}

static const char *byte_symbol(const struct line_thread *thread, int byte)
{
	if (thread->written >> byte & 1)
		return "W";
	if (thread->touched >> byte & 1)
		return "r";
	return ".";
}

void line_draw_bytes(const struct cache_line *line, word_list *lines)
{
	struct buffer text = { 0 };

	buffer_printf(&text, "%-*s", LABEL_WIDTH, "W write r read");
	for (int byte = 0; byte < LINE_BYTES; byte += 8)
		buffer_printf(&text, "%-*d", byte + 8 < LINE_BYTES ? 8 : 0, byte);
	vector_push(lines, text.bytes);
	vector_for_each(thread, &line->threads) {
		scoped_free char *label =
			must_asprintf("%" PRIu32 " %s", thread->tid, thread->comm);

		text = (struct buffer){ 0 };
		text_append_fitted(&text, label, LABEL_WIDTH - 1, ALIGN_LEFT);
		buffer_puts(&text, " ");
		for (int byte = 0; byte < LINE_BYTES; byte++)
			buffer_puts(&text, byte_symbol(thread, byte));
		vector_push(lines, text.bytes);
	}
}

enum cell {
	CELL_OFFSET,
	CELL_SIZE,
	CELL_USE,
	CELL_SAMPLES,
	CELL_EVIDENCE,
	CELL_TID,
	CELL_CPUS,
	CELL_FIELD,
	CELL_CODE,
	CELL_SOURCE,
	CELLS,
};

static void fill_cells(const struct cache_line *line, const struct line_access *access,
		       struct buffer *cells)
{
	const uint64_t *counters = access->counters;

	buffer_printf(&cells[CELL_OFFSET], "%" PRIu32, access->shape.offset);
	buffer_printf(&cells[CELL_SIZE], access->shape.size ? "%" PRIu32 : "-", access->shape.size);
	buffer_puts(&cells[CELL_USE], access->shape.write ? "W" : "r");
	buffer_printf(&cells[CELL_SAMPLES], "%" PRIu64, access->samples);
	buffer_printf(&cells[CELL_EVIDENCE], "%" PRIu64,
		      line->engine == ENGINE_HARDWARE
			      ? counters[LOAD_LOCAL_HITM] + counters[LOAD_REMOTE_HITM]
			      : counters[MEMORY_WATCH_HITS]);
	buffer_printf(&cells[CELL_TID], "%" PRIu32, access->tid);
	access_describe_cpus(access, &cells[CELL_CPUS]);
	if (!access_describe_field(access, &cells[CELL_FIELD]))
		buffer_puts(&cells[CELL_FIELD], "-");
	if (access->function)
		frame_describe(&cells[CELL_CODE], access->function);
	if (access->source && access->source->file)
		buffer_printf(&cells[CELL_SOURCE], "%s:%" PRIu32, base_name(access->source->file),
			      access->source->line);
}

void line_tabulate(const struct cache_line *line, word_list *lines)
{
	const char *const titles[CELLS] = { "AT",
					    "SIZE",
					    "",
					    "SAMPLES",
					    line->engine == ENGINE_HARDWARE ? "HITM" : "HITS",
					    "TID",
					    "CPUS",
					    "FIELD",
					    "CODE",
					    "SOURCE" };
	size_t count = (line->accesses.count + 1) * CELLS, widths[CELLS] = { 0 };
	scoped_free struct buffer *cells = must_zalloc(count * sizeof(*cells));
	struct buffer text = { 0 };

	for (size_t i = 0; i < CELLS; i++)
		buffer_puts(&cells[i], titles[i]);
	for (size_t i = 0; i < line->accesses.count; i++)
		fill_cells(line, &line->accesses.items[i], &cells[(i + 1) * CELLS]);
	for (size_t i = 0; i < count; i++)
		widths[i % CELLS] =
			CLAMP(text_width(buffer_text(&cells[i])), widths[i % CELLS], CELL_LIMIT);
	for (size_t i = 0; i < count; i++) {
		if (i % CELLS == CELL_SOURCE) {
			text_append_safe(&text, buffer_text(&cells[i]));
			vector_push(lines, text.bytes);
			text = (struct buffer){ 0 };
		} else {
			text_append_fitted(&text, buffer_text(&cells[i]), widths[i % CELLS],
					   i % CELLS < CELL_CPUS ? ALIGN_RIGHT : ALIGN_LEFT);
			buffer_puts(&text, " ");
		}
		buffer_free(&cells[i]);
	}
}
