/* Finds the symbols of the kernel that a recording came from. */
#include "symbols/kernel/recorded_kernel.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/file.h"
#include "base/text.h"
#include "base/thread.h"
#include "symbols/files/recorded_file.h"

#define RUNNING_SYMBOLS "/proc/kallsyms"
#define MODULE_LIMIT 4096

struct prefetch {
	pthread_t thread;
	bool is_taken;
	struct kallsyms table;
};

/* Replaces an empty table. Returns false if the prefetch has nothing, or there is none. */
static bool take_prefetched(struct prefetch *prefetch, struct kallsyms *table)
{
	if (!prefetch || prefetch->is_taken)
		return false;
	pthread_join(prefetch->thread, NULL);
	prefetch->is_taken = true;
	*table = prefetch->table;
	return table->symbols.count;
}

void recorded_kernel_add_module(struct recorded_kernel *origin, const char *path, uint64_t start,
				uint64_t end)
{
	if (origin->modules.count == MODULE_LIMIT)
		return;

	const char *file = base_name(path) + (*path == '[' && !strchr(path, '/'));
	char *name = must_asprintf("%.*s", (int)MIN(strcspn(file, ".]"), 64), file);

	for (char *dash; (dash = strchr(name, '-'));)
		*dash = '_';
	vector_push(&origin->modules,
		    (struct module_map){ .name = name, .range = { .start = start, .end = end } });
}

void recorded_kernel_free(struct recorded_kernel *origin)
{
	vector_for_each(module, &origin->modules)
		free(module->name);
	vector_free(&origin->modules);
	kallsyms_free(&origin->recorded);
	take_prefetched(origin->prefetch, &origin->recorded);
	kallsyms_free(&origin->recorded);
	free(origin->prefetch);
	free(origin->release);
	*origin = (struct recorded_kernel){ 0 };
}

static struct build_id running_build_id(void)
{
	scoped_buffer struct buffer notes = { 0 };

	read_file(&notes, "/sys/kernel/notes");
	for (struct cursor cursor = cursor_over(notes.bytes, notes.size); cursor.left;) {
		size_t name_size = cursor_u32(&cursor), size = cursor_u32(&cursor);
		uint32_t type = cursor_u32(&cursor);
		const char *name = cursor_take(&cursor, (name_size + 3) & ~(size_t)3);
		const void *bytes = cursor_take(&cursor, (size + 3) & ~(size_t)3);

		if (!name || !bytes)
			break;
		if (type == NT_GNU_BUILD_ID && name_size == sizeof("GNU") &&
		    !memcmp(name, "GNU", name_size))
			return build_id_of(bytes, (int64_t)size);
	}
	return (struct build_id){ 0 };
}

static bool load_kallsyms(const char *path, struct kallsyms *table, struct error *error)
{
	scoped_buffer struct buffer text = { 0 };

	if (!read_file(&text, "%s", path))
		return fail(error, "cannot read %s: %s", path, strerror(errno));
	kallsyms_free(table);
	kallsyms_parse(table, text.bytes);
	if (table->symbols.count)
		return true;
	if (strcmp(path, RUNNING_SYMBOLS) != 0)
		return fail(error, "%s is not a copy of /proc/kallsyms taken as root", path);
	return fail(error, "/proc/kallsyms hides them. Run as root or with CAP_SYSLOG, with the "
			   "sysctl kernel.kptr_restrict at most 1");
}

static void *run_prefetch(void *argument)
{
	struct prefetch *prefetch = argument;
	struct error ignored;

	load_kallsyms(RUNNING_SYMBOLS, &prefetch->table, &ignored);
	return NULL;
}

void recorded_kernel_prefetch(struct recorded_kernel *origin)
{
	if (!origin->build_id.size || !recorded_kernel_is_running(origin))
		return;
	origin->prefetch = must_zalloc(sizeof(*origin->prefetch));
	origin->prefetch->is_taken =
		thread_start(&origin->prefetch->thread, run_prefetch, origin->prefetch);
}

