/* Looks up the names that were given to -p in /proc. */
#include "collect/tasks/live_names.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/watchdog.h"
#include "collect/tasks/name_index.h"
#include "collect/tasks/proc_tasks.h"

#define ARGUMENT_LIMIT 16 /* among which a script is sought */

/* Only the first can be targets. The others explain why a name that ps shows has matched none. */
enum standing {
	ORDINARY,
	ANCESTOR, /* of pxtop */
	ZOMBIE,
	STANDINGS,
};

struct listed_process {
	uint32_t pid;
	enum standing standing;
	char comm[COMM_SIZE];
};

struct listing {
	VECTOR(struct listed_process) processes;
	struct name_index kernel_names[STANDINGS];
	struct name_index all_names[STANDINGS]; /* with those of programs; made when first needed */
	bool has_programs;
};

/* It is on the heap, since an abandoned worker may use it after the caller has returned. */
struct program {
	uint32_t pid;
	struct buffer arguments;
	char executable[PATH_MAX];
};

static bool read_comm(struct buffer *comm, uint32_t pid, uint32_t tid)
{
	if (!read_file(comm, "/proc/%" PRIu32 "/task/%" PRIu32 "/comm", pid, tid) || !comm->size)
		return false;
	buffer_truncate(comm, comm->size - strlen("\n"));
	return true;
}

/* Neither status nor comm waits for a lock that a stuck process may hold. */
static void add_process(struct listing *listing, uint32_t pid, const id_list *ancestors)
{
	struct listed_process process = { .pid = pid };
	scoped_buffer struct buffer status = { 0 };
	scoped_buffer struct buffer comm = { 0 };
	id_list tids = { 0 };

	if (!read_file(&status, "/proc/%" PRIu32 "/status", pid) || !read_comm(&comm, pid, pid))
		return;
	/* A process whose main thread has exited looks like a zombie, but has other threads. */
	if (*status_field(&status, "State") == 'Z' &&
	    strtoul(status_field(&status, "Threads"), NULL, 10) <= 1)
		process.standing = ZOMBIE;
	else if (id_list_has(ancestors, pid))
		process.standing = ANCESTOR;
	copy_name(process.comm, comm.bytes, sizeof(process.comm));
	vector_push(&listing->processes, process);

	struct name_index *index = &listing->kernel_names[process.standing];

	name_index_add(index, pid, process.comm, NAME_OF_PROCESS, comm.bytes);
	proc_list_threads(pid, &tids);
	vector_for_each(tid, &tids) {
		if (*tid != pid && read_comm(&comm, pid, *tid))
			name_index_add(index, pid, process.comm, NAME_OF_THREAD, comm.bytes);
	}
	vector_free(&tids);
}

static void list_processes(struct listing *listing)
{
	id_list pids = { 0 }, ancestors = { 0 };

	for (uint32_t pid = (uint32_t)getppid(); pid && !id_list_has(&ancestors, pid);
	     pid = proc_parent_of(pid))
		vector_push(&ancestors, pid);
	proc_list_processes(&pids);
	vector_for_each(pid, &pids) {
		if (*pid != (uint32_t)getpid())
			add_process(listing, *pid, &ancestors);
	}
	vector_free(&pids);
	vector_free(&ancestors);
}

/* cmdline takes the process's mmap_lock. What cannot be read stays empty. */
static void read_program(void *context)
{
	static const char deleted[] = " (deleted)";
	struct program *program = context;
	scoped_free char *link = must_asprintf("/proc/%" PRIu32 "/exe", program->pid);

	if (!watchdog_enter_process(program->pid))
		return;
	if (readlink(link, program->executable, sizeof(program->executable) - 1) > 0 &&
	    ends_with(program->executable, deleted))
		program->executable[strlen(program->executable) - strlen(deleted)] = '\0';
	read_file(&program->arguments, "/proc/%" PRIu32 "/cmdline", program->pid);
	watchdog_leave();
}

static void free_program(void *context)
{
	struct program *program = context;

	buffer_free(&program->arguments);
	free(program);
}

static void add_path(struct name_index *index, const struct listed_process *process,
		     const char *path)
{
	name_index_add(index, process->pid, process->comm, NAME_OF_PROGRAM, path);
	name_index_add(index, process->pid, process->comm, NAME_OF_PROGRAM, base_name(path));
}

static bool is_among(const char *word, const char *const *list)
{
	while (*list && strcmp(*list, word) != 0)
		list++;
	return *list;
}

/* What an interpreter runs: its first argument that is no option or option's value. May be NULL. */
static const char *find_script(const char *comm, const struct buffer *arguments)
{
	static const char *const interpreters[] = { "python", "pypy", "java", "node", "nodejs",
						    "ruby",   "perl", "php",  NULL };
	static const char *const take_values[] = { "-cp",
						   "-classpath",
						   "--class-path",
						   "--module-path",
						   "--add-opens",
						   "--add-exports",
						   "--add-modules",
						   "-I",
						   "-W",
						   "-X",
						   "-r",
						   "--require",
						   NULL };
	static const char *const take_code[] = { "-c", "-e", "-p", "--eval", NULL };
	scoped_free char *unversioned =
		must_asprintf("%.*s", (int)strcspn(comm, "0123456789"), comm);
	const char *first = buffer_text(arguments), *previous = first;

	if (!is_among(unversioned, interpreters))
		return NULL;
	for (size_t offset = strlen(first) + 1; offset < arguments->size;) {
		const char *argument = first + offset;

		if (is_among(argument, take_code))
			return NULL;
		if (*argument != '-' && !is_among(previous, take_values))
			return argument;
		previous = argument;
		offset += strlen(argument) + 1;
	}
	return NULL;
}

