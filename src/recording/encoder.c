/* Gathers records, and writes them as samples of pxtop's own event. */
#include "recording/encoder.h"

#include <unistd.h>

#define BYTES_PER_SAMPLE (PERF_RECORD_LIMIT - 128)

void encoder_flush(struct encoder *encoder, uint64_t time_ns)
{
	struct buffer *out = encoder->out, *records = &encoder->records;

	if (encoder->event && records->size) {
		size_t start = record_begin(out, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);

		buffer_put_u64(out, encoder->event->ids.items[0]);
		buffer_put_u64(out, 0); /* the instruction pointer */
		buffer_put_u32(out, (uint32_t)getpid());
		buffer_put_u32(out, (uint32_t)getpid());
		buffer_put_u64(out, encoder->time_ns);
		buffer_put_u64(out, 0); /* the CPU */
		buffer_put_u64(out, 1); /* the period */
		buffer_repeat(records, '\0',
			      -(records->size + sizeof(uint32_t)) % sizeof(uint64_t));
		buffer_put_u32(out, (uint32_t)records->size);
		buffer_append(out, records->bytes, records->size);
		record_end(out, start);
		buffer_truncate(records, 0);
		encoder->samples++;
	}
	encoder->time_ns = time_ns;
}

void encoder_add_record(struct encoder *encoder, enum pxtop_record_kind kind)
{
	if (encoder->records.size + encoder->record.size > BYTES_PER_SAMPLE)
		encoder_flush(encoder, encoder->time_ns);
	wire_put_bytes(&encoder->records, kind, encoder->record.bytes, encoder->record.size);
	buffer_truncate(&encoder->record, 0);
}

void encoder_free(struct encoder *encoder)
{
	buffer_free(&encoder->records);
	buffer_free(&encoder->record);
}