static uint64_t address_of(const struct kallsyms *table, const char *name)
{
	const struct kallsym *symbol = *name ? kallsyms_named(table, name) : NULL;

	return symbol ? symbol->address : 0;
}

/* "ext4 983040 1 - Live 0xffffffffc0400000" */
static void add_running_modules(struct recorded_kernel *origin)
{
	scoped_buffer struct buffer text = { 0 };

	read_file(&text, "/proc/modules");
	for (char *rest = text.bytes, *line; (line = strsep(&rest, "\n"));) {
		const char *name = strsep(&line, " "), *address = line ? strstr(line, " 0x") : NULL;
		uint64_t start = address ? strtoull(address, NULL, 16) : 0;

		if (start)
			recorded_kernel_add_module(origin, name, start,
						   start + strtoull(line, NULL, 10));
	}
}

void recorded_kernel_of_running(struct recorded_kernel *origin)
{
	struct kallsyms table = { 0 };
	struct utsname system;
	struct error ignored;

	uname(&system);
	*origin = (struct recorded_kernel){ .release = must_strdup(system.release),
					    .build_id = running_build_id(),
					    .anchor = "_text" };
	load_kallsyms(RUNNING_SYMBOLS, &table, &ignored);
	if (!address_of(&table, origin->anchor))
		strcpy(origin->anchor, "_stext");
	origin->anchor_address = address_of(&table, origin->anchor);
	origin->end = table.data_end ? table.data_end : table.text_end;
	kallsyms_free(&table);
	add_running_modules(origin);
}

/* With no build id, the evidence is the release and the exact size of the image. */
bool recorded_kernel_is_running(const struct recorded_kernel *origin)
{
	struct build_id running = running_build_id();
	struct kallsyms table = { 0 };
	struct utsname system;
	struct error ignored;

	if (origin->build_id.size && running.size)
		return build_ids_agree(&origin->build_id, &running);
	uname(&system);
	if (origin->release && strcmp(origin->release, system.release) != 0)
		return false;
	if (!origin->anchor_address || !load_kallsyms(RUNNING_SYMBOLS, &table, &ignored)) {
		kallsyms_free(&table);
		return origin->release;
	}

	uint64_t end = origin->end - origin->anchor_address + address_of(&table, origin->anchor);
	bool agrees = end == table.text_end || end == table.data_end;

	kallsyms_free(&table);
	return agrees;
}

static void list_vmlinux_symbols(Elf *elf, struct buffer *text)
{
	GElf_Shdr header;
	GElf_Sym symbol;
	Elf_Scn *section = elf_file_section(elf, ".symtab", &header);
	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;

	/* From the end, so that of two names for one address the global one wins. */
	for (int i = data ? (int)(data->d_size / sizeof(symbol)) : 0; i--;) {
		const char *name = gelf_getsym(data, i, &symbol)
					   ? elf_strptr(elf, header.sh_link, symbol.st_name)
					   : NULL;

		/* Per-CPU symbols are offsets, and lie in the lower half. */
		if (name && *name && *name != '$' && symbol.st_shndx != SHN_UNDEF &&
		    symbol.st_shndx != SHN_ABS && symbol.st_value >> 63 &&
		    text->size < ELF_TABLE_LIMIT)
			buffer_printf(text, "%" PRIx64 " T %.500s\n", symbol.st_value, name);
	}
}

static bool load_vmlinux(const char *path, const struct recorded_kernel *origin,
			 struct kallsyms *table, struct error *error)
{
	scoped_fd int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	Elf *elf = fd < 0 ? NULL : elf_file_open(fd);
	scoped_buffer struct buffer text = { 0 };

	if (!elf)
		return fail(error, "%s is not an uncompressed vmlinux", path);

	struct build_id id = elf_file_build_id(elf);

