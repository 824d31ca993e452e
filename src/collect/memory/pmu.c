/* Finds in sysfs the events that sample memory accesses. */
#include "collect/memory/pmu.h"

#include <inttypes.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

#define IBS_LEAST_LATENCY 128
#define IBS_MOST_LATENCY 2048

/* The text lacks its newline. */
static bool read_entry(struct buffer *text, const char *pmu, const char *directory,
		       const char *name)
{
	if (!read_file(text, "/sys/bus/event_source/devices/%s/%s%s", pmu, directory, name) ||
	    !text->size)
		return false;
	buffer_truncate(text, strcspn(text->bytes, "\n"));
	return true;
}

/* A term's format is such as "config:0-7,32-35". A value too large for it is cut to the largest. */
static bool set_term(struct perf_event_attr *attributes, const char *pmu, const char *term,
		     uint64_t value)
{
	scoped_buffer struct buffer format = { 0 };
	struct cpu_list bits = { 0 }; /* they are listed as CPUs are */

	if (!read_entry(&format, pmu, "format/", term) || !strchr(format.bytes, ':') ||
	    !cpu_list_parse(&bits, strchr(format.bytes, ':') + 1))
		return false;

	__u64 *word = &attributes->config;

	if (starts_with(format.bytes, "config1"))
		word = &attributes->config1;
	else if (starts_with(format.bytes, "config2"))
		word = &attributes->config2;
	if (bits.count < 64)
		value = MIN(value, (UINT64_C(1) << bits.count) - 1);
	for (uint32_t bit = 0; bit < 64; bit++) {
		if (cpu_list_has(&bits, bit)) {
			*word = (*word & ~(UINT64_C(1) << bit)) | (value & 1) << bit;
			value >>= 1;
		}
	}
	return true;
}

static bool read_type(struct perf_event_attr *attributes, const char *pmu)
{
	scoped_buffer struct buffer type = { 0 };

	if (!read_entry(&type, pmu, "", "type"))
		return false;
	attributes->type = (uint32_t)strtoul(type.bytes, NULL, 10);
	return true;
}

/* An event is such as "event=0xcd,umask=0x1,ldlat=3". */
static bool read_event(struct perf_event_attr *attributes, const char *pmu, const char *name)
{
	scoped_buffer struct buffer terms = { 0 };

	if (!read_type(attributes, pmu) || !read_entry(&terms, pmu, "events/", name))
		return false;
	for (char *rest = terms.bytes, *value; (value = strsep(&rest, ","));) {
		const char *term = strsep(&value, "=");

		if (!set_term(attributes, pmu, term, value ? strtoull(value, NULL, 0) : 1))
			return false;
	}
	return true;
}

static void PRINTF_LIKE(2) set_name(char name[MEMORY_EVENT_NAME_SIZE], const char *format, ...)
{
	scoped_buffer struct buffer text = { 0 };
	va_list arguments;

	va_start(arguments, format);
	buffer_vprintf(&text, format, arguments);
	va_end(arguments);
	copy_name(name, buffer_text(&text), MEMORY_EVENT_NAME_SIZE);
}

static void add_core_events(const char *pmu, uint64_t latency, memory_event_list *events)
{
	struct memory_event loads = { .role = "ldlat-loads", .is_precise = true };
	scoped_buffer struct buffer cpus = { 0 };

	if (read_entry(&cpus, pmu, "", "cpus"))
		cpu_list_parse(&loads.cpus, cpus.bytes);

	struct memory_event stores = loads;

	if (read_event(&loads.attributes, pmu, "mem-loads")) {
		if (set_term(&loads.attributes, pmu, "ldlat", latency))
			set_name(loads.name, "%s/mem-loads,ldlat=%" PRIu64 "/P", pmu, latency);
		else
			set_name(loads.name, "%s/mem-loads/P", pmu);
		loads.has_leader = read_event(&loads.leader, pmu, "mem-loads-aux");
		set_name(loads.leader_name, "%s/mem-loads-aux/", pmu);
		vector_push(events, loads);
	}
	stores.role = "ldlat-stores";
	set_name(stores.name, "%s/mem-stores/P", pmu);
	if (read_event(&stores.attributes, pmu, "mem-stores"))
		vector_push(events, stores);
}

/*
 * Zen 3 shares a family with Zen 4, but its samples do not say which loads found a modified line.
 */
static bool is_zen3(void)
{
#ifdef __x86_64__
	scoped_buffer struct buffer text = { 0 };
	uint32_t signature, ebx, ecx, edx;

	__cpuid(1, signature, ebx, ecx, edx);
	return (signature >> 8 & 0xf) + (signature >> 20 & 0xff) == 0x19 &&
	       !read_entry(&text, "ibs_op", "caps/", "zen4_ibs_extensions");
#else
	return false;
#endif
}

/* Only Zen 5 can choose loads by latency, and only in a range. */
static void add_ibs(uint64_t latency, memory_event_list *events)
{
	struct memory_event event = { .role = "mem-ldst", .name = "ibs_op//" };
	scoped_buffer struct buffer text = { 0 };

	if (!read_type(&event.attributes, "ibs_op") || is_zen3())
		return;
	latency = MIN(latency, IBS_MOST_LATENCY);
	if (latency >= IBS_LEAST_LATENCY && read_entry(&text, "ibs_op", "caps/", "ldlat") &&
	    !strcmp(text.bytes, "1") && set_term(&event.attributes, "ibs_op", "ldlat", latency))
		set_name(event.name, "ibs_op/ldlat=%" PRIu64 "/", latency);
	vector_push(events, event);
}

bool pmu_find_memory_events(uint64_t latency, memory_event_list *events, struct error *error)
{
	static const char *const cores[] = { "cpu", "cpu_core", "cpu_atom", "cpu_lowpower" };

	for (size_t i = 0; i < ARRAY_SIZE(cores); i++)
		add_core_events(cores[i], latency, events);
	if (!events->count)
		add_ibs(latency, events);
	if (!events->count)
		return fail(error,
			    "memory events not supported: this machine shows neither Intel's "
			    "mem-loads nor a usable AMD ibs_op. --engine software needs neither");
	return true;
}
