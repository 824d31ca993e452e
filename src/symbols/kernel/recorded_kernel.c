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

/* /proc/kallsyms, being read on a thread of its own. */
struct prefetch {
	pthread_t thread;
	bool is_taken; /* or the thread never started */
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

void recorded_kernel_add_module(struct recorded_kernel *kernel, const char *path, uint64_t start,
				uint64_t end)
{
	if (kernel->modules.count == MODULE_LIMIT)
		return;

	const char *file = base_name(path);

	if (*path == '[' && !strchr(path, '/'))
		file++;

	/* kallsyms has "snd_pcm" for snd-pcm.ko.xz. */
	char *name = must_asprintf("%.*s", (int)MIN(strcspn(file, ".]"), 64), file);

	for (char *dash; (dash = strchr(name, '-'));)
		*dash = '_';
	vector_push(&kernel->modules,
		    (struct module_map){ .name = name, .range = { .start = start, .end = end } });
}

void recorded_kernel_free(struct recorded_kernel *kernel)
{
	vector_for_each(module, &kernel->modules)
		free(module->name);
	vector_free(&kernel->modules);
	kallsyms_free(&kernel->recorded);

	struct kallsyms unused = { 0 };

	take_prefetched(kernel->prefetch, &unused);
	kallsyms_free(&unused);
	free(kernel->prefetch);
	free(kernel->release);
	*kernel = (struct recorded_kernel){ 0 };
}

/* The file holds the kernel's ELF notes, whose names and contents are padded to 4 bytes. */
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

void recorded_kernel_prefetch(struct recorded_kernel *kernel)
{
	if (!kernel->build_id.size || !recorded_kernel_is_running(kernel))
		return;
	kernel->prefetch = must_zalloc(sizeof(*kernel->prefetch));
	kernel->prefetch->is_taken =
		thread_start(&kernel->prefetch->thread, run_prefetch, kernel->prefetch);
}

static uint64_t address_of(const struct kallsyms *table, const char *name)
{
	const struct kallsym *symbol = *name ? kallsyms_named(table, name) : NULL;

	return symbol ? symbol->address : 0;
}

/* "ext4 983040 1 - Live 0xffffffffc0400000" */
static void add_running_modules(struct recorded_kernel *kernel)
{
	scoped_buffer struct buffer text = { 0 };

	read_file(&text, "/proc/modules");
	for (char *rest = text.bytes, *line; (line = strsep(&rest, "\n"));) {
		const char *name = strsep(&line, " "), *address = line ? strstr(line, " 0x") : NULL;
		uint64_t start = address ? strtoull(address, NULL, 16) : 0;

		if (start)
			recorded_kernel_add_module(kernel, name, start,
						   start + strtoull(line, NULL, 10));
	}
}

void recorded_kernel_of_running(struct recorded_kernel *kernel)
{
	struct kallsyms table = { 0 };
	struct utsname system;
	struct error ignored;

	uname(&system);
	*kernel = (struct recorded_kernel){ .release = must_strdup(system.release),
					    .build_id = running_build_id(),
					    .ref_reloc_sym = "_text" };
	load_kallsyms(RUNNING_SYMBOLS, &table, &ignored);
	if (!address_of(&table, kernel->ref_reloc_sym))
		copy_name(kernel->ref_reloc_sym, "_stext", sizeof(kernel->ref_reloc_sym));
	kernel->ref_reloc_address = address_of(&table, kernel->ref_reloc_sym);
	kernel->end = table.data_end ? table.data_end : table.text_end;
	kallsyms_free(&table);
	add_running_modules(kernel);
}

/* With no build id, the evidence is the release and the exact size of the image. */
bool recorded_kernel_is_running(const struct recorded_kernel *kernel)
{
	struct build_id running = running_build_id();
	struct kallsyms table = { 0 };
	struct utsname system;
	struct error ignored;

	if (kernel->build_id.size && running.size)
		return build_ids_agree(&kernel->build_id, &running);
	uname(&system);
	if (kernel->release && strcmp(kernel->release, system.release) != 0)
		return false;
	if (!kernel->ref_reloc_address || !load_kallsyms(RUNNING_SYMBOLS, &table, &ignored)) {
		kallsyms_free(&table);
		return kernel->release;
	}

	uint64_t end =
		kernel->end - kernel->ref_reloc_address + address_of(&table, kernel->ref_reloc_sym);
	bool agrees = end == table.text_end || end == table.data_end;

	kallsyms_free(&table);
	return agrees;
}

/* Writes the symbols in the format of kallsyms. */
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

