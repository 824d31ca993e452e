/* A snapshot as pprof's profile.proto, gzipped. Each view has sample types of its own. */
#include <string.h>
#include <zlib.h>

#include "base/units.h"
#include "base/wire.h"
#include "export/export.h"
#include "report/call_paths.h"

/* The field numbers of profile.proto. */
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_MAPPING = 3,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING = 6,
	PROFILE_TIME_NS = 9,
	PROFILE_DURATION_NS = 10,
	PROFILE_DEFAULT_SAMPLE_TYPE = 14,
};

enum {
	TYPE_NAME = 1,
	TYPE_UNIT
};
enum {
	SAMPLE_LOCATIONS = 1,
	SAMPLE_VALUES,
	SAMPLE_LABEL
};
enum {
	LABEL_KEY = 1,
	LABEL_TEXT
};
enum {
	MAPPING_ID = 1,
	MAPPING_FILE = 5,
	MAPPING_HAS_FUNCTIONS = 7
};
enum {
	LOCATION_ID = 1,
	LOCATION_MAPPING,
	LOCATION_LINE = 4
};
enum {
	LINE_FUNCTION = 1,
	LINE_NUMBER
};
enum {
	FUNCTION_ID = 1,
	FUNCTION_NAME,
	FUNCTION_FILE = 4
};

#define GZIP_WINDOW_BITS (15 + 16) /* adding 16 asks zlib for a gzip header */

struct profile {
	struct buffer bytes;
	struct map strings, mappings, functions, locations; /* each to its number */
	const struct view *view;			    /* whose rows are being added */
	size_t value_index, value_count;
};

/* Adds a finished message to its parent, and frees it. */
static void put_message(struct buffer *parent, uint32_t field, struct buffer *message)
{
	wire_put_bytes(parent, field, buffer_text(message), message->size);
	buffer_free(message);
}

/* Numbers begin at 1. */
static uint64_t number_of(struct map *map, const void *key, size_t size, bool *is_new)
{
	uint64_t *number = map_obtain(map, key, size, sizeof(*number), is_new);

	if (*is_new)
		*number = map->count;
	return *number;
}

static uint64_t string_of(struct profile *profile, const char *text)
{
	bool is_new;

	if (!text || !*text)
		return 0;

	uint64_t index = number_of(&profile->strings, text, strlen(text), &is_new);
	struct buffer valid = { 0 };

	if (is_new) {
		text_append_utf8(&valid, text);
		put_message(&profile->bytes, PROFILE_STRING, &valid);
	}
	return index;
}

/* It says that its functions are named, so pprof does not look for the file. */
static uint64_t mapping_of(struct profile *profile, const char *object)
{
	uint64_t file = string_of(profile, object);
	bool is_new;
	uint64_t id = number_of(&profile->mappings, &file, sizeof(file), &is_new);
	struct buffer mapping = { 0 };

	if (is_new) {
		wire_put_number(&mapping, MAPPING_ID, id);
		wire_put_number(&mapping, MAPPING_FILE, file);
		wire_put_number(&mapping, MAPPING_HAS_FUNCTIONS, true);
		put_message(&profile->bytes, PROFILE_MAPPING, &mapping);
	}
	return id;
}

static uint64_t function_of(struct profile *profile, const char *name, const char *file)
{
	uint64_t key[2];
	bool is_new;

	key[0] = string_of(profile, name);
	key[1] = string_of(profile, file);

	uint64_t id = number_of(&profile->functions, key, sizeof(key), &is_new);
	struct buffer function = { 0 };

	if (is_new) {
		wire_put_number(&function, FUNCTION_ID, id);
		wire_put_number(&function, FUNCTION_NAME, key[0]);
		wire_put_number(&function, FUNCTION_FILE, key[1]);
		put_message(&profile->bytes, PROFILE_FUNCTION, &function);
	}
	return id;
}

static uint64_t location_of(struct profile *profile, const struct step *step)
{
	const struct frame *frame = step->frame ? step->frame : &(const struct frame){ 0 };
	struct {
		uint64_t mapping, function, line;
	} key = { .line = frame->line };
	bool is_new;

	key.mapping = mapping_of(profile, frame->object);
	key.function = function_of(profile, step->name, frame->file);

	uint64_t id = number_of(&profile->locations, &key, sizeof(key), &is_new);
	struct buffer location = { 0 }, line = { 0 };

	if (is_new) {
		wire_put_number(&line, LINE_FUNCTION, key.function);
		wire_put_number(&line, LINE_NUMBER, key.line);
		wire_put_number(&location, LOCATION_ID, id);
		wire_put_number(&location, LOCATION_MAPPING, key.mapping);
		put_message(&location, LOCATION_LINE, &line);
		put_message(&profile->bytes, PROFILE_LOCATION, &location);
	}
	return id;
}

