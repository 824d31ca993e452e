/* `pxtop doctor`. It loads each collector for real, on a target with no tasks in it. */
#include "cli/doctor.h"

#include <sys/utsname.h>

#include "collect/bpf/collector.h"
#include "collect/bpf/spinlocks.h"
#include "collect/perf/perf_source.h"
#include "entries/kwork.h"

enum verdict {
	WORKS,
	LIMITED,
	FAILS,
};

static void report(FILE *out, enum verdict verdict, const char *topic, const char *detail)
{
	static const char *const words[] = { [WORKS] = "ok", [LIMITED] = "note", [FAILS] = "NO" };

	fprintf(out, "%-5s %-15s %s\n", words[verdict], topic, detail);
}

static bool report_basics(FILE *out, struct context *ctx)
{
	struct error error;
	bool privileged = check_privileges(&error);

	report(out, privileged ? WORKS : FAILS, "privileges",
	       privileged ? "may load tracing programs" : error.message);

	bool has_btf = check_btf(&ctx->features, &error);

	report(out, has_btf ? WORKS : FAILS, "BTF",
	       has_btf ? "the kernel describes its types" : error.message);
	return privileged && has_btf;
}

static bool loads(struct source *source)
{
	source_destroy(source);
	return source;
}

/* Without BPF, a view still works if perf events do. */
static bool report_collector(FILE *out, struct context *ctx, const struct view *view,
			     bool may_use_bpf)
{
	const struct decoder_type *decoder = view_live_decoder(view);
	struct error error = { "needs the above" }, ignored;
	struct aggregator unused;

	aggregator_init(&unused, view_entry_type(view), 0);
	if (may_use_bpf && loads(collector_create(view->source.collector, ctx, &unused, &error))) {
		report(out, WORKS, view->name, view->description);
		return true;
	}
	if (!decoder || !loads(perf_source_create(decoder, ctx, &unused, &ignored))) {
		report(out, FAILS, view->name, error.message);
		return false;
	}

	scoped_free char *detail = must_asprintf(
		"works from perf events, which cost more. For BPF: %.440s", error.message);

	report(out, LIMITED, view->name, detail);
	return true;
}

static bool report_decoder(FILE *out, struct context *ctx, const struct view *view)
{
	struct aggregator unused;
	struct error error;

	aggregator_init(&unused, view_entry_type(view), 0);

	bool works = loads(perf_source_create(view_live_decoder(view), ctx, &unused, &error));

	report(out, works ? WORKS : FAILS, view->name, works ? view->description : error.message);
	return works;
}

static bool report_probe(FILE *out, struct context *ctx, const struct view *view)
{
	const char *how = NULL;
	struct error error;
	bool works = view->source.probe(ctx, &how, &error);

	report(out, works ? WORKS : FAILS, view->name, works ? how : error.message);
	return works;
}

static void report_recording(FILE *out, struct context *ctx)
{
	struct aggregator unused;
	struct error error;

	aggregator_init(&unused, &kwork_entries, 0);

	bool works = loads(perf_source_create(&kwork_decoder, ctx, &unused, &error));

	report(out, works ? WORKS : LIMITED, "perf events",
	       works ? "for pxtop record and --source perf" : error.message);
}

static void report_details(FILE *out, struct context *ctx)
{
	const char *symbols = kernel_symbols_problem(ctx->kernel_symbols);
	scoped_free char *cgroups = cgroups_mount_point();

	report(out, symbols ? FAILS : WORKS, "kernel symbols", symbols ? symbols : "from kallsyms");
	if (!symbols && !kernel_symbols_has(ctx->kernel_symbols, "tasklist_lock"))
		report(out, LIMITED, "lock names",
		       "global locks have none: that needs CONFIG_KALLSYMS_ALL=y");
	vector_for_each(warning, &ctx->warnings)
		report(out, LIMITED, starts_with(*warning, "c2c") ? "c2c" : "user stacks",
		       *warning);
	if (ctx->sideband && !ctx->warnings.count)
		report(out, WORKS, "user stacks", "copied as a wait ends, and unwound");
	report(out, cgroups ? WORKS : LIMITED, "cgroup v2",
	       cgroups ? cgroups : "not mounted, so cgroups have only numbers");
	if (!in_initial_pid_namespace())
		report(out, LIMITED, "pid namespace",
		       "lock and offcpu see only this namespace; run on the host to see all");

	const char *uncounted = spinlock_uncounted_waits(spinlock_path_in_use(ctx->kernel_symbols));

	report(out, uncounted ? LIMITED : WORKS, "spinlocks",
	       uncounted ? uncounted : "paravirtual, so every waiter is counted");
	report(out, LIMITED, "rwsem", "the kernel does not trace optimistic spinning on an rwsem");
}

bool doctor_run(FILE *out, const struct command_line *line)
{
	const struct target nobody = { .command = true };
	const struct capture_options capture = { .stack_bytes = line->dataset.capture.stack_bytes };
	const struct symbol_options symbols = { .kallsyms = line->dataset.symbols.kallsyms,
						.vmlinux = line->dataset.symbols.vmlinux };
	struct utsname system;
	struct error error;

	programs_show_log(line->verbosity > 1);
	uname(&system);
	fprintf(out, "pxtop " PACKAGE_VERSION " on Linux %s, %s\n\n", system.release,
		system.machine);

	struct context *ctx = context_create(&nobody, &capture, &symbols, NULL, &error);

	if (!ctx) {
		report(out, FAILS, "machine", error.message);
		return false;
	}

	bool may_use_bpf = report_basics(out, ctx), all_work = true;

	for (size_t i = 0; i < view_count; i++) {
		if (views[i]->source.probe)
			all_work &= report_probe(out, ctx, views[i]);
		else if (views[i]->source.collector)
			all_work &= report_collector(out, ctx, views[i], may_use_bpf);
		else if (views[i]->source.decoders)
			all_work &= report_decoder(out, ctx, views[i]);
	}
	report_recording(out, ctx);
	report_details(out, ctx);
	context_destroy(ctx);
	return all_work;
}
