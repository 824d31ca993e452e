/* Writes and reads dated findings. Nothing in their records is trusted. */
#include "recording/finding_records.h"

#include "recording/fact_records.h"
#include "recording/format.h"

/* These keep a finding within one of a recording's samples. */
#define VICTIM_LIMIT 256
#define HOP_LIMIT 32

static void put_victim(struct buffer *record, const struct victim *victim)
{
	scoped_buffer struct buffer fields = { 0 };

	party_write(&fields, VICTIM_THREAD, &victim->thread);
	wire_put_number(&fields, VICTIM_TOTAL, victim->total_ns);
	wire_put_bytes(record, DATED_VICTIM, fields.bytes, fields.size);
}

static void put_hop(struct buffer *record, const struct hop *hop)
{
	scoped_buffer struct buffer fields = { 0 };

	wire_put_text(&fields, HOP_NAME, hop->name);
	wire_put_number(&fields, HOP_PID, hop->pid);
	wire_put_text(&fields, HOP_EVIDENCE, hop->evidence);
	wire_put_bytes(record, DATED_HOP, fields.bytes, fields.size);
}

static void put_occurrence(struct buffer *record, const struct occurrence *occurrence)
{
	scoped_buffer struct buffer fields = { 0 };

	wire_put_number(&fields, OCCURRENCE_TIME, occurrence->time_ns);
	wire_put_number(&fields, OCCURRENCE_WALL, occurrence->wall_ns);
	wire_put_number(&fields, OCCURRENCE_LENGTH, occurrence->length_ns);
	wire_put_number(&fields, OCCURRENCE_TOTAL, occurrence->total_ns);
	wire_put_bytes(record, DATED_OCCURRENCE, fields.bytes, fields.size);
}

void finding_write(struct buffer *record, const struct finding *finding, view_namer *name_of)
{
	struct party thread = key_party(&finding->key);

	wire_put_text(record, DATED_KIND, finding_kind_name(finding->kind));
	wire_put_text(record, DATED_VIEW, name_of(finding->view));
	wire_put_text(record, DATED_GROUPING, finding->grouping);
	party_write(record, DATED_THREAD, &thread);
	wire_put_number(record, DATED_KEY_KIND, finding->key.kind);
	wire_put_number(record, DATED_KEY_ADDRESS, finding->key.address);
	wire_put_number(record, DATED_TOTAL, finding->total_ns);
	wire_put_double(record, DATED_SHARE, finding->share);
	wire_put_double(record, DATED_BUSY_SHARE, finding->busy_share);
	wire_put_number(record, DATED_IS_ESTIMATED, finding->is_estimated);
	wire_put_text(record, DATED_OBJECT, finding->object);
	wire_put_text(record, DATED_CULPRIT, finding->culprit);
	wire_put_number(record, DATED_CULPRIT_PID, finding->culprit_pid);
	wire_put_number(record, DATED_CULPRIT_TID, finding->culprit_tid);
	wire_put_text(record, DATED_ADVICE, finding->advice);
	wire_put_text(record, DATED_TEXT, finding->text);
	wire_put_text(record, DATED_LAST_VICTIM, finding->last_victim);
	wire_put_text(record, DATED_CAUSE, finding->cause);
	wire_put_number(record, DATED_IS_STALL, finding->is_stall);
	wire_put_number(record, DATED_USUAL, finding->usual_ns);
	for (size_t i = 0; i < MIN(finding->victims.count, VICTIM_LIMIT); i++)
		put_victim(record, &finding->victims.items[i]);
	for (size_t i = 0; i < MIN(finding->path.count, HOP_LIMIT); i++)
		put_hop(record, &finding->path.items[i]);
	vector_for_each(occurrence, &finding->occurrences)
		put_occurrence(record, occurrence);
}

static void read_item(struct finding *finding, uint64_t field, const struct wire_message *item)
{
	if (field == DATED_VICTIM && finding->victims.count < VICTIM_LIMIT)
		vector_push(&finding->victims,
			    (struct victim){ .thread = party_read(wire_bytes(item, VICTIM_THREAD)),
					     .total_ns = wire_number(item, VICTIM_TOTAL) });
	if (field == DATED_HOP && finding->path.count < HOP_LIMIT)
		finding_add_hop(finding, wire_text(item, HOP_NAME),
				(uint32_t)wire_number(item, HOP_PID), "%s",
				wire_text(item, HOP_EVIDENCE));
	if (field == DATED_OCCURRENCE && wire_number(item, OCCURRENCE_WALL))
		vector_push(&finding->occurrences,
			    (struct occurrence){ .time_ns = wire_number(item, OCCURRENCE_TIME),
						 .wall_ns = wire_number(item, OCCURRENCE_WALL),
						 .length_ns = wire_number(item, OCCURRENCE_LENGTH),
						 .total_ns = wire_number(item, OCCURRENCE_TOTAL) });
}

static char *copy_if_any(const struct wire_message *record, uint32_t field)
{
	return *wire_text(record, field) ? must_strdup(wire_text(record, field)) : NULL;
}

static double read_share(const struct wire_message *record, uint32_t field)
{
	double share = wire_double(record, field);

	return share >= 0 && share <= 1 ? share : 1;
}

static struct finding read_fields(const struct wire_message *record, enum finding_kind kind)
{
	struct party thread = party_read(wire_bytes(record, DATED_THREAD));
	struct finding finding = { .kind = kind,
				   .grouping = wire_text(record, DATED_GROUPING),
				   .key = key_of_party(&thread),
				   .total_ns = wire_number(record, DATED_TOTAL),
				   .share = read_share(record, DATED_SHARE),
				   .busy_share = read_share(record, DATED_BUSY_SHARE),
				   .is_estimated = wire_number(record, DATED_IS_ESTIMATED),
				   .object = copy_if_any(record, DATED_OBJECT),
				   .culprit = copy_if_any(record, DATED_CULPRIT),
				   .culprit_pid = (uint32_t)wire_number(record, DATED_CULPRIT_PID),
				   .culprit_tid = (uint32_t)wire_number(record, DATED_CULPRIT_TID),
				   .advice = copy_if_any(record, DATED_ADVICE),
				   .text = must_strdup(wire_text(record, DATED_TEXT)),
				   .last_victim = copy_if_any(record, DATED_LAST_VICTIM),
				   .cause = copy_if_any(record, DATED_CAUSE),
				   .is_stall = wire_number(record, DATED_IS_STALL),
				   .usual_ns = wire_number(record, DATED_USUAL) };

	finding.key.kind = wire_number(record, DATED_KEY_KIND) % KIND_LIMIT;
	finding.key.address = wire_number(record, DATED_KEY_ADDRESS);
	return finding;
}

void finding_read(struct cursor record, finding_taker *take, void *context)
{
	struct wire_message fields, item;
	enum finding_kind kind = 0;

	if (!wire_read(record, &fields))
		return;
	while (strcmp(finding_kind_name(kind), wire_text(&fields, DATED_KIND)) != 0) {
		if (++kind == FINDING_KINDS)
			return;
	}

	struct finding finding = read_fields(&fields, kind);

	for (struct wire_field field; wire_next(&record, &field);) {
		if (field.field >= DATED_VICTIM && wire_read(field.bytes, &item))
			read_item(&finding, field.field, &item);
	}
	take(context, finding, wire_text(&fields, DATED_VIEW));
}
