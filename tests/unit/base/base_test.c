/* Units, CPU lists, safe text, numbered fields and perf records. */
#include <linux/perf_event.h>
#include <locale.h>

#include "base/cpus.h"
#include "base/text.h"
#include "base/wire.h"
#include "perf/record.h"
#include "unit.h"

static uint64_t duration(const char *text)
{
	uint64_t ns;

	return parse_duration(text, &ns) ? ns : UINT64_MAX;
}

TEST(durations_are_read_whole_or_refused)
{
	static const char *const bad[] = {
		"",	 "5",	 "ms",	  ".ms",	 "-1ms",
		"1..2s", "1e3s", "2 msx", "9223372037s", "99999999999999999999ns"
	};

	assert_int_equal(duration("250us"), 250 * US);
	assert_int_equal(duration("1.5 S"), 1500 * MS);
	assert_int_equal(duration(".25ms"), 250 * US);
	assert_int_equal(duration("0"), 0);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_int_equal(duration(bad[i]), UINT64_MAX);
}

TEST(durations_are_written_with_three_digits)
{
	assert_string_equal(format_duration(999).text, "999 ns");
	assert_string_equal(format_duration(9996).text, "10.0 us");
	assert_string_equal(format_duration(999600).text, "1.00 ms");
	assert_string_equal(format_duration(1200 * SECOND).text, "20.0 min");
}

TEST(a_cpu_list_may_have_gaps)
{
	struct cpu_list list = { 0 };

	assert_true(cpu_list_parse(&list, "0-11,16-27\n"));
	assert_true(list.count == 24 && cpu_list_end(&list) == 28);
	assert_true(cpu_list_has(&list, 16) && !cpu_list_has(&list, 12));
	assert_false(cpu_list_parse(&list, "1-") || cpu_list_parse(&list, "8192"));
}

static void assert_fitted(const char *text, size_t width, const char *expected)
{
	scoped_buffer struct buffer out = { 0 };

	text_append_fitted(&out, text, width, ALIGN_LEFT);
	assert_string_equal(buffer_text(&out), expected);
}

TEST(untrusted_text_fills_exactly_its_columns)
{
	assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
	assert_fitted("a\x1b", 6, "a\\x1b ");
	assert_fitted("\xc2\x9b", 8, "\\xc2\\x9b");
	assert_fitted("\xc0\xaf", 8, "\\xc0\\xaf");
	assert_fitted("\xe6\x97", 8, "\\xe6\\x97");
	assert_fitted("日本語", 6, "日本語");
	assert_fitted("日本語", 4, "日… ");
}

TEST(a_text_of_any_length_is_formatted_whole)
{
	for (int length = 0; length < 600; length++) {
		scoped_free char *text = must_asprintf("%*s", length, "");

		assert_int_equal(strlen(text), length);
		assert_int_equal(strspn(text, " "), length);
	}
}

static bool parse_process_event(void *bytes, uint16_t size, struct process_event *event)
{
	struct perf_events events = { 0 };
	struct perf_record record;

	memcpy((char *)bytes + offsetof(struct perf_event_header, size), &size, sizeof(size));
	perf_events_add(&events, &(struct perf_event_attr){ .sample_type = PERF_SAMPLE_TIME,
							    .sample_id_all = 1 });

	bool parsed =
		perf_parse(&events, bytes, &record) && perf_process_event(&events, &record, event);

	perf_events_free(&events);
	return parsed;
}

TEST(a_perf_record_that_is_cut_short_is_refused)
{
	struct {
		struct perf_event_header header;
		uint32_t pid, tid;
		uint64_t start, size, offset, device, inode, generation, flags;
		char path[8];
		uint64_t time_ns;
	} record = { .header.type = PERF_RECORD_MMAP2,
		     .start = 4096,
		     .size = 4096,
		     .path = "/bin/sh",
		     .time_ns = 7 };
	struct process_event event = { .path = "" };

	assert_true(parse_process_event(&record, sizeof(record), &event));
	assert_true(event.end == 8192 && event.time_ns == 7 && !strcmp(event.path, "/bin/sh"));
	for (size_t size = sizeof(record.header); size < sizeof(record) - sizeof(record.time_ns);
	     size++) {
		scoped_free void *cut = must_memdup(&record, size);

		assert_false(parse_process_event(cut, (uint16_t)size, &event));
	}
}

TEST(a_field_of_any_number_is_read_back)
{
	scoped_buffer struct buffer bytes = { 0 };
	struct wire_message message;

	for (uint32_t field = 1; field < 300; field += 3) {
		wire_put_number(&bytes, field, 7);
		wire_put_number(&bytes, field, field);
		wire_put_text(&bytes, field + 1, "text");
		wire_put_double(&bytes, field + 2, 0.5);
	}
	assert_true(wire_read(cursor_over(bytes.bytes, bytes.size), &message));
	for (uint32_t field = 1; field < 300; field += 3) {
		assert_int_equal(wire_number(&message, field), field);
		assert_string_equal(wire_text(&message, field + 1), "text");
		assert_true(wire_double(&message, field + 2) == 0.5);
	}
	assert_int_equal(wire_number(&message, 1000), 0);
	assert_string_equal(wire_text(&message, 1000), "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(durations_are_read_whole_or_refused),
		cmocka_unit_test(durations_are_written_with_three_digits),
		cmocka_unit_test(a_cpu_list_may_have_gaps),
		cmocka_unit_test(untrusted_text_fills_exactly_its_columns),
		cmocka_unit_test(a_text_of_any_length_is_formatted_whole),
		cmocka_unit_test(a_field_of_any_number_is_read_back),
		cmocka_unit_test(a_perf_record_that_is_cut_short_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
