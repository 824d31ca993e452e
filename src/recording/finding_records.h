/* Writes and reads dated findings (table/finding_log.h). */
#pragma once

#include "base/wire.h"
#include "table/finding.h"

/* A file knows a finding's view by its name, and this directory knows no view. */
typedef const char *view_namer(const struct view *view);

/* Appends the fields of a Finding. */
void finding_write(struct buffer *record, const struct finding *finding, view_namer *name_of);

/*
 * Takes over the finding, which has no view. Its grouping and the view's name last only for the
 * call.
 */
typedef void finding_taker(void *context, struct finding finding, const char *view_name);

/* Does nothing for a record that is malformed, or of a kind that a later pxtop has added. */
void finding_read(struct cursor record, finding_taker *take, void *context);
