/* Tells from the kernel's version whether it has a known bug. */
#include "collect/bpf/kernel_bugs.h"

#include <bpf/btf.h>
#include <linux/version.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"

/* "6.1.27-1" */
static uint32_t parse_version(const char *text)
{
	uint32_t parts[3] = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		char *end;
		uint64_t number = strtoull(text, &end, 10);

		parts[i] = (uint32_t)MIN(number, UINT8_MAX);
		if (*end != '.')
			break;
		text = end + 1;
	}
	return KERNEL_VERSION(parts[0], parts[1], parts[2]);
}

/*
 * Debian calls every 6.1 "6.1.0", and has the stable release only in the text of its version.
 * uname() is not used, since a personality can falsify it.
 */
static uint32_t upstream_version(void)
{
	scoped_buffer struct buffer release = { 0 };
	scoped_buffer struct buffer version = { 0 };

	read_file(&release, "/proc/sys/kernel/osrelease");
	read_file(&version, "/proc/sys/kernel/version");

	const char *debian = strstr(buffer_text(&version), " Debian ");

	return parse_version(debian ? debian + strlen(" Debian ") : buffer_text(&release));
}

static bool lacks_fix_of_nofault_copy(uint32_t version)
{
	if (version >= KERNEL_VERSION(6, 1, 36) && version < KERNEL_VERSION(6, 2, 0))
		return false;
	/* A kernel that hides its version is not trusted. */
	return !version ||
	       (version >= KERNEL_VERSION(5, 19, 0) && version < KERNEL_VERSION(6, 3, 10));
}

bool reading_user_memory_can_freeze(struct features *features)
{
	return lacks_fix_of_nofault_copy(upstream_version()) &&
	       btf__find_by_name_kind(features->btf, "__check_object_size", BTF_KIND_FUNC) > 0;
}
