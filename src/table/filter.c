/* Chooses the keys that a query counts. */
#include "table/filter.h"

#include <string.h>
#include <strings.h>

void stack_filter_add(struct stack_filter *filter, const char *text)
{
	words_split(&filter->terms, text, ", \t");
}

void stack_filter_free(struct stack_filter *filter)
{
	words_free(&filter->terms);
}

static bool contains(const struct stack_filter *filter, const char *name, const char *term)
{
	if (!name)
		return false;
	return filter->is_loose ? strcasestr(name, term) : strstr(name, term);
}

static bool has_frame(const struct stack_filter *filter, const struct stack *stack,
		      const char *term)
{
	for (uint32_t i = 0; stack && i < stack->count; i++) {
		if (contains(filter, stack->frames[i]->symbol, term))
			return true;
	}
	return false;
}

static bool term_matches(const struct stack_filter *filter, const char *term, const struct key *key)
{
	const struct stack *stack = stack_resolved(key->stack);

	if (key->object && (contains(filter, key->object->name, term) ||
			    contains(filter, key->object->client, term) ||
			    contains(filter, key->object->device, term)))
		return true;
	if ((!stack || filter->is_loose) &&
	    (contains(filter, key->name, term) || contains(filter, key->comm, term)))
		return true;
	return has_frame(filter, stack, term) ||
	       (filter->is_loose && has_frame(filter, stack_resolved(key->culprit.stack), term));
}

static bool matches_any(const struct stack_filter *filter, const char *term, const struct key *keys,
			size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (term_matches(filter, term, &keys[i]))
			return true;
	}
	return false;
}

bool stack_filter_keeps(const struct stack_filter *filter, const struct key *key)
{
	return stack_filter_keeps_together(filter, key, 1);
}

bool stack_filter_keeps_together(const struct stack_filter *filter, const struct key *keys,
				 size_t count)
{
	bool wanted = false, any_wanted = false;

	vector_for_each(entry, &filter->terms) {
		const char *term = *entry;

		if (term[0] != '!') {
			any_wanted = true;
			wanted = wanted || matches_any(filter, term, keys, count);
		} else if (term[1] && matches_any(filter, term + 1, keys, count)) {
			return false;
		}
	}
	return wanted || !any_wanted;
}

static bool is_named(const struct selection *selection, const struct key *key)
{
	scoped_buffer struct buffer scratch = { 0 };
	const char *own = selection->names.count ? key_object_name(key, &scratch) : NULL;

	vector_for_each(name, &selection->names) {
		if (own && !strcasecmp(*name, own))
			return true;
	}
	vector_for_each(address, &selection->addresses) {
		if (*address == key->address)
			return true;
	}
	return !selection->names.count && !selection->addresses.count;
}

bool selection_keeps(const struct selection *selection, const struct key *key)
{
	if (selection->kinds && !(selection->kinds >> key->kind & 1))
		return false;
	if (selection->cpus && !cpu_list_has(selection->cpus, key->cpu))
		return false;
	if ((selection->pid && selection->pid != key->pid) ||
	    (selection->tid && selection->tid != key->tid))
		return false;
	return is_named(selection, key);
}

void selection_free(struct selection *selection)
{
	words_free(&selection->names);
	vector_free(&selection->addresses);
}
