/* The life of a finding. */
#include "table/finding.h"

#include <string.h>

#include "base/text.h"

static const char *const kind_names[FINDING_KINDS] = {
	[FINDING_LOCK] = "lock",	   [FINDING_DEADLOCK] = "deadlock",
	[FINDING_PEER] = "peer",	   [FINDING_LOOP] = "loop",
	[FINDING_BUSY] = "busy",	   [FINDING_SATURATION] = "saturation",
	[FINDING_NEIGHBOUR] = "neighbour", [FINDING_QUOTA] = "quota",
	[FINDING_STEAL] = "steal",	   [FINDING_INTERRUPT] = "interrupt",
	[FINDING_DISK] = "disk",	   [FINDING_WRITEBACK] = "writeback",
	[FINDING_MEMORY] = "memory",	   [FINDING_FILE_SYSTEM] = "filesystem",
	[FINDING_KERNEL] = "kernel",	   [FINDING_STOPPED] = "stopped",
	[FINDING_PAUSE] = "pause",	   [FINDING_CACHE_LINE] = "cache-line",
};

const char *finding_kind_name(enum finding_kind kind)
{
	return kind_names[kind];
}

void finding_set(char **text, const char *format, ...)
{
	struct buffer made = { 0 };
	va_list arguments;

	va_start(arguments, format);
	buffer_vprintf(&made, format, arguments);
	va_end(arguments);
	free(*text);
	*text = made.bytes;
}

void finding_copy(char **text, const char *other)
{
	free(*text);
	*text = other ? must_strdup(other) : NULL;
}

void finding_add_hop(struct finding *finding, const char *name, uint32_t pid, const char *format,
		     ...)
{
	scoped_buffer struct buffer evidence = { 0 };
	va_list arguments;

	va_start(arguments, format);
	buffer_vprintf(&evidence, format, arguments);
	va_end(arguments);
	vector_push(&finding->path,
		    (struct hop){ .name = must_strdup(name),
				  .pid = pid,
				  .evidence = must_strdup(buffer_text(&evidence)) });
}

void finding_free(struct finding *finding)
{
	key_release(&finding->key);
	vector_for_each(hop, &finding->path) {
		free(hop->name);
		free(hop->evidence);
	}
	vector_free(&finding->path);
	vector_free(&finding->victims);
	vector_free(&finding->occurrences);
	free(finding->object);
	free(finding->culprit);
	free(finding->advice);
	free(finding->text);
	free(finding->last_victim);
	free(finding->cause);
}

uint64_t finding_cause_identity(const struct finding *finding)
{
	uint64_t hash = hash_bytes(finding->key.process, COMM_SIZE, finding->kind);

	/* A handler moves between CPUs, and so between victims. */
	if (finding->kind == FINDING_INTERRUPT && finding->culprit)
		return hash_bytes(finding->culprit, strlen(finding->culprit), finding->kind);
	/* A busy program's object has the shares of its functions, and a pipe's has a number. */
	if (!finding->object || finding->kind == FINDING_BUSY ||
	    starts_with(finding->object, "pipe:"))
		return hash;
	return hash_bytes(finding->object, strlen(finding->object), hash);
}

struct finding finding_clone(const struct finding *finding)
{
	struct finding copy = *finding;
	char **texts[] = { &copy.object, &copy.culprit,	    &copy.advice,
			   &copy.text,	 &copy.last_victim, &copy.cause };

	key_hold(&copy.key);
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		*texts[i] = *texts[i] ? must_strdup(*texts[i]) : NULL;
	copy.victims = (victim_list){ 0 };
	copy.occurrences = (occurrence_list){ 0 };
	copy.path = (hop_list){ 0 };
	vector_for_each(victim, &finding->victims)
		vector_push(&copy.victims, *victim);
	vector_for_each(occurrence, &finding->occurrences)
		vector_push(&copy.occurrences, *occurrence);
	vector_for_each(hop, &finding->path)
		finding_add_hop(&copy, hop->name, hop->pid, "%s", hop->evidence);
	return copy;
}

const struct occurrence *finding_told_occurrence(const struct finding *finding)
{
	const struct occurrence *told = NULL;
	uint64_t longest_ns = 0;

	vector_for_each(each, &finding->occurrences) {
		longest_ns = MAX(longest_ns, each->length_ns);
		if (occurrence_is_nearly_longest(each, longest_ns))
			told = each;
	}
	return told;
}
