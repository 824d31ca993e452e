/* Looks up the names that were given to -p in a store's entries. */
#include "recording/store/stored_names.h"

#include "base/text.h"

struct process_key {
	uint32_t pid;
	char name[COMM_SIZE];
};

static struct process_key key_of(uint32_t pid, const char *name)
{
	struct process_key key = { .pid = pid };

	copy_name(key.name, name, sizeof(key.name));
	return key;
}

bool stored_names_choose(struct stored_names *names, const struct party *thread)
{
	struct process_key key = key_of(thread->pid, thread->process);

	if (!names->is_resolved) {
		name_index_add(&names->index, key.pid, key.name, NAME_OF_PROCESS, key.name);
		name_index_add(&names->index, key.pid, key.name, NAME_OF_THREAD, thread->comm);
		return false;
	}
	/* The screen can go to other times than those that were learnt from. */
	vector_for_each(name, &names->target->names) {
		if (comm_is_of(thread->process, name->text) || comm_is_of(thread->comm, name->text))
			return true;
	}
	return map_find(&names->processes, &key, sizeof(key));
}

static bool resolve(struct stored_names *names, struct target_name *name, struct error *error)
{
	id_list pids = { 0 };
	bool is_found = false;

	for_each_known_name(known, &names->index) {
		struct process_key key = key_of(known->pid, known->process);

		if (!name_index_matches(&names->index, known, name->text))
			continue;
		is_found = true;
		map_obtain(&names->processes, &key, sizeof(key), 1, NULL);
	}
	name_index_find(&names->index, name->text, &pids);
	name->processes = pids.count;
	name->first_pid = pids.count ? pids.items[0] : 0;
	vector_free(&pids);
	return is_found ||
	       name_index_fail(&names->index, name->text, "that time of the store", error);
}

bool stored_names_resolve(struct stored_names *names, struct error *error)
{
	bool are_found = true;

	names->index.is_cut = names->is_resolved = true;
	vector_for_each(name, &names->target->names)
		are_found = are_found && resolve(names, name, error);
	name_index_clear(&names->index);
	return are_found;
}

void stored_names_free(struct stored_names *names)
{
	name_index_clear(&names->index);
	map_clear(&names->processes);
}
