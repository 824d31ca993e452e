/* Folded stacks, as flame graph tools read them: "root;caller;callee weight". */
#include <inttypes.h>
#include <string.h>

#include "export/export.h"
#include "report/call_paths.h"

struct folder {
	struct map lines; /* from the text of a path to its weight */
	struct buffer text;
	const char *root; /* NULL unless there are several views */
};

/* These suffixes are flamegraph.pl's, which colours by them. */
static const char *suffix_of(const struct frame *frame)
{
	if (frame && frame->kernel)
		return "_[k]";
	return frame && frame->inlined ? "_[i]" : "";
}

void folded_add_step(struct buffer *text, const char *name)
{
	buffer_puts(text, text->size ? ";" : "");

	size_t start = text->size;

	text_append_utf8(text, name);
	for (char *semicolon; (semicolon = strchr(text->bytes + start, ';'));)
		*semicolon = ':';
	/* A number at the end of a name would be read as a second weight. */
	char *blank = strrchr(text->bytes + start, ' ');

	if (blank && !blank[1 + strspn(blank + 1, "0123456789.")])
		*blank = '_';
}

/* Stacks that differ only in their offsets make one line. */
static void fold(void *context, const struct path *path)
{
	struct folder *folder = context;
	struct buffer *text = &folder->text;

	buffer_truncate(text, 0);
	buffer_puts(text, folder->root ? folder->root : "");
	vector_for_each(step, &path->steps) {
		folded_add_step(text, step->name);
		buffer_puts(text, suffix_of(step->frame));
	}
	*(uint64_t *)map_obtain(&folder->lines, buffer_text(text), text->size + 1, sizeof(uint64_t),
				NULL) += path->weight;
}

static void write_folded(FILE *out, const struct snapshot *snapshot,
			 const struct export_options *options)
{
	struct folder folder = { 0 };

	for (size_t i = 0; i < snapshot->view_count; i++) {
		const struct view_snapshot *shown = &snapshot->views[i];

		folder.root = snapshot->view_count > 1 ? shown->view->name : NULL;
		for (size_t row = 0; row < limited(shown->table.rows.count, options->entries);
		     row++)
			row_visit_paths(shown->view, shown->settings->grouping,
					shown->table.rows.items[row], fold, &folder);
	}
	map_for_each(const uint64_t, weight, &folder.lines)
		fprintf(out, "%s %" PRIu64 "\n", (const char *)map_key(weight), *weight);
	map_clear(&folder.lines);
	buffer_free(&folder.text);
}

const struct format folded_format = {
	.name = "folded",
	.extension = ".folded",
	.write = write_folded,
	.fields = path_fields,
};
