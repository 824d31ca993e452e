/* The list of formats, and the snapshots that they are given. */
#include "export/export.h"

#include <string.h>
#include <strings.h>

const struct format *const formats[] = {
	&text_format, &html_format,   &svg_format,   &trace_format,	 &json_format,
	&csv_format,  &folded_format, &pprof_format, &prometheus_format, NULL,
};

const struct format *format_named(const char *name)
{
	const struct format *const *format = formats;

	while (*format && strcmp((*format)->name, name) != 0)
		format++;
	return *format;
}

static bool has_extension(const char *path, const char *extension)
{
	size_t length = strlen(path);

	return extension && length >= strlen(extension) &&
	       !strcasecmp(path + length - strlen(extension), extension);
}

const struct format *format_of_file(const char *path)
{
	for (const struct format *const *format = formats; *format; format++) {
		if (has_extension(path, (*format)->extension) ||
		    has_extension(path, (*format)->other_extension))
			return *format;
	}
	return NULL;
}

void running_totals_free(struct running_totals *totals)
{
	for (size_t i = 0; i < view_count; i++) {
		map_clear(&totals->named[i]);
		map_clear(&totals->rest[i]);
	}
}

void snapshot_free(struct snapshot *snapshot)
{
	for (size_t i = 0; i < snapshot->view_count; i++)
		table_free(&snapshot->views[i].table);
	findings_free(&snapshot->findings);
}

uint32_t format_fields(const struct format *format, const struct view *view,
		       const struct view_settings *settings)
{
	return format->fields ? format->fields(view, settings) : settings->grouping->fields;
}

const struct view_snapshot *snapshot_add_view(struct snapshot *snapshot,
					      const struct dataset *dataset,
					      const struct display *display,
					      const struct view *view, const struct format *format)
{
	struct view_snapshot *shown = &snapshot->views[snapshot->view_count++];
	struct view_query asked = {
		.dataset = dataset,
		.display = display,
		.view = view,
		.window = snapshot->window,
		.fields = format_fields(format, view, display_read(display, view)),
		.lists_open = snapshot->is_last,
	};

	*shown = (struct view_snapshot){
		.view = view,
		.data = dataset_read(dataset, view),
		.settings = display_read(display, view),
		.source = dataset_source_name(dataset, view),
		.is_by_latency = view->is_profile && display->weighs_by_latency,
		.unavailable = dataset_view_problem(dataset, view),
	};
	query_table(&asked, &shown->table);
	return shown;
}
