/* Looks up the names that were given to -p in a recording's COMM records. */
#include "recording/recorded_names.h"

#include "base/text.h"
#include "collect/tasks/name_index.h"

static void read_names(struct perf_file *file, struct name_index *index)
{
	struct perf_record record;

	for (const void *bytes; (bytes = order_next(&file->order, UINT64_MAX));) {
		if (record_header_at(bytes, file->events.swapped).type != PERF_RECORD_COMM ||
		    !perf_parse(&file->events, bytes, &record))
			continue;

		uint32_t pid = cursor_u32(&record.body), tid = cursor_u32(&record.body);

		name_index_add(index, pid, "", pid == tid ? NAME_OF_PROCESS : NAME_OF_THREAD,
			       cursor_string(&record.body));
	}
	order_rewind(&file->order);
}

bool recorded_names_resolve(struct recording *recording, struct target *target, struct error *error)
{
	struct perf_file *file = recording->input.file;
	struct name_index index = { .is_cut = true };
	bool are_found = true;

	if (!target->names.count)
		return true;
	read_names(file, &index);
	vector_for_each(name, &target->names) {
		id_list pids = { 0 };

		name_index_find(&index, name->text, &pids);
		if (are_found && !pids.count)
			are_found = name_index_fail(&index, name->text, "the recording", error);
		target_add_named(target, name, &pids);
		vector_free(&pids);
	}
	name_index_clear(&index);
	return are_found;
}
