/* Asks the resolver for the names of one access. */
#pragma once

#include "collect/context.h"
#include "collect/memory/callers.h"
#include "table/key.h"

/* A reference to the stack of a c2c key, whose thread must be filled in. */
static inline struct stack *name_access(struct context *ctx, const struct key *key, uint64_t code,
					uint64_t data, uint64_t time_ns)
{
	bool is_kernel = code >> 63;

	if (ctx->sideband)
		sideband_follow(ctx->sideband, key->pid);
	return resolver_add_stack(
		ctx->resolver,
		&(struct raw_stack){
			.kernel = { .addresses = &code, .count = is_kernel, .is_exact = true },
			.data_address = data,
			.user = { .pid = key->pid,
				  .tid = key->tid,
				  .chain = &code,
				  .chain_length = !is_kernel,
				  .time_ns = time_ns,
				  .keeps_addresses = ctx->options.keeps_addresses } });
}

/* The same for an access by user code, with as many of its callers as the copy reaches. */
static inline struct stack *name_access_and_callers(struct context *ctx, const struct key *key,
						    const struct caller_copy *copy, uint64_t data,
						    uint64_t time_ns)
{
	if (ctx->sideband)
		sideband_follow(ctx->sideband, key->pid);
	return resolver_add_stack(
		ctx->resolver,
		&(struct raw_stack){
			.data_address = data,
			.user = { .pid = key->pid,
				  .tid = key->tid,
				  .registers = &copy->registers,
				  .is_native = true,
				  .stack = { .address = copy->registers.values[REGISTER_STACK],
					     .bytes = copy->bytes,
					     .size = copy->size },
				  .time_ns = time_ns,
				  .keeps_addresses = ctx->options.keeps_addresses } });
}
