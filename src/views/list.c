/* The list of views. */
#include "views/list.h"

const struct view *const views[] = {
#define VIEW(name) &name##_view,
#include "views/list.def"
#undef VIEW
};

const size_t view_count = ARRAY_SIZE(views);

_Static_assert(ARRAY_SIZE(views) <= VIEW_LIMIT, "there are no more digits for their keys");
