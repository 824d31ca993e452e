/* The lines with which a view explains one row. */
#include "report/details.h"

void details_add(struct details *details, enum detail_form form, enum tone tone, const char *text)
{
	vector_push(&details->lines,
		    (struct detail){ .form = form, .tone = tone, .text = must_strdup(text) });
}

void details_free(struct details *details)
{
	vector_for_each(line, &details->lines)
		free(line->text);
	vector_free(&details->lines);
	buffer_free(&details->title);
}
