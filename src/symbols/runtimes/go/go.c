/* Loads a Go program's tables, and unwinds its stacks. */
#include "symbols/runtimes/go/go.h"

#include "base/units.h"
#include "symbols/elf/elf_file.h"
#include "symbols/runtimes/go/critical_sections.h"
#include "symbols/runtimes/runtimes.h"

#define OLDEST_VERSION 18
/* A later one's table says what format it has, but its goroutines do not. */
#define NEWEST_VERSION 26
#define BUILD_INFO_VERSION 32 /* from 1.18, the offset of its text. Before, a pointer is at 16 */
#define CODE_SEARCH_BYTES 128

/* It keeps the stack pointer across a call to the vdso, as a DWARF number. */
#define REGISTER_VDSO_CALLER (REGISTER_RETURN_IS_ON_STACK ? 12 : 20)

static const char *const stack_switchers[] = { "runtime.systemstack", "runtime.asmcgocall",
					       "runtime.morestack", NULL };
/* On arm64, time.now() only calls walltime(). */
static const char *const vdso_callers[] = { "runtime.nanotime1", "runtime.vgetrandom1",
					    REGISTER_RETURN_IS_ON_STACK ? "time.now"
									: "runtime.walltime",
					    NULL };
static const char *const plumbing[] = { "runtime.goexit",      "runtime.main",
					"runtime.systemstack", "runtime.systemstack_switch",
					"runtime.asmcgocall",  NULL };

static bool is_among(const char *name, const char *const *names)
{
	for (; name && *names; names++) {
		if (!strcmp(name, *names))
			return true;
	}
	return false;
}

/* The 21 of go1.21.3, or 0. */
static uint32_t read_version(const struct elf_contents *file, uint64_t build_info)
{
	char text[96] = { 0 };
	uint64_t string;

	elf_read(file, build_info + BUILD_INFO_VERSION + 1, text, 32);
	if (!strstr(text, "go1.") && elf_read(file, build_info + 16, &string, sizeof(string)) &&
	    elf_read(file, string, &string, sizeof(string)))
		elf_read(file, string, text, strlen("go1.17"));

	const char *version = strstr(text, "go1.");

	return version ? (uint32_t)strtoul(version + strlen("go1."), NULL, 10) : 0;
}

/* The running goroutine is in thread-local storage, where the linker chose. The code tells. */
static int32_t find_tls_offset(const struct go_file *go, const struct elf_contents *file)
{
	struct go_function function;
	uint8_t code[CODE_SEARCH_BYTES];
	int32_t offset = -(int32_t)sizeof(uint64_t);

	if (!pclntab_find_named(&go->table, "runtime.systemstack", &function) ||
	    !elf_read(file, function.start, code, sizeof(code)))
		return offset;
	for (const uint8_t *at = code; at + 12 <= code + sizeof(code); at++) {
		/* mov %fs:OFFSET, REGISTER; or mov $OFFSET, REGISTER before a load through %fs. */
		bool is_direct = at[0] == 0x64 && at[2] == 0x8b && at[4] == 0x25;

		if (is_direct || (at[1] == 0xc7 && at[7] == 0x64)) {
			memcpy(&offset, at + (is_direct ? 5 : 3), sizeof(offset));
			break;
		}
	}
	return offset;
}

/* The offset of m.vdsoSP, which moves with most versions. nanotime1() starts by loading it. */
static uint32_t find_vdso_caller_offset(const struct go_file *go, const struct elf_contents *file)
{
	static const uint8_t load_rdx_from_rbx[] = { 0x48, 0x8b, 0x93 };
	const uint32_t load_x3_from_x21 = 0xf94002a3, scaled_offset = 0xfff << 10;
	struct go_function function;
	uint8_t code[CODE_SEARCH_BYTES];
	uint32_t word;

	if (!pclntab_find_named(&go->table, "runtime.nanotime1", &function) ||
	    !elf_read(file, function.start, code, sizeof(code)))
		return 0;
	for (const uint8_t *at = code; at + 8 <= code + sizeof(code); at++) {
		bool is_x86_load = !memcmp(at, load_rdx_from_rbx, sizeof(load_rdx_from_rbx));

		memcpy(&word, at + (is_x86_load ? sizeof(load_rdx_from_rbx) : 0), sizeof(word));
		if (is_x86_load)
			return word;
		if ((word & ~scaled_offset) == load_x3_from_x21)
			return ((word & scaled_offset) >> 10) * sizeof(uint64_t);
	}
	return 0;
}