		/*
		 * Per-CPU symbols are offsets, not kernel addresses. arm64's $x and $d only mark
		 * code and data.
		 */
		if (name && *name && *name != '$' && symbol.st_shndx != SHN_UNDEF &&
		    symbol.st_shndx != SHN_ABS && is_kernel_address(symbol.st_value) &&
		    text->size < ELF_TABLE_LIMIT)
			buffer_printf(text, "%" PRIx64 " T %.500s\n", symbol.st_value, name);
	}
}

static bool load_vmlinux(const char *path, const struct recorded_kernel *kernel,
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
	if (id.size && kernel->build_id.size && !build_ids_agree(&id, &kernel->build_id))
		return fail(error, "%s is another kernel's: its build id differs", path);
	kallsyms_parse(table, text.bytes);
	if (!table->symbols.count)
		return fail(error, "%s has no kernel symbols", path);
	return true;
}

static bool lies_in_its_module(const struct recorded_kernel *kernel, const char *module_name,
			       uint64_t address)
{
	vector_for_each(module, &kernel->modules) {
		if (range_has(module->range, address) && !strcmp(module->name, module_name))
			return true;
	}
	return false;
}

/*
 * Moves the symbols to where the recorded kernel had them. KASLR moves the image as a whole from
 * boot to boot, but each module separately. So a module's symbol is kept only if the image has not
 * moved, and the recording has that module at that address.
 */
static void relocate(struct kallsyms *table, const struct recorded_kernel *kernel)
{
	uint64_t table_address = address_of(table, kernel->ref_reloc_sym);
	uint64_t shift = table_address && kernel->ref_reloc_address
				 ? kernel->ref_reloc_address - table_address
				 : 0;
	struct address_range *ranges[] = { &table->image, &table->scheduler_text,
					   &table->lock_text };
	size_t kept = 0;

	vector_for_each(symbol, &table->symbols) {
		if (symbol->module &&
		    (shift || !lies_in_its_module(kernel, kallsyms_text(table, symbol->module),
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

/* From the running kernel if it is the same build, or else from perf's build id cache. */
static bool load_for_recording(const struct recorded_kernel *kernel, struct kallsyms *table,
			       struct error *error)
{
	scoped_free char *cached = perf_cache_path(&kernel->build_id, "kallsyms");
	bool is_running = recorded_kernel_is_running(kernel);

	if (is_running) {
		if (!kernel->ref_reloc_address)
			return fail(error,
				    "the recording does not say where its kernel was loaded. If "
				    "that was in this boot, give --kallsyms /proc/kallsyms");
		if (take_prefetched(kernel->prefetch, table))
			return true;
		if (load_kallsyms(RUNNING_SYMBOLS, table, error))
			return true;
	}
	if (cached && kernel->ref_reloc_address && !access(cached, R_OK))
		return load_kallsyms(cached, table, error);
	/* The error already says why /proc/kallsyms would not do. */
	if (is_running)
		return false;
	return fail(error,
		    "the recording is from another kernel%s%.100s. Give its symbols with "
		    "--kallsyms or --vmlinux",
		    kernel->release ? ", " : "", kernel->release ? kernel->release : "");
}

bool kernel_sources_load(const struct kernel_sources *sources, struct kallsyms *table,
			 struct error *error)
{
	const struct recorded_kernel *kernel = sources->recorded;
	struct recorded_kernel running = { 0 };
	bool loaded;

	if (!kernel && (sources->kallsyms || !sources->vmlinux))
		return load_kallsyms(sources->kallsyms ? sources->kallsyms : RUNNING_SYMBOLS, table,
				     error);
	/* A vmlinux has link-time addresses, which must be moved to the running kernel's. */
	if (!kernel) {
		recorded_kernel_of_running(&running);
		kernel = &running;
	}
	if (sources->kallsyms) {
		loaded = load_kallsyms(sources->kallsyms, table, error);
	} else if (kernel == &running && !running.ref_reloc_address) {
		loaded =
			fail(error, "/proc/kallsyms hides where the kernel is loaded. Run as root");
	} else if (sources->vmlinux) {
		loaded = load_vmlinux(sources->vmlinux, kernel, table, error);
	} else if (kernel->recorded.has_ends) {
		kallsyms_copy(table, &kernel->recorded);
		return true;
	} else {
		loaded = load_for_recording(kernel, table, error);
	}
	if (loaded)
		relocate(table, kernel);
	recorded_kernel_free(&running);
	return loaded;
}
