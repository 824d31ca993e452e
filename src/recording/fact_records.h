/* Writes and reads the objects of waits, and facts. */
#pragma once

#include "base/names.h"
#include "base/wire.h"
#include "table/facts.h"

/* Writes nothing for NULL. */
void wait_object_write(struct buffer *record, uint32_t field, const struct wait_object *object);
/* A reference, or NULL. */
struct wait_object *wait_object_read(struct cursor bytes, struct wait_object_table *objects);

void fact_write(struct buffer *record, const struct fact_sums *sums);
/* Adds it to a map of facts. */
void fact_read(const struct wire_message *record, struct name_pool *names,
	       struct wait_object_table *objects, struct map *facts);

void party_write(struct buffer *record, uint32_t field, const struct party *party);
struct party party_read(struct cursor bytes);
