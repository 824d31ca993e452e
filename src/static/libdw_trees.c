/*
 * elfutils 0.192, which Debian 13 has, calls these and leaves them out of libdw.a and libelf.a.
 * They are the trees of <search.h>, under a lock that is compiled out unless elfutils is built to
 * be thread-safe. pxtop does not rely on that.
 */
#include <elfutils/version.h>

#if _ELFUTILS_VERSION == 192

#include <search.h>
#include <stddef.h>

/* Each takes a struct whose first member is the root. */
void eu_search_tree_init(void **root);
void eu_search_tree_fini(void **root, void (*free_node)(void *));
void eu_tdestroy(void **root, void (*free_node)(void *));
void *eu_tsearch(const void *key, void **root, int (*compare)(const void *, const void *));
void *eu_tfind(const void *key, void **root, int (*compare)(const void *, const void *));
void *eu_tdelete(const void *key, void **root, int (*compare)(const void *, const void *));

void eu_search_tree_init(void **root)
{
	*root = NULL;
}

void eu_search_tree_fini(void **root, void (*free_node)(void *))
{
	eu_tdestroy(root, free_node);
}

void eu_tdestroy(void **root, void (*free_node)(void *))
{
	tdestroy(*root, free_node);
	*root = NULL;
}

void *eu_tsearch(const void *key, void **root, int (*compare)(const void *, const void *))
{
	return tsearch(key, root, compare);
}

void *eu_tfind(const void *key, void **root, int (*compare)(const void *, const void *))
{
	return tfind(key, root, compare);
}

void *eu_tdelete(const void *key, void **root, int (*compare)(const void *, const void *))
{
	return tdelete(key, root, compare);
}

#endif
