/* The fields that only the c2c view has in JSON. */
#include "views/c2c/json.h"

#include <inttypes.h>

#include "export/json.h"
#include "views/c2c/engine.h"
#include "views/c2c/words.h"

void c2c_add_json_engine(FILE *out, const struct view_data *data, const struct table *table)
{
	const struct row *summary = &table->summary;
	enum engine engine = c2c_engine(data);
	bool is_hardware = engine == ENGINE_HARDWARE;

	json_add_text(out, "engine", engine_name(engine));
	fprintf(out, ",\"stats\":{\"records\":%" PRIu64, summary->stats.count);
	json_add_number(out, "loads", true, row_counter(summary, MEMORY_LOADS));
	json_add_number(out, "stores", true, row_counter(summary, MEMORY_STORES));
	json_add_number(out, "hitm_local", is_hardware, row_counter(summary, LOAD_LOCAL_HITM));
	json_add_number(out, "hitm_remote", is_hardware, row_counter(summary, LOAD_REMOTE_HITM));
	json_add_number(out, "peer", is_hardware, row_peer_hits(summary));
	json_add_number(out, "undecoded", !is_hardware, row_counter(summary, MEMORY_UNDECODED));
	fputc('}', out);
}

static void write_access(FILE *out, const struct line_access *access, bool is_hardware)
{
	const struct frame *code = access->function, *source = access->source;
	scoped_buffer struct buffer field = { 0 };

	fprintf(out, "{\"offset\":%" PRIu32 ",\"write\":%s", access->shape.offset,
		access->shape.write ? "true" : "false");
	json_add_number(out, "size", access->shape.size, access->shape.size);
	json_add_number(out, "pid", true, access->pid);
	json_add_number(out, "tid", true, access->tid);
	json_add_text(out, "comm", access->comm);
	fputs(",\"cpus\":[", out);
	vector_for_each(cpu, &access->cpus)
		fprintf(out, "%s%" PRIu32, cpu == access->cpus.items ? "" : ",", *cpu);
	fputc(']', out);
	json_add_number(out, "samples", true, access->samples);
	json_add_number(out, "hits", !is_hardware, access->counters[MEMORY_WATCH_HITS]);
	json_add_number(out, "hitm", is_hardware,
			access->counters[LOAD_LOCAL_HITM] + access->counters[LOAD_REMOTE_HITM]);
	access_describe_field(access, &field);
	json_add_text(out, "field", field.bytes);
	json_add_text(out, "symbol", code ? code->symbol : NULL);
	json_add_number(out, "code_offset", code, code ? code->offset : 0);
	json_add_text(out, "object", code ? code->object : NULL);
	json_add_text(out, "file", source ? source->file : NULL);
	json_add_number(out, "line", source && source->file, source ? source->line : 0);
	fputc('}', out);
}

void c2c_add_json_line(FILE *out, const struct row *row)
{
	const struct cache_line *line = line_of(row);
	scoped_buffer struct buffer advice = { 0 };

	line_advise(line, &advice);
	json_add_text(out, "advice", advice.bytes);
	fputs(",\"accesses\":[", out);
	vector_for_each(access, &line->accesses) {
		fputs(access == line->accesses.items ? "" : ",", out);
		write_access(out, access, line->engine == ENGINE_HARDWARE);
	}
	fputc(']', out);
}