	list_vmlinux_symbols(elf, &text);
	elf_end(elf);
	if (id.size && origin->build_id.size && !build_ids_agree(&id, &origin->build_id))
		return fail(error, "%s is another kernel's: its build id differs", path);
	kallsyms_parse(table, text.bytes);
	return table->symbols.count || fail(error, "%s has no kernel symbols", path);
}

static bool lies_in_its_module(const struct recorded_kernel *origin, const char *module_name,
			       uint64_t address)
{
	vector_for_each(module, &origin->modules) {
		if (range_has(module->range, address) && !strcmp(module->name, module_name))
			return true;
	}
	return false;
}

/*
 * The image moves as a whole from boot to boot. Modules move apart, so one keeps its symbols only
 * if all says that it has stayed where it was.
 */
static void relocate(struct kallsyms *table, const struct recorded_kernel *origin)
{
	uint64_t anchor = address_of(table, origin->anchor);
	uint64_t shift = anchor && origin->anchor_address ? origin->anchor_address - anchor : 0;
	struct address_range *ranges[] = { &table->image, &table->scheduler_text,
					   &table->lock_text };
	size_t kept = 0;

	vector_for_each(symbol, &table->symbols) {
		if (symbol->module &&
		    (shift || !lies_in_its_module(origin, kallsyms_text(table, symbol->module),
						  symbol->address)))
			continue;
		symbol->address += shift;
		table->symbols.items[kept++] = *symbol;
	}
	table->symbols.count = kept;
	for (size_t i = 0; i < ARRAY_SIZE(ranges); i++) {
		ranges[i]->start += shift;
		ranges[i]->end += shift;
	}
}

static bool load_for_recording(const struct recorded_kernel *origin, struct kallsyms *table,
			       struct error *error)
{
	scoped_free char *cached = perf_cache_path(&origin->build_id, "kallsyms");

	if (!origin->anchor_address && recorded_kernel_is_running(origin))
		return fail(error, "the recording does not say where its kernel was loaded. If "
				   "that was in this boot, give --kallsyms /proc/kallsyms");
	if (recorded_kernel_is_running(origin) && (take_prefetched(origin->prefetch, table) ||
						   load_kallsyms(RUNNING_SYMBOLS, table, error)))
		return true;
	if (cached && origin->anchor_address && !access(cached, R_OK))
		return load_kallsyms(cached, table, error);
	if (!error->message[0])
		error_set(error,
			  "the recording is from another kernel%s%.100s. Give its symbols with "
			  "--kallsyms or --vmlinux",
			  origin->release ? ", " : "", origin->release ? origin->release : "");
	return false;
}

bool kernel_sources_load(const struct kernel_sources *sources, struct kallsyms *table,
			 struct error *error)
{
	const struct recorded_kernel *origin = sources->origin;
	struct recorded_kernel running = { 0 };
	bool loaded;

	error->message[0] = '\0';
	if (!origin && (sources->kallsyms || !sources->vmlinux))
		return load_kallsyms(sources->kallsyms ? sources->kallsyms : RUNNING_SYMBOLS, table,
				     error);
	if (!origin) {
		recorded_kernel_of_running(&running);
		origin = &running;
	}
	if (sources->kallsyms) {
		loaded = load_kallsyms(sources->kallsyms, table, error);
	} else if (origin == &running && !running.anchor_address) {
		loaded =
			fail(error, "/proc/kallsyms hides where the kernel is loaded. Run as root");
	} else if (sources->vmlinux) {
		loaded = load_vmlinux(sources->vmlinux, origin, table, error);
	} else if (origin->recorded.has_ends) {
		kallsyms_copy(table, &origin->recorded);
		return true;
	} else {
		loaded = load_for_recording(origin, table, error);
	}
	if (loaded)
		relocate(table, origin);
	recorded_kernel_free(&running);
	return loaded;
}
