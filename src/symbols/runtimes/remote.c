/* Reads a process's memory under the watchdog, by the page. */
#include "symbols/runtimes/remote.h"

#include <errno.h>
#include <string.h>
#include <sys/uio.h>

#include "base/units.h"
#include "base/watchdog.h"

#define PAGE_BYTES 4096
#define CACHED_PAGES 256
#define PAGES_PER_TASK 32768
#define READS_PER_TASK (1 << 20)
#define PIECES_PER_CALL 1023 /* the kernel takes one more */
#define CHARACTER_LIMIT 1024

#define WATCHDOG_COST_NS (20 * NS_PER_US)
#define PIECE_COST_NS 700
#define READ_COST_NS 30

struct page {
	uint64_t read_ns;
	bool is_readable;
	uint8_t bytes[PAGE_BYTES];
};

/* It is on the heap, since an abandoned worker may use it after the caller has returned. */
struct gathering {
	uint32_t pid, tid;
	uint64_t start_stack;
	uint64_t *addresses;
	size_t count, size, failures;
	bool is_gone;
	uint8_t items[];
};

/* The kernel stops at the first piece that fails. Returns how many it read, or -1 for the process.
 */
static ssize_t read_pieces(struct gathering *gathering, size_t first, size_t count)
{
	struct iovec remote[1 + PIECES_PER_CALL];
	uint64_t word;
	struct iovec local[] = { { &word, sizeof(word) },
				 { gathering->items + first * gathering->size,
				   count * gathering->size } };

	remote[0] = (struct iovec){ (void *)gathering->start_stack, sizeof(word) };
	for (size_t i = 0; i < count; i++)
		remote[1 + i] =
			(struct iovec){ (void *)gathering->addresses[first + i], gathering->size };

	ssize_t size = process_vm_readv((pid_t)gathering->pid, local, 2, remote, 1 + count, 0);

	if (size < 0 && errno == ESRCH)
		size = process_vm_readv((pid_t)gathering->tid, local, 2, remote, 1 + count, 0);
	if (size < (ssize_t)sizeof(word))
		return -1;
	return (size - (ssize_t)sizeof(word)) / (ssize_t)gathering->size;
}

static void read_all(void *context)
{
	struct gathering *gathering = context;

	if (!watchdog_enter_memory(gathering->pid))
		return;
	for (size_t done = 0; done < gathering->count;) {
		size_t wanted = MIN(gathering->count - done, PIECES_PER_CALL);
		ssize_t got = read_pieces(gathering, done, wanted);

		if (got < 0) {
			gathering->is_gone = true;
			break;
		}
		done += (size_t)got;
		gathering->failures -= (size_t)got;
		/* The piece that failed may have been copied in part. */
		if ((size_t)got < wanted)
			memset(gathering->items + done++ * gathering->size, 0, gathering->size);
	}
	watchdog_leave();
}

static void free_gathering(void *context)
{
	free(((struct gathering *)context)->addresses);
	free(context);
}

/* Returns whether every piece was read. */
static bool gather(struct remote *remote, const uint64_t *addresses, size_t count, size_t size,
		   void *items)
{
	memset(items, 0, count * size);
	if (remote->gone_ns || !count || !size)
		return !count || !size;

	struct gathering *gathering = must_zalloc(sizeof(*gathering) + count * size);

	*gathering =
		(struct gathering){ .pid = remote->pid,
				    .tid = remote->tid,
				    .start_stack = remote->start_stack,
				    .addresses = must_memdup(addresses, count * sizeof(*addresses)),
				    .count = count,
				    .size = size,
				    .failures = count };
	remote->cost_ns += WATCHDOG_COST_NS + count * (1 + size / PAGE_BYTES) * PIECE_COST_NS;
	if (watchdog_run(read_all, free_gathering, gathering) == WORK_ABANDONED)
		return false;

	bool is_whole = !gathering->failures;

	remote->gone_ns = gathering->is_gone ? now_ns() : 0;
	memcpy(items, gathering->items, count * size);
	free_gathering(gathering);
	return is_whole;
}

void remote_gather(struct remote *remote, const uint64_t *addresses, size_t count, size_t size,
		   void *items)
{
	gather(remote, addresses, count, size, items);
}

void remote_begin(struct remote *remote, uint64_t since_ns)
{
	remote->since_ns = since_ns;
	remote->pages_left = PAGES_PER_TASK;
	remote->reads_left = READS_PER_TASK;
	if (since_ns > remote->gone_ns)
		remote->gone_ns = 0;
}

