/* The hooks of all collectors, by group: attaches and detaches them, and reads what they cost. */
#pragma once

#include <bpf/libbpf.h>
#include <pthread.h>

#include "base/vector.h"
#include "bpf/hook_groups.h"

/* One attachment of a program. */
struct hook {
	const void *owner;
	enum hook_group group;
	const struct bpf_program *program;
	char *place; /* a raw tracepoint's or kprobe's; NULL if the program names its own */
	struct bpf_link *link; /* NULL while it is detached */
	uint64_t attaching_ns; /* the CPU time that it took, the last time */
	uint64_t attached_ns;  /* when */
	pthread_t closer;      /* of a kprobe's last link */
	bool has_closer;
};

/* A group's time in bursts. Hooks are attached one by one, so it differs between groups. */
struct exposure {
	uint64_t total_ns, bursts;
};

/* A collector, which is told of its groups' gaps. */
struct hook_owner {
	void *owner;
	struct burst_control *control;
	/* Drops what a group has left half done, once that is detached. May be NULL. */
	void (*forget)(void *owner, enum hook_group group);
};

/* All zeroes is empty. */
struct hooks {
	VECTOR(struct hook) all;
	VECTOR(struct hook_owner) owners;
	struct burst_control control; /* of which each owner has a copy */
	uint64_t failures;	      /* to attach a hook again */
};

/* Attaches the program, and keeps it. `place` is copied. On failure errno is set. */
bool hooks_add(struct hooks *hooks, const void *owner, enum hook_group group,
	       const struct bpf_program *program, const char *place);
/* Adds each tp_btf program of the object that is loaded and set to attach automatically. */
bool hooks_add_tracepoints(struct hooks *hooks, const void *owner, const struct bpf_object *object);
void hooks_add_owner(struct hooks *hooks, struct hook_owner owner);
/* These two detach for good: all that the owner has, and all that others have in a group. */
void hooks_remove_owner(struct hooks *hooks, const void *owner);
void hooks_remove_others(struct hooks *hooks, const void *owner, enum hook_group group);
void hooks_free(struct hooks *hooks);

/* These two take a bit for each group. Unless `exposures` is NULL, each group's is added to. */
void hooks_attach(struct hooks *hooks, uint32_t groups);
void hooks_detach(struct hooks *hooks, uint32_t groups, struct exposure exposures[HOOK_GROUPS]);
/* Whether a kprobe is still being removed, so that hooks_attach() would have to wait. */
bool hooks_are_closing(struct hooks *hooks);
/* The groups that have a hook which is not attached. */
uint32_t hooks_detached_groups(const struct hooks *hooks);
/* What it costs to attach a group for one burst. */
uint64_t hooks_toggling_ns(const struct hooks *hooks, enum hook_group group);
/* Gives hooks->control to the programs. */
void hooks_publish(const struct hooks *hooks);

/* Sums the meters of all CPUs. They are all zeroes if the map cannot be read. */
struct hook_meters hook_meters_read(int map_fd);
