/* The fields that only the c2c view has in JSON. */
#include "export/json_lines.h"

#include <inttypes.h>

#include "export/export.h"
#include "views/c2c/words.h"

static void write_number(FILE *out, const char *name, bool is_known, uint64_t number)
{
	if (is_known)
		fprintf(out, ",\"%s\":%" PRIu64, name, number);
	else
		fprintf(out, ",\"%s\":null", name);
}

static void write_text(FILE *out, const char *name, const char *text)
{
	fprintf(out, ",\"%s\":", name);
	json_write_string(out, text);
}

void json_write_engine(FILE *out, enum engine engine, const struct row *summary)
{
	bool is_hardware = engine == ENGINE_HARDWARE;

	write_text(out, "engine", engine_name(engine));
	fprintf(out, ",\"stats\":{\"records\":%" PRIu64, summary->stats.count);
	write_number(out, "loads", true, row_counter(summary, MEMORY_LOADS));
	write_number(out, "stores", true, row_counter(summary, MEMORY_STORES));
	write_number(out, "hitm_local", is_hardware, row_counter(summary, LOAD_LOCAL_HITM));
	write_number(out, "hitm_remote", is_hardware, row_counter(summary, LOAD_REMOTE_HITM));
	write_number(out, "peer", is_hardware, row_peer_hits(summary));
	write_number(out, "undecoded", !is_hardware, row_counter(summary, MEMORY_UNDECODED));
	fputc('}', out);
}

static void write_access(FILE *out, const struct line_access *access, bool is_hardware)
{
	const struct frame *code = access->function, *source = access->source;
	scoped_buffer struct buffer field = { 0 };

	fprintf(out, "{\"offset\":%" PRIu32 ",\"write\":%s", access->shape.offset,
		access->shape.write ? "true" : "false");
	write_number(out, "size", access->shape.size, access->shape.size);
	write_number(out, "pid", true, access->pid);
	write_number(out, "tid", true, access->tid);
	write_text(out, "comm", access->comm);
	fputs(",\"cpus\":[", out);
	vector_for_each(cpu, &access->cpus)
		fprintf(out, "%s%" PRIu32, cpu == access->cpus.items ? "" : ",", *cpu);
	fputc(']', out);
	write_number(out, "samples", true, access->samples);
	write_number(out, "hits", !is_hardware, access->counters[MEMORY_WATCH_HITS]);
	write_number(out, "hitm", is_hardware,
		     access->counters[LOAD_LOCAL_HITM] + access->counters[LOAD_REMOTE_HITM]);
	access_describe_field(access, &field);
	write_text(out, "field", field.bytes);
	write_text(out, "symbol", code ? code->symbol : NULL);
	write_number(out, "code_offset", code, code ? code->offset : 0);
	write_text(out, "object", code ? code->object : NULL);
	write_text(out, "file", source ? source->file : NULL);
	write_number(out, "line", source && source->file, source ? source->line : 0);
	fputc('}', out);
}

void json_write_line(FILE *out, const struct cache_line *line)
{
	scoped_buffer struct buffer advice = { 0 };

	line_advise(line, &advice);
	write_text(out, "advice", advice.bytes);
	fputs(",\"accesses\":[", out);
	vector_for_each(access, &line->accesses) {
		fputs(access == line->accesses.items ? "" : ",", out);
		write_access(out, access, line->engine == ENGINE_HARDWARE);
	}
	fputc(']', out);
}
