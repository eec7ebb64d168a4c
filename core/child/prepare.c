#include "core/child/prepare.h"

#include "core/gpu/program.h"
#include "core/kinds/check/suites.h"
#include "core/kinds/kinds.h"
#include "core/model/text.h"
#include "core/wire/wire.h"

#include <poll.h>

/* Longer than the gap between two steps of a job, which a build would hold up. */
#define IDLE_MILLISECONDS 50

static bool has_message(int milliseconds) {
    return poll(&(struct pollfd){WIRE_SOCKET_FD, POLLIN, 0}, 1, milliseconds) > 0;
}

void prepare_while_idle(struct preparation *p) {
    for (int wait = IDLE_MILLISECONDS; p->gpu && kinds[p->next_kind] && !has_message(wait);
         wait = 0) {
        const struct kind *kind = kinds[p->next_kind++];
        p->gpu->error = (struct error){0};
        gpu_stage(p->gpu, "the building of the %s kernels", kind->name);
        if (kind->prepare)
            kind->prepare(p->gpu);
    }
}

static void prepare_if_quick(struct gpu *gpu, size_t index, const void *context) {
    (void)context;
    const struct suite_step *const *step = suite_steps("quick");
    while (*step && !text_equal((*step)->kind, kinds[index]->name))
        step++;
    if (*step && kinds[index]->prepare)
        kinds[index]->prepare(gpu);
}

/* NVIDIA's driver compiles one program's OpenCL C at a time, but can assemble another meanwhile. */
void prepare_check(struct preparation *p) {
    if (!p->gpu || p->has_check)
        return;
    size_t count = 0;
    while (kinds[count])
        count++;
    p->has_check = true;
    p->gpu->error = (struct error){0};
    gpu_stage(p->gpu, "the building of the check's kernels");
    gpu_build_in_parallel(p->gpu, count, prepare_if_quick, NULL);
}
