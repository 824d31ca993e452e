/* Reads methods, and decodes their tables of lines. */
#include "symbols/runtimes/hotspot/methods.h"

#define HAS_LINE_TABLE 1
#define LINE_TABLE_LIMIT 16384
#define SYMBOL_HASH 2 /* a random number, after a count of references that changes */
#define LONG_STEP 0xff

static bool read_symbol(struct hotspot *hotspot, uint64_t symbol, struct buffer *out)
{
	struct remote *remote = &hotspot->base.remote;
	uint16_t length = remote_u16(remote, symbol + hotspot->vm.symbol_length);
	size_t before = out->size;

	return length &&
	       remote_append(remote, symbol + hotspot->vm.symbol_text, length, UINT16_MAX, out) &&
	       !memchr(out->bytes + before, '\0', length);
}

static uint64_t constant_address(const struct hotspot *hotspot, uint64_t pool, uint32_t index)
{
	return pool + hotspot->vm.pool_bytes + index * sizeof(uint64_t);
}

bool hotspot_read_constant(struct hotspot *hotspot, uint64_t pool, uint32_t index,
			   struct buffer *out)
{
	uint64_t symbol = remote_u64(&hotspot->base.remote, constant_address(hotspot, pool, index));

	return index && read_symbol(hotspot, symbol, out);
}

/* It follows the bytecode, and only its own last byte tells where it ends. */
static void read_line_table(struct hotspot *hotspot, uint64_t constant_part, struct method *method)
{
	struct remote *remote = &hotspot->base.remote;
	uint64_t start = method->bytecode + method->bytecode_size;
	uint64_t end = constant_part + remote_u32(remote, constant_part + hotspot->vm.const_size) *
					       sizeof(uint64_t);

	if (remote_u16(remote, constant_part + hotspot->vm.const_flags) & HAS_LINE_TABLE)
		remote_append(remote, start, MIN(end - start, LINE_TABLE_LIMIT), LINE_TABLE_LIMIT,
			      &method->line_table);
}

/* A class that is unloaded may be followed by one of the same shape, so its name is a witness too.
 */
static int64_t read_method(void *context, const uint64_t *key, void *entry)
{
	struct hotspot *hotspot = context;
	const struct vm_structs *vm = &hotspot->vm;
	struct remote *remote = &hotspot->base.remote;
	struct method *method = entry;
	uint64_t constant_part = read_witness(&method->cached, remote, key[0] + vm->method_const);
	uint64_t pool = read_witness(&method->cached, remote, constant_part + vm->const_pool);
	uint64_t class = read_witness(&method->cached, remote, pool + vm->pool_holder);
	uint64_t class_name = read_witness(&method->cached, remote, class + vm->class_name);

	read_witness(&method->cached, remote, class_name + SYMBOL_HASH);
	if (!class || !read_symbol(hotspot, class_name, &method->name))
		return -1;
	for (char *slash = method->name.bytes; (slash = strchr(slash, '/'));)
		*slash = '.';
	buffer_puts(&method->name, ".");
	if (!hotspot_read_constant(hotspot, pool,
				   remote_u16(remote, constant_part + vm->const_name),
				   &method->name))
		return -1;
	if (!hotspot_read_constant(hotspot, pool, remote_u16(remote, pool + vm->pool_source_file),
				   &method->file))
		buffer_free(&method->file);
	method->bytecode = constant_part + vm->const_bytes;
	method->bytecode_size = remote_u16(remote, constant_part + vm->const_code_size);
	read_line_table(hotspot, constant_part, method);
	method->reading = hotspot_end_reading(hotspot);
	return (int64_t)(method->name.capacity + method->file.capacity +
			 method->line_table.capacity);
}

static void free_method(void *entry)
{
	struct method *method = entry;

	buffer_free(&method->name);
	buffer_free(&method->file);
	buffer_free(&method->line_table);
}

const struct object_type method_type = { .size = sizeof(struct method),
					 .read = read_method,
					 .free = free_method };

const struct method *hotspot_method(struct hotspot *hotspot, uint64_t address)
{
	if (!address || address % sizeof(uint64_t))
		return NULL;
	return object_cache_get(&hotspot->methods, &method_type, &hotspot->base.remote, hotspot,
				(uint64_t[]){ address, 0 });
}

static uint32_t read_signed(const struct vm_structs *vm, struct cursor *stream)
{
	uint32_t number = vm_read_number(vm, stream);

	return -(number & 1) ^ number >> 1;
}

/* The entries are steps in the index and the line, in no order. Small ones share a byte. */
static uint32_t line_at(const struct vm_structs *vm, const struct method *method, uint32_t wanted)
{
	struct cursor table = cursor_over(method->line_table.bytes, method->line_table.size);
	uint32_t index = 0, line = 0, best_index = 0, best_line = 0;

	for (uint8_t step; (step = cursor_u8(&table));) {
		index += step == LONG_STEP ? read_signed(vm, &table) : step >> 3U;
		line += step == LONG_STEP ? read_signed(vm, &table) : step & 7U;
		if (index == wanted)
			return line;
		if (index < wanted && index >= best_index) {
			best_index = index;
			best_line = line;
		}
	}
	return best_line;
}

/* The JVM makes these classes for lambdas and method handles. */
static bool is_generated(const char *name)
{
	return strstr(name, "$$Lambda") ||
	       (starts_with(name, "java.lang.invoke.") &&
		(strstr(name, "LambdaForm$") || strstr(name, "$Holder.")));
}

bool method_pack(const struct hotspot *hotspot, const struct method *method, int32_t index,
		 bool is_inlined, struct buffer *packed)
{
	if (!method || !hotspot_trusts(hotspot, method->reading)) {
		frame_pack(packed,
			   &(struct frame){ .symbol = MARK_OF_UNKNOWN, .language = LANGUAGE_JAVA });
		return false;
	}

	const char *name = buffer_text(&method->name);

	frame_pack(packed,
		   &(struct frame){ .symbol = name,
				    .file = method->file.bytes,
				    .line = line_at(&hotspot->vm, method, (uint32_t)MAX(index, 0)),
				    .inlined = is_inlined,
				    .language = LANGUAGE_JAVA,
				    .role = is_generated(name) ? ROLE_PLUMBING : ROLE_NONE });
	return true;
}