/* People call it web.py or "python3 web.py", and com.acme.LedgerApp just LedgerApp. */
static void add_script(struct name_index *index, const struct listed_process *process,
		       const char *script)
{
	scoped_free char *command = must_asprintf("%s %s", process->comm, script);
	const char *last_part = strrchr(script, '.');

	add_path(index, process, script);
	name_index_add(index, process->pid, process->comm, NAME_OF_PROGRAM, command);
	if (last_part && isupper((unsigned char)last_part[1]))
		name_index_add(index, process->pid, process->comm, NAME_OF_PROGRAM, last_part + 1);
}

static void add_arguments(struct name_index *index, const struct listed_process *process,
			  const struct buffer *arguments)
{
	const char *first = buffer_text(arguments);
	size_t size = strlen(first), offset = size + 1;

	/* A process that writes a title over its arguments may pad it with blanks. */
	while (size && first[size - 1] == ' ')
		size--;

	scoped_free char *title = must_asprintf("%.*s", (int)size, first);

	add_path(index, process, title);
	for (size_t i = 0; i < ARGUMENT_LIMIT && offset < arguments->size; i++) {
		const char *argument = first + offset;

		/* A script that was run by its #! line has given the process its name. */
		if (comm_is_of(process->comm, base_name(argument)))
			add_path(index, process, argument);
		else if (*argument != '-')
			name_index_add(index, process->pid, process->comm, NAME_OF_SCRIPT,
				       base_name(argument));
		offset += strlen(argument) + 1;
	}
}

static void add_program(struct name_index *index, const struct listed_process *process)
{
	struct program *program = must_zalloc(sizeof(*program));

	program->pid = process->pid;
	if (watchdog_run(read_program, free_program, program) == WORK_ABANDONED)
		return;
	add_path(index, process, program->executable);
	add_arguments(index, process, &program->arguments);

	const char *script = find_script(process->comm, &program->arguments);

	if (script)
		add_script(index, process, script);
	free_program(program);
}

static void list_programs(struct listing *listing)
{
	if (listing->has_programs)
		return;
	listing->has_programs = true;
	for (enum standing standing = 0; standing < STANDINGS; standing++) {
		for_each_known_name(known, &listing->kernel_names[standing]) {
			name_index_add(&listing->all_names[standing], known->pid, known->process,
				       known->kind, known->text);
		}
	}
	vector_for_each(process, &listing->processes)
		add_program(&listing->all_names[process->standing], process);
}

static void find(const struct name_index indexes[STANDINGS], const char *name,
		 id_list found[STANDINGS])
{
	for (enum standing standing = 0; standing < STANDINGS; standing++)
		name_index_find(&indexes[standing], name, &found[standing]);
}

static void find_program(struct listing *listing, const char *name, id_list found[STANDINGS])
{
	scoped_free char *real_path = strchr(name, '/') ? realpath(name, NULL) : NULL;

	list_programs(listing);
	find(listing->all_names, name, found);
	if (real_path)
		find(listing->all_names, real_path, found);
}

static bool explain_absence(const struct listing *listing, const char *name,
			    const id_list found[STANDINGS], struct error *error)
{
	if (found[ANCESTOR].count)
		return fail(error,
			    "'%.64s' only names a process that pxtop itself runs under. To watch "
			    "that, give -p %" PRIu32,
			    name, found[ANCESTOR].items[0]);
	if (found[ZOMBIE].count)
		return fail(error, "'%.64s' (pid %" PRIu32 ") has exited, and is a zombie", name,
			    found[ZOMBIE].items[0]);
	if (access("/proc/1/status", R_OK) != 0)
		return fail(error,
			    "no process that you can see is named '%.64s', but /proc hides those "
			    "of other users (hidepid). Run pxtop with sudo",
			    name);
	return name_index_fail(&listing->all_names[ORDINARY], name, NULL, error);
}

static bool resolve(struct listing *listing, struct target *target, struct target_name *name,
		    struct error *error)
{
	id_list found[STANDINGS] = { 0 };

	find(listing->kernel_names, name->text, found);
	if (!found[ORDINARY].count && !found[ANCESTOR].count)
		find_program(listing, name->text, found);

	bool is_found = found[ORDINARY].count || explain_absence(listing, name->text, found, error);

	target_add_named(target, name, &found[ORDINARY]);
	vector_for_each(pid, &found[ANCESTOR]) {
		if (!id_list_has(&target->pids, *pid))
			name->left_out_pid = *pid;
	}
	for (enum standing standing = 0; standing < STANDINGS; standing++)
		vector_free(&found[standing]);
	return is_found;
}

/* After unshare -p with no new /proc, the numbers there are those of another namespace. */
static bool proc_is_of_own_namespace(void)
{
	char own[16] = "";

	return readlink("/proc/self", own, sizeof(own) - 1) > 0 &&
	       strtol(own, NULL, 10) == getpid();
}

bool live_names_resolve(struct target *target, struct error *error)
{
	struct listing listing = { 0 };
	bool are_found = true;

	if (!target->names.count)
		return true;
	if (!proc_is_of_own_namespace())
		return fail(error,
			    "names are looked up in /proc, which is not mounted for this pid "
			    "namespace. Mount it, or give -p a number");
	list_processes(&listing);
	vector_for_each(name, &target->names)
		are_found = are_found && resolve(&listing, target, name, error);
	for (enum standing standing = 0; standing < STANDINGS; standing++) {
		name_index_clear(&listing.kernel_names[standing]);
		name_index_clear(&listing.all_names[standing]);
	}
	vector_free(&listing.processes);
	return are_found;
}
