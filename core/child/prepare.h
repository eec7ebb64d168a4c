/* Building a runner's programs before the steps that need them. Errors are ignored here; the step
 * that needs the program reports them. */
#pragma once

#include "core/gpu/gpu.h"

struct preparation {
    struct gpu *gpu; /* NULL if nothing is built ahead */
    size_t next_kind;
    bool has_check;
};

/* Builds kind after kind, until the daemon sends a message. */
void prepare_while_idle(struct preparation *preparation);

/* Builds all that a quick check needs, at once. */
void prepare_check(struct preparation *preparation);