/* elf_file_section() passes over a section with no contents. */
static void find_bss(struct go_file *go, const struct elf_contents *file)
{
	GElf_Shdr section;
	size_t names;

	for (Elf_Scn *each = NULL;
	     !elf_getshdrstrndx(file->elf, &names) && (each = elf_nextscn(file->elf, each));) {
		const char *name = gelf_getshdr(each, &section)
					   ? elf_strptr(file->elf, names, section.sh_name)
					   : NULL;

		if (name && !strcmp(name, ".bss")) {
			go->bss = section.sh_addr;
			go->bss_bytes = section.sh_size;
		}
	}
}

static struct runtime_file *load(const struct elf_contents *file)
{
	GElf_Shdr section;

	if (!elf_file_section(file->elf, ".go.buildinfo", &section))
		return NULL;

	struct go_file *go = must_zalloc(sizeof(*go));
	uint32_t version = read_version(file, section.sh_addr);

	if (version < OLDEST_VERSION || !pclntab_load(&go->table, file)) {
		go->base.unknown_version = version ? must_asprintf("Go 1.%u", version)
						   : must_strdup("an unknown version of Go");
		return &go->base;
	}
	go->base.bytes = go->table.size + go->table.function_data.size;
	go->version = version;
	/* The offsets of m.curg and g.atomicstatus. 1.23 added a word to g, and 1.25 took one from
	 * both. */
	go->layout = (struct go_layout){ .tls_goroutine = find_tls_offset(go, file),
					 .thread_goroutine = version < 25 ? 192 : 184,
					 .thread_vdso_caller = find_vdso_caller_offset(go, file) };
	go->status_offset = version == 23 || version == 24 ? 152 : 144;

	if (version <= NEWEST_VERSION)
		find_bss(go, file);
	return &go->base;
}

static void unload(struct runtime_file *file)
{
	pclntab_free(&((struct go_file *)file)->table);
}

bool go_frames_at(const struct go_file *file, uint64_t address, frame_list *frames)
{
	struct go_function function;

	/* C that Go's own linker has linked is in the table too, with no frame sizes. */
	if (!pclntab_find(&file->table, address, &function) ||
	    pclntab_frame_bytes(&file->table, &function, address) < 0)
		return false;
	pclntab_frames(&file->table, &function, address, frames);
	if (is_among(function.name, plumbing))
		frames->items[frames->count - 1].role = ROLE_PLUMBING;
	return true;
}

static void add_saved(struct cfi_row *row, int32_t number, int32_t offset)
{
	row->saved[row->saved_count++] = (struct saved_register){ number, offset };
	row->changed_registers |= UINT64_C(1) << number;
}

/* On x86-64 the call pushes the return address. On arm64 the callee saves it, at its frame's end.
 */
static struct cfi_row row_for(int32_t frame_bytes)
{
	struct cfi_row row = { .is_plain = true,
			       .cfa_register = REGISTER_STACK,
			       .cfa_offset = frame_bytes + CALL_PUSH_BYTES };

	if (REGISTER_RETURN_IS_ON_STACK)
		add_saved(&row, REGISTER_RETURN, -8);
	else if (frame_bytes)
		add_saved(&row, REGISTER_RETURN, -frame_bytes);
	if (frame_bytes)
		add_saved(&row, REGISTER_FRAME,
			  REGISTER_RETURN_IS_ON_STACK ? -16 : -frame_bytes - 8);
	return row;
}

static bool describe(const struct runtime_file *base, uint64_t address, frame_list *frames,
		     struct cfi_row *row)
{
	const struct go_file *file = (const struct go_file *)base;
	struct go_function function;

