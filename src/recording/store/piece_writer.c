/* Frames and compresses the blocks of a piece. */
#include "recording/store/piece_writer.h"

#include <endian.h>
#include <sys/utsname.h>
#include <zlib.h>

#include "base/file.h"
#include "recording/format.h"
#include "recording/store/format.h"

#define COMMAND_LINE_LIMIT 4096
/* The window reaches back to the same thread's entries in the block before, in about 1 MiB. */
#define COMPRESSION_LEVEL 3
#define WINDOW_LOG 18
#define TABLE_LOG 15

void read_boot_id(struct buffer *id)
{
	read_file(id, "/proc/sys/kernel/random/boot_id");
	buffer_truncate(id, strcspn(buffer_text(id), "\n"));
}

void piece_describe_run(struct buffer *fields, const ticked_views *views, char *const *arguments,
			struct store_limits limits)
{
	scoped_buffer struct buffer text = { 0 };
	struct cpu_list online = { 0 };
	struct utsname system;

	uname(&system);
	wire_put_text(fields, PIECE_RECORDER, PACKAGE_STRING);
	wire_put_text(fields, PIECE_HOSTNAME, system.nodename);
	wire_put_text(fields, PIECE_RELEASE, system.release);
	wire_put_text(fields, PIECE_ARCHITECTURE, system.machine);
	/* A command's own arguments may hold secrets, and a store may be shared. */
	for (; *arguments && strcmp(*arguments, "--") != 0; arguments++)
		buffer_printf(&text, "%s%s", text.size ? " " : "", *arguments);
	buffer_truncate(&text, COMMAND_LINE_LIMIT);
	wire_put_text(fields, PIECE_COMMAND_LINE, text.bytes);
	read_boot_id(&text);
	wire_put_text(fields, PIECE_BOOT_ID, text.bytes);
	cpu_list_read(&online, "online");
	wire_put_number(fields, PIECE_CPU_COUNT, cpu_list_end(&online));
	wire_put_number(fields, PIECE_KEEP, limits.keep_ns);
	wire_put_number(fields, PIECE_MAX_BYTES, limits.max_bytes);
	vector_for_each(view, views) {
		buffer_truncate(&text, 0);
		wire_put_text(&text, VIEW_NAME, view->name);
		wire_put_number(&text, VIEW_THRESHOLD, view->threshold_ns);
		wire_put_bytes(fields, PIECE_VIEW, text.bytes, text.size);
	}
}

static void put_frame(struct piece_writer *writer, const struct buffer *head,
		      const struct buffer *body, struct buffer *out)
{
	size_t start = out->size;

	buffer_put_u32(out, 0);
	buffer_put_u32(out, htole32((uint32_t)head->size));
	buffer_put_u32(out, htole32((uint32_t)body->size));
	buffer_append(out, buffer_text(head), head->size);
	buffer_append(out, buffer_text(body), body->size);

	size_t checked = start + sizeof(uint32_t);
	uint32_t crc =
		htole32((uint32_t)crc32_z(0, (uint8_t *)out->bytes + checked, out->size - checked));

	memcpy(out->bytes + start, &crc, sizeof(crc));
	writer->size += out->size - start;
}

void piece_writer_begin(struct piece_writer *writer, const struct buffer *run, uint64_t start_ns,
			struct clock_anchor anchor, struct buffer *out)
{
	scoped_buffer struct buffer head = { 0 };

	if (!writer->compressor)
		writer->compressor = ZSTD_createCCtx();
	if (!writer->compressor)
		memory_exhausted();
	ZSTD_CCtx_reset(writer->compressor, ZSTD_reset_session_only);
	ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
	ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_windowLog, WINDOW_LOG);
	ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_hashLog, TABLE_LOG);
	ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_chainLog, TABLE_LOG);

	wire_put_number(&head, PIECE_VERSION, STORE_VERSION);
	wire_put_number(&head, PIECE_START, start_ns);
	wire_put_number(&head, PIECE_MONOTONIC, anchor.time_ns);
	wire_put_number(&head, PIECE_WALL, anchor.wall_ns);
	buffer_append(&head, buffer_text(run), run->size);
	buffer_append(out, PIECE_MAGIC, PIECE_MAGIC_BYTES);
	writer->size = PIECE_MAGIC_BYTES;
	put_frame(writer, &head, &(struct buffer){ 0 }, out);
}

static void compress_and_flush(ZSTD_CCtx *compressor, const struct buffer *records,
			       struct buffer *body)
{
	ZSTD_inBuffer input = { .src = records->bytes, .size = records->size };

	for (size_t left = 1; left;) {
		size_t room = ZSTD_CStreamOutSize(), start = body->size;
		ZSTD_outBuffer output = { .dst = buffer_extend(body, room), .size = room };

		left = ZSTD_compressStream2(compressor, &output, &input, ZSTD_e_flush);
		/* With these parameters, nothing else can go wrong. */
		if (ZSTD_isError(left))
			memory_exhausted();
		buffer_truncate(body, start + output.pos);
	}
}

void piece_writer_add_block(struct piece_writer *writer, struct window window,
			    const struct buffer *records, const struct finding_log *findings,
			    view_namer *name_of, struct buffer *out)
{
	scoped_buffer struct buffer head = { 0 };
	scoped_buffer struct buffer body = { 0 };

	wire_put_number(&head, BLOCK_START, window.start_ns);
	wire_put_number(&head, BLOCK_END, window.end_ns);
	wire_put_number(&head, BLOCK_RECORDS_SIZE, records->size);
	vector_for_each(finding, &findings->list) {
		scoped_buffer struct buffer fields = { 0 };

		finding_write(&fields, finding, name_of);
		wire_put_bytes(&head, BLOCK_FINDING, fields.bytes, fields.size);
	}
	compress_and_flush(writer->compressor, records, &body);
	put_frame(writer, &head, &body, out);
}

void piece_writer_free(struct piece_writer *writer)
{
	ZSTD_freeCCtx(writer->compressor);
	writer->compressor = NULL;
}