/* NULL if it cannot be read. */
static const struct page *fetch_page(struct remote *remote, uint64_t address)
{
	uint64_t key[] = { remote->pid, remote->start_stack, address };

	if (!address || !remote->reads_left)
		return NULL;
	remote->reads_left--;
	remote->cost_ns += READ_COST_NS;

	struct page *page = map_obtain(remote->pages, key, sizeof(key), sizeof(*page), NULL);

	map_touch(remote->pages, page);
	if (remote->pages->count > CACHED_PAGES)
		map_remove(remote->pages, map_first(remote->pages));
	if (page->read_ns <= remote->since_ns) {
		if (!remote->pages_left)
			return NULL;
		remote->pages_left--;
		page->read_ns = now_ns();
		page->is_readable = gather(remote, &address, 1, PAGE_BYTES, page->bytes);
	}
	return page->is_readable ? page : NULL;
}

bool remote_read(struct remote *remote, uint64_t address, void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		size_t offset = (address + done) % PAGE_BYTES;
		size_t part = MIN(size - done, PAGE_BYTES - offset);
		const struct page *page = fetch_page(remote, address + done - offset);

		if (!page) {
			memset(bytes, 0, size);
			return false;
		}
		memcpy((uint8_t *)bytes + done, page->bytes + offset, part);
		done += part;
	}
	return true;
}

/* Both architectures are little-endian. */
static uint64_t read_number(struct remote *remote, uint64_t address, size_t size)
{
	uint64_t number = 0;

	remote_read(remote, address, &number, size);
	return number;
}

uint64_t remote_u64(struct remote *remote, uint64_t address)
{
	return read_number(remote, address, sizeof(uint64_t));
}

uint32_t remote_u32(struct remote *remote, uint64_t address)
{
	return (uint32_t)read_number(remote, address, sizeof(uint32_t));
}

uint16_t remote_u16(struct remote *remote, uint64_t address)
{
	return (uint16_t)read_number(remote, address, sizeof(uint16_t));
}

uint8_t remote_u8(struct remote *remote, uint64_t address)
{
	return (uint8_t)read_number(remote, address, sizeof(uint8_t));
}

bool remote_append(struct remote *remote, uint64_t address, uint64_t size, uint64_t limit,
		   struct buffer *out)
{
	size_t before = out->size;

	if (size > limit || size / PAGE_BYTES > remote->pages_left)
		return false;

	char *bytes = buffer_extend(out, size);
	bool is_read = size <= PAGE_BYTES ? remote_read(remote, address, bytes, size)
					  : gather(remote, &address, 1, size, bytes);

	remote->pages_left -= MIN(remote->pages_left, (uint32_t)(size / PAGE_BYTES));
	if (!is_read)
		buffer_truncate(out, before);
	return is_read;
}

bool remote_append_text(struct remote *remote, uint64_t address, size_t limit, struct buffer *out)
{
	size_t before = out->size;

	for (const struct page *page; out->size - before <= limit;) {
		size_t offset = address % PAGE_BYTES;

		page = fetch_page(remote, address - offset);
		if (!page)
			break;

		size_t length = strnlen((const char *)page->bytes + offset, PAGE_BYTES - offset);

		buffer_append(out, page->bytes + offset, length);
		if (offset + length < PAGE_BYTES && out->size - before <= limit)
			return true;
		address += length;
	}
	buffer_truncate(out, before);
	return false;
}

static void append_utf8(struct buffer *out, uint32_t code)
{
	static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };
	uint32_t more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

	buffer_repeat(out, (char)(leads[more] | code >> 6 * more), 1);
	while (more--)
		buffer_repeat(out, (char)(0x80 | (code >> 6 * more & 0x3f)), 1);
}

bool remote_append_characters(struct remote *remote, uint64_t address, uint64_t count,
			      uint32_t width, struct buffer *out)
{
	uint8_t bytes[CHARACTER_LIMIT * sizeof(uint32_t)];
	uint32_t high_surrogate = 0;

	count = MIN(count, CHARACTER_LIMIT);
	if (width > sizeof(uint32_t) || !remote_read(remote, address, bytes, count * width))
		return false;
	for (size_t i = 0; i < count; i++) {
		uint32_t code = 0;

		memcpy(&code, bytes + i * width, width);
		if ((code & ~0x3ffU) == 0xd800) {
			high_surrogate = code;
			continue;
		}
		if ((code & ~0x3ffU) == 0xdc00 && high_surrogate)
			code = 0x10000 + ((high_surrogate & 0x3ff) << 10 | (code & 0x3ff));
		high_surrogate = 0;
		append_utf8(out, code && code <= 0x10ffff ? code : 0xfffd);
	}
	return true;
}
