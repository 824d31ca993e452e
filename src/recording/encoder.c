/* Gathers notes, and writes them as samples of pxtop's own event. */
#include "recording/encoder.h"

#include <unistd.h>

#define NOTES_PER_SAMPLE_BYTES (PERF_RECORD_LIMIT - 128)

void notebook_turn(struct notebook *notebook, uint64_t time_ns)
{
	struct buffer *out = notebook->out, *notes = &notebook->notes;

	if (notes->size) {
		size_t start = record_begin(out, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);

		buffer_put_u64(out, notebook->event->ids.items[0]);
		buffer_put_u64(out, 0); /* the instruction pointer */
		buffer_put_u32(out, (uint32_t)getpid());
		buffer_put_u32(out, (uint32_t)getpid());
		buffer_put_u64(out, notebook->time_ns);
		buffer_put_u64(out, 0); /* the CPU */
		buffer_put_u64(out, 1); /* the period */
		buffer_repeat(notes, '\0', -(notes->size + sizeof(uint32_t)) % sizeof(uint64_t));
		buffer_put_u32(out, (uint32_t)notes->size);
		buffer_append(out, notes->bytes, notes->size);
		record_end(out, start);
		buffer_truncate(notes, 0);
		notebook->samples++;
	}
	notebook->time_ns = time_ns;
}

void notebook_add(struct notebook *notebook, enum note_kind kind)
{
	if (notebook->notes.size + notebook->note.size > NOTES_PER_SAMPLE_BYTES)
		notebook_turn(notebook, notebook->time_ns);
	wire_put_bytes(&notebook->notes, kind, notebook->note.bytes, notebook->note.size);
	buffer_truncate(&notebook->note, 0);
}

void notebook_free(struct notebook *notebook)
{
	buffer_free(&notebook->notes);
	buffer_free(&notebook->note);
}