static void put_labels(struct profile *profile, struct buffer *sample, const struct row *row)
{
	scoped_buffer struct buffer scratch = { 0 };

	for (const struct column *const *column = profile->view->columns; *column; column++) {
		if (!(*column)->is_profile_label)
			continue;

		struct value value = column_value(*column, row, &scratch);
		struct buffer label = { 0 };

		if (!value.known)
			continue;
		wire_put_number(&label, LABEL_KEY, string_of(profile, (*column)->name));
		wire_put_number(&label, LABEL_TEXT, string_of(profile, value.text));
		put_message(sample, SAMPLE_LABEL, &label);
	}
}

/* A sample has a value for every type of every view, and all but its own view's are 0. */
static uint64_t value_at(const struct profile *profile, const struct path *path, size_t index)
{
	if (index == profile->value_index)
		return MIN(path->weight, INT64_MAX);
	return index + 1 == profile->value_index ? path->count : 0;
}

static void add_sample(void *context, const struct path *path)
{
	struct profile *profile = context;
	struct buffer sample = { 0 }, locations = { 0 }, values = { 0 };

	for (size_t i = path->steps.count - path->ends_in_kind; i--;)
		wire_put_varint(&locations, location_of(profile, &path->steps.items[i]));
	for (size_t i = 0; i < profile->value_count; i++)
		wire_put_varint(&values, value_at(profile, path, i));
	put_message(&sample, SAMPLE_LOCATIONS, &locations);
	put_message(&sample, SAMPLE_VALUES, &values);
	put_labels(profile, &sample, path->row);
	put_message(&profile->bytes, PROFILE_SAMPLE, &sample);
}

static void add_type(struct profile *profile, const char *name, const char *unit)
{
	struct buffer type = { 0 };

	wire_put_number(&type, TYPE_NAME, string_of(profile, name));
	wire_put_number(&type, TYPE_UNIT, string_of(profile, unit));
	put_message(&profile->bytes, PROFILE_SAMPLE_TYPE, &type);
	profile->value_count++;
}

static void add_types(struct profile *profile, const struct snapshot *snapshot)
{
	const struct view *shown_first = snapshot->views[0].view;

	for (size_t i = 0; i < snapshot->view_count; i++) {
		const struct view *view = snapshot->views[i].view;
		scoped_free char *count = must_asprintf("%s_count", view->name);

		if (view->paths.has_counts)
			add_type(profile, count, "count");
		add_type(profile, view->name, view->count_unit ? "count" : "nanoseconds");
		if (view->paths.is_preferred && !snapshot->views[i].unavailable)
			shown_first = view;
	}
	wire_put_number(&profile->bytes, PROFILE_DEFAULT_SAMPLE_TYPE,
			string_of(profile, shown_first->name));
}

static void *allocate(void *context, unsigned count, unsigned size)
{
	(void)context;
	return must_reallocarray(NULL, count, size);
}

static void release(void *context, void *bytes)
{
	(void)context;
	free(bytes);
}

/* With that allocator, zlib has no way to fail. */
static void write_gzip(FILE *out, const struct buffer *bytes)
{
	z_stream stream = { .zalloc = allocate,
			    .zfree = release,
			    .next_in = (Bytef *)bytes->bytes };
	size_t left = bytes->size;
	Bytef chunk[16384];

	deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS, MAX_MEM_LEVEL,
		     Z_DEFAULT_STRATEGY);
	for (int status = Z_OK; status == Z_OK;) {
		stream.avail_in = (uInt)MIN(left, sizeof(chunk));
		stream.next_out = chunk;
		stream.avail_out = sizeof(chunk);
		left -= stream.avail_in;
		status = deflate(&stream, left ? Z_NO_FLUSH : Z_FINISH);
		left += stream.avail_in;
		fwrite(chunk, 1, sizeof(chunk) - stream.avail_out, out);
	}
	deflateEnd(&stream);
}

static void write_pprof(FILE *out, const struct snapshot *snapshot,
			const struct export_options *options)
{
	struct profile profile = { 0 };

	wire_put_bytes(&profile.bytes, PROFILE_STRING, "", 0);
	add_types(&profile, snapshot);
	for (size_t i = 0; i < snapshot->view_count; i++) {
		const struct view_snapshot *shown = &snapshot->views[i];

		profile.view = shown->view;
		if (shown->view->paths.has_counts)
			profile.value_index++;
		for (size_t row = 0; row < limited(shown->table.rows.count, options->entries);
		     row++)
			row_visit_paths(shown->view, shown->settings->grouping,
					shown->table.rows.items[row], add_sample, &profile);
		profile.value_index++;
	}
	if (snapshot->is_live)
		wire_put_number(&profile.bytes, PROFILE_TIME_NS,
				read_clock_ns(CLOCK_REALTIME) -
					(now_ns() - snapshot->window.start_ns));
	wire_put_number(&profile.bytes, PROFILE_DURATION_NS, window_length_ns(snapshot->window));
	write_gzip(out, &profile.bytes);
	buffer_free(&profile.bytes);
	map_clear(&profile.strings);
	map_clear(&profile.mappings);
	map_clear(&profile.functions);
	map_clear(&profile.locations);
}

const struct format pprof_format = {
	.name = "pprof",
	.extension = ".pb.gz",
	.write = write_pprof,
	.fields = path_fields,
	.stands_alone = true,
	.needs_file = true,
};