	if (!go_frames_at(file, address, frames) || !pclntab_find(&file->table, address, &function))
		return false;
	vector_for_each(frame, frames)
		frame->symbol = must_strdup(frame->symbol);
	*row = row_for(MIN(pclntab_frame_bytes(&file->table, &function, address), INT32_MAX / 2));
	/* A signal handler has made these look as if the interrupted instruction had called them.
	 */
	row->is_signal = !strcmp(function.name, "runtime.asyncPreempt") ||
			 !strcmp(function.name, "runtime.sigpanic");
	return true;
}

static struct runtime_layout layout(const struct runtime *runtime)
{
	return (struct runtime_layout){ .kind = LAYOUT_OF_GO,
					.go = ((const struct go_file *)runtime->file)->layout };
}

static enum step move_to_goroutine(struct unwind_state *state, const struct runtime_sample *sample)
{
	struct registers goroutine = { .pc = sample->go.pc,
				       .values[REGISTER_STACK] = sample->go.sp };

	state->stack = (struct stack_copy){ .address = sample->go.sp,
					    .bytes = sample->stack,
					    .size = sample->count };
	return unwind_move_to_caller(state, &goroutine);
}

/* A goroutine is preempted as if its stack had to grow, and the scheduler then goes on without it.
 */
static bool is_in_scheduler(const struct buffer *packed)
{
	for (struct cursor frames = cursor_over(packed->bytes, packed->size); frames.left;) {
		const char *function = frame_unpack(&frames).symbol;

		if (function && (!strcmp(function, "runtime.goschedImpl") ||
				 !strcmp(function, "runtime.preemptPark")))
			return true;
	}
	return false;
}

/* Only a process that is being traced has its code at hand. */
static enum step step_if_holder(struct runtime *runtime, struct unwind_state *state,
				const struct code_location *location, struct buffer *packed)
{
	size_t from = packed->size;
	uint64_t return_address = state->registers.pc - runtime->bias + !state->is_return_address;

	if (runtime->all->layouts_fd < 0 ||
	    !is_in_critical_section((struct go *)runtime, return_address))
		return STEP_DECLINED;

	enum step step = unwind_step_natively(state, location, packed);

	frames_set_role(packed, from, ROLE_LOCK_HOLDER);
	return step;
}

static enum step step(struct runtime *runtime, struct unwind_state *state,
		      const struct code_location *location, struct buffer *packed)
{
	bool calls_vdso = is_among(location->function, vdso_callers);

	if (!calls_vdso && !is_among(location->function, stack_switchers))
		return step_if_holder(runtime, state, location, packed);
	if (state->context->trail)
		state->context->trail->is_broken = true;

	const struct runtime_sample *sample = runtime_sample_of(runtime, state->context);
	bool came_from_goroutine = sample && sample->go.is_in_vdso == calls_vdso &&
				   state->stack.bytes != sample->stack;

	/* Called on the thread's own stack, it has only aligned the stack pointer. */
	if (calls_vdso && !came_from_goroutine && state->is_return_address) {
		state->registers.values[REGISTER_STACK] =
			state->registers.values[REGISTER_VDSO_CALLER];
		return STEP_DECLINED;
	}
	/* With no sample, one that was interrupted has yet to leave the goroutine's stack. */
	if (!sample && !state->is_return_address && !calls_vdso)
		return STEP_DECLINED;
	unwind_pack_frame(state, location, state->is_return_address, packed);

	bool grows_stack = !strcmp(location->function, "runtime.morestack");

	if (!sample && grows_stack && is_in_scheduler(packed))
		return STEP_ENTRY;
	if (!came_from_goroutine)
		return STEP_FAILED;
	/* The others save a made-up place in systemstack_switch(). */
	state->is_return_address = grows_stack || calls_vdso;
	return move_to_goroutine(state, sample);
}

static void detach(struct runtime *runtime)
{
	struct go *go = (struct go *)runtime;

	critical_sections_clear(go);
	map_clear(&go->sightings);
}

const struct runtime_ops go_ops = {
	.versions = "Go 1.18 and later",
	.load = load,
	.unload = unload,
	.describe = describe,
	.size = sizeof(struct go),
	.layout = layout,
	.step = step,
	.inspect = go_inspect,
	.inspection_period_ns = 50 * NS_PER_MS,
	.detach = detach,
};
