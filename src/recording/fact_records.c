/* Writes and reads the objects of waits, and facts. */
#include "recording/fact_records.h"

#include "base/text.h"
#include "recording/format.h"

void wait_object_write(struct buffer *record, uint32_t field, const struct wait_object *object)
{
	scoped_buffer struct buffer fields = { 0 };

	if (!object)
		return;
	wire_put_text(&fields, WAIT_OBJECT_NAME, object->name);
	wire_put_text(&fields, WAIT_OBJECT_CLIENT, object->client);
	wire_put_text(&fields, WAIT_OBJECT_MOUNT, object->mount);
	wire_put_text(&fields, WAIT_OBJECT_DEVICE, object->device);
	wire_put_number(&fields, WAIT_OBJECT_TYPE, object->type);
	wire_put_number(&fields, WAIT_OBJECT_USE, object->use);
	wire_put_number(&fields, WAIT_OBJECT_FLAGS, object->flags);
	wire_put_bytes(record, field, fields.bytes, fields.size);
}

struct wait_object *wait_object_read(struct cursor bytes, struct wait_object_table *objects)
{
	struct wire_message fields;

	if (!bytes.left || !wire_read(bytes, &fields))
		return NULL;

	uint64_t type = wire_number(&fields, WAIT_OBJECT_TYPE);
	uint64_t use = wire_number(&fields, WAIT_OBJECT_USE);

	return wait_object_intern(
		objects,
		&(struct wait_object){ .name = wire_text(&fields, WAIT_OBJECT_NAME),
				       .client = wire_text(&fields, WAIT_OBJECT_CLIENT),
				       .mount = wire_text(&fields, WAIT_OBJECT_MOUNT),
				       .device = wire_text(&fields, WAIT_OBJECT_DEVICE),
				       .type = type < OBJECT_TYPES ? (uint8_t)type : OBJECT_NONE,
				       .use = use < OBJECT_USES ? (uint8_t)use : USE_OTHER,
				       .flags = (uint8_t)wire_number(&fields, WAIT_OBJECT_FLAGS) });
}

void party_write(struct buffer *record, uint32_t field, const struct party *party)
{
	scoped_buffer struct buffer fields = { 0 };

	wire_put_number(&fields, PARTY_PID, party->pid);
	wire_put_number(&fields, PARTY_TID, party->tid);
	wire_put_text(&fields, PARTY_COMM, party->comm);
	wire_put_text(&fields, PARTY_PROCESS, party->process);
	if (fields.size)
		wire_put_bytes(record, field, fields.bytes, fields.size);
}

struct party party_read(struct cursor bytes)
{
	struct wire_message fields;
	struct party party = { 0 };

	if (!wire_read(bytes, &fields))
		return party;
	party.pid = (uint32_t)wire_number(&fields, PARTY_PID);
	party.tid = (uint32_t)wire_number(&fields, PARTY_TID);
	copy_name(party.comm, wire_text(&fields, PARTY_COMM), sizeof(party.comm));
	copy_name(party.process, wire_text(&fields, PARTY_PROCESS), sizeof(party.process));
	return party;
}

void fact_write(struct buffer *record, const struct fact_sums *sums)
{
	const struct fact *fact = fact_of(sums);

	wire_put_number(record, FACT_FIELD_KIND, fact->kind);
	wire_put_number(record, FACT_FIELD_DETAIL, fact->detail);
	party_write(record, FACT_FIELD_SUBJECT, &fact->subject);
	party_write(record, FACT_FIELD_OTHER, &fact->other);
	wait_object_write(record, FACT_FIELD_OBJECT, fact->object);
	wire_put_text(record, FACT_FIELD_NAME, fact->name);
	wire_put_text(record, FACT_FIELD_FILE, fact->file);
	wire_put_text(record, FACT_FIELD_DEVICE, fact->device);
	wire_put_number(record, FACT_FIELD_LIMIT, fact->limit);
	wire_put_number(record, FACT_FIELD_PERIOD, fact->period);
	wire_put_number(record, FACT_FIELD_COVERED, sums->covered_ns);
	for (uint32_t i = 0; i < FACT_VALUES; i++)
		wire_put_number(record, FACT_FIELD_VALUES + i, sums->values[i]);
}

static const char *read_name(const struct wire_message *record, uint32_t field,
			     struct name_pool *names)
{
	const char *name = wire_text(record, field);

	return *name ? name_intern(names, name) : NULL;
}

void fact_read(const struct wire_message *record, struct name_pool *names,
	       struct wait_object_table *objects, struct map *facts)
{
	struct fact fact = { .kind = (uint32_t)wire_number(record, FACT_FIELD_KIND),
			     .detail = (uint32_t)wire_number(record, FACT_FIELD_DETAIL),
			     .subject = party_read(wire_bytes(record, FACT_FIELD_SUBJECT)),
			     .other = party_read(wire_bytes(record, FACT_FIELD_OTHER)),
			     .object = wait_object_read(wire_bytes(record, FACT_FIELD_OBJECT),
							objects),
			     .name = read_name(record, FACT_FIELD_NAME, names),
			     .file = read_name(record, FACT_FIELD_FILE, names),
			     .device = read_name(record, FACT_FIELD_DEVICE, names),
			     .limit = wire_number(record, FACT_FIELD_LIMIT),
			     .period = wire_number(record, FACT_FIELD_PERIOD) };
	struct fact_sums sums = { .covered_ns = wire_number(record, FACT_FIELD_COVERED) };

	for (uint32_t i = 0; i < FACT_VALUES; i++)
		sums.values[i] = wire_number(record, FACT_FIELD_VALUES + i);
	facts_add(facts, &fact, sums);
	wait_object_release(fact.object);
}
