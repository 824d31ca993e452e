/*
 * A libFuzzer harness that reads its input as a store. Checksums and compression would keep nearly
 * every change from the parsers behind them, so most inputs are given both here: they are a list of
 * fields, of which each is one of enum part.
 */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "base/file.h"
#include "cli/info.h"
#include "cli/parse.h"
#include "recording/store/format.h"
#include "recording/store/layout.h"
#include "session/batch.h"

enum part {
	PART_PIECE = 1, /* the head of a piece. Its tier is the number that came last */
	PART_BLOCK,	/* the head of a block, without the size of its records */
	PART_RECORDS,	/* which complete that block */
	PART_RAW,	/* bytes to append to the piece as they are */
	PART_TIER,
};

#define DIRECTORY "/tmp/store"
#define PIECE_LIMIT 16

static const char *const lines[] = {
	"--format json --threshold 0 --off-cpu-thresh 0",
	"wall --format folded --interval 1 --count 4",
	"--batch -v --group-by thread -p 7,100",
	"threads --format json --since 2020-01-01 --until now",
	"info",
};

struct builder {
	struct piece_name name;
	struct buffer piece, block;
	enum tier tier;
	size_t pieces;
};

static void add_frame(struct buffer *piece, const struct buffer *head, const void *body,
		      size_t size)
{
	scoped_buffer struct buffer rest = { 0 };

	buffer_put_u32(&rest, (uint32_t)head->size);
	buffer_put_u32(&rest, (uint32_t)size);
	buffer_append(&rest, buffer_text(head), head->size);
	buffer_append(&rest, body, size);
	buffer_put_u32(piece, (uint32_t)crc32_z(0, (uint8_t *)rest.bytes, rest.size));
	buffer_append(piece, rest.bytes, rest.size);
}

static void end_piece(struct builder *builder)
{
	if (!builder->piece.size || builder->pieces++ >= PIECE_LIMIT)
		return;

	scoped_free char *path = must_asprintf(DIRECTORY "/%s", builder->name.text);
	scoped_fd int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);

	if (!write_whole(fd, builder->piece.bytes, builder->piece.size))
		abort();
}

static void add_part(struct builder *builder, const struct wire_field *part)
{
	scoped_buffer struct buffer bytes = { 0 };
	struct wire_message head;

	if (part->bytes.left)
		buffer_append(&bytes, part->bytes.next, part->bytes.left);
	if (part->field == PART_TIER) {
		builder->tier = part->number % TIERS;
	} else if (part->field == PART_PIECE) {
		end_piece(builder);
		wire_read(part->bytes, &head);
		builder->name = piece_name_of(builder->tier, wire_number(&head, PIECE_START), 0);
		buffer_truncate(&builder->piece, 0);
		buffer_puts(&builder->piece, PIECE_MAGIC);
		add_frame(&builder->piece, &bytes, "", 0);
	} else if (part->field == PART_BLOCK) {
		buffer_truncate(&builder->block, 0);
		buffer_append(&builder->block, buffer_text(&bytes), bytes.size);
	} else if (part->field == PART_RECORDS && builder->piece.size) {
		size_t room = ZSTD_compressBound(bytes.size);
		scoped_free char *body = must_malloc(room);

		wire_put_number(&builder->block, BLOCK_RECORDS_SIZE, bytes.size);
		add_frame(&builder->piece, &builder->block, body,
			  ZSTD_compress(body, room, buffer_text(&bytes), bytes.size, 1));
	} else if (part->field == PART_RAW && builder->piece.size) {
		buffer_append(&builder->piece, buffer_text(&bytes), bytes.size);
	}
}

static void write_store(struct cursor input)
{
	struct builder builder = { 0 };
	piece_name_list old = { 0 };

	mkdir(DIRECTORY, 0700);

	scoped_fd int directory = open(DIRECTORY, O_RDONLY);

	piece_names_list(directory, &old);
	vector_for_each(name, &old)
		unlinkat(directory, name->text, 0);
	vector_free(&old);
	for (struct wire_field part; wire_next(&input, &part);)
		add_part(&builder, &part);
	end_piece(&builder);
	buffer_free(&builder.piece);
	buffer_free(&builder.block);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scoped_free char *typed =
		must_asprintf("pxtop %s -i " DIRECTORY, lines[size % ARRAY_SIZE(lines)]);
	word_list words = { 0 };
	struct arguments arguments;
	struct error error;

	write_store(cursor_over(data, size));
	words_split(&words, typed, " ");
	vector_push(&words, NULL);
	if (!parse_arguments(words.items, &arguments, &error))
		abort();
	if (arguments.action == ACTION_INFO) {
		info_run(stdout, &arguments.line, &error);
	} else {
		struct session *session =
			session_create(&arguments.line, &arguments.display, &error);

		if (session) {
			batch_run(session, &arguments.line, &arguments.display, &error);
			session_destroy(session);
		}
	}
	arguments_free(&arguments);
	words_free(&words);
	return 0;
}
