/* `pxtop doctor`. It loads each collector for real, on a target with no tasks in it. */
#include "cli/doctor.h"

#include <sys/utsname.h>

#include "collect/bpf/collector.h"
#include "collect/bpf/spinlocks.h"
#include "collect/memory/hardware.h"
#include "collect/memory/software.h"
#include "collect/perf/tracer.h"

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
static bool report_view(FILE *out, struct context *ctx, const struct view *view, bool may_use_bpf)
{
	struct aggregator unused = { 0 };
	struct error error = { "needs the above" }, other;

	if (may_use_bpf && loads(collector_create(view->collector, ctx, &unused, &error))) {
		report(out, WORKS, view->name, view->description);
		return true;
	}
	if (!loads(tracer_create(view_live_decoder(view), ctx, &unused, &other))) {
		report(out, FAILS, view->name, error.message);
		return false;
	}
	error_set(&other, "works from perf events, which cost more. For BPF: %.440s",
		  error.message);
	report(out, LIMITED, view->name, other.message);
	return true;
}

static bool report_engines(FILE *out, struct context *ctx)
{
	struct aggregator unused = { 0 };
	struct error error;

	if (hardware_is_usable(ctx->scope, &error)) {
		report(out, WORKS, c2c_view.name, "with the hardware engine");
		return true;
	}

	bool works = loads(software_create(ctx, &unused, &error));

	report(out, works ? WORKS : FAILS, c2c_view.name,
	       works ? "with the software engine, since there are no memory events"
		     : error.message);
	return works;
}

static void report_recording(FILE *out, struct context *ctx)
{
	struct aggregator unused = { 0 };
	struct error error;
	bool works = loads(tracer_create(&kwork_decoder, ctx, &unused, &error));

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

bool doctor_run(FILE *out, const struct request *request)
{
	struct scope nobody = { .command = true,
				.stack_bytes = request->scope.stack_bytes,
				.kallsyms = request->scope.kallsyms,
				.vmlinux = request->scope.vmlinux };
	struct utsname system;
	struct error error;

	programs_show_log(request->verbosity > 1);
	uname(&system);
	fprintf(out, "pxtop " PACKAGE_VERSION " on Linux %s, %s\n\n", system.release,
		system.machine);

	struct context *ctx = context_create(&nobody, NULL, &error);

	if (!ctx) {
		report(out, FAILS, "machine", error.message);
		return false;
	}

	bool may_use_bpf = report_basics(out, ctx), all_work = true;

	for (size_t i = 0; i < VIEW_COUNT; i++) {
		if (views[i]->collector)
			all_work &= report_view(out, ctx, views[i], may_use_bpf);
	}
	all_work &= report_engines(out, ctx);
	report_recording(out, ctx);
	report_details(out, ctx);
	context_destroy(ctx);
	return all_work;
}
