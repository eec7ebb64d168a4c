/* One device's context, queues and programs, and the commands sent to it.
 *
 * Errors are sticky: after the first failure, or once the daemon asks to stop, every call does
 * nothing and returns false or NULL, and NULL handles are accepted. So a benchmark needs no check
 * after each call, and asks `gpu_ok` only where it must decide something. One thread uses a gpu at
 * a time. */
#pragma once

#include "core/model/activity.h"
#include "core/model/error.h"

#include <CL/cl.h>

#define GPU_MAX_QUEUES 8
#define GPU_MAX_PENDING 256

/* No launch or copy should last longer, so that progress, cancelling and hangs are noticed. */
#define GPU_LAUNCH_SECONDS 0.1

struct gpu_program;
struct gpu_resource;

struct gpu {
    struct device device;
    json_t *description; /* owned; everything discovery knows */
    cl_platform_id platform;
    cl_device_id handle;
    cl_context context;
    unsigned position; /* among the runner's devices */
    struct error error;
    bool ran_short; /* the error is CL_OUT_OF_RESOURCES, which gpu_forgive never clears */

    /* The rest belongs to core/gpu. */
    struct gpu *parent; /* see context.h */
    struct activity *activity;
    const atomic_bool *stop;
    cl_command_queue queues[GPU_MAX_QUEUES];
    unsigned queue_index;
    unsigned busy_queues; /* a bit each */
    cl_event pending[GPU_MAX_PENDING];
    unsigned pending_count;
    double batch_started, batch_ended, working_since;
    enum call_pace batch_pace;
    bool batch_copies; /* else it has only kernels */
    /* When the last batch ended on which events and clock agreed, by batch_copies; or zeros. */
    struct event_proof {
        double clock;
        cl_ulong stamp;
    } event_proofs[2];
    struct gpu_program *programs;
    struct gpu_resource *resources; /* newest first */
    uint64_t host_bytes_held, host_bytes_allowed;
};

bool gpu_ok(struct gpu *gpu);

/* For work that has a fallback: clears the gpu's error if it has this code, and moves it
 * to `forgiven` unless that is NULL. Returns whether it did. */
bool gpu_forgive(struct gpu *gpu, enum error_code code, struct error *forgiven);

/* gpu_ok for long work on the host: it also shows the daemon that the runner has not hung. */
bool gpu_tick(struct gpu *gpu);

/* The latest sample of the sensors; `at` tells a new one from the last. The daemon posts one about
 * every 50 ms, so asking costs no driver call. If the device has no sensors or they have gone
 * stale, it returns false and every reading is NAN. Any thread may call it. */
bool gpu_readings(struct gpu *gpu, struct readings *readings);

/* Names what follows, for the finding about a hang, a crash or a driver error. */
void gpu_stage(struct gpu *gpu, const char *format, ...) PRINTF_LIKE(2, 3);

/* Every driver call goes between these two, so that the daemon can tell if it stalls. */
bool gpu_enter(struct gpu *gpu, const char *call, enum call_pace pace);
bool gpu_leave(struct gpu *gpu, cl_int status);
#define GPU_CALL(gpu, pace, function, ...) \
    (gpu_enter(gpu, #function, pace) && gpu_leave(gpu, function(__VA_ARGS__)))

/* Commands go to this in-order queue until the next gpu_finish, which returns to queue 0. */
void gpu_use_queue(struct gpu *gpu, unsigned index);

/* Adds a command to the current batch: the call takes the queue first and ends with a wait list
 * and an event, as all of clEnqueue* do. */
#define GPU_ENQUEUE(gpu, function, ...)                                                     \
    (gpu_begin_command(gpu, #function) &&                                                   \
     gpu_end_command(gpu, function((gpu)->queues[(gpu)->queue_index], __VA_ARGS__, 0, NULL, \
                                   &(gpu)->pending[(gpu)->pending_count])))
bool gpu_begin_command(struct gpu *gpu, const char *call);
bool gpu_end_command(struct gpu *gpu, cl_int status);

/* How long a batch took. */
struct gpu_time {
    double event_seconds; /* first start to last end on the device; NAN if its stamps are broken */
    double clock_seconds; /* first enqueue to the return of the wait, on the host */
    /* The two agreed on a batch like the last one, since gpu_begin_step, and the device's timer has
     * kept up from there. If the clock says more now, the host was late. */
    bool has_proven_events;
};

/* Events that take less of the clock's time than this, or more than that, may be wrong. */
#define GPU_LEAST_SHARE_OF_CLOCK 0.85
#define GPU_MOST_SHARE_OF_CLOCK 1.05

/* The events' time if they are proven, else the clock's. */
double gpu_seconds(const struct gpu_time *time);

/* Forgets the last step's error and its proof of the events. */
void gpu_begin_step(struct gpu *gpu, const char *stage);

/* Waits for the batch and adds its time to `total`, which may be NULL. */
bool gpu_finish(struct gpu *gpu, struct gpu_time *total);

/* What came before the execution of a batch's first command; NAN where the stamps are broken. */
struct gpu_waits {
    double queued_seconds;    /* until it was submitted to the device */
    double submitted_seconds; /* until it started */
};

bool gpu_finish_profiled(struct gpu *gpu, struct gpu_time *total, struct gpu_waits *waits);

/* Waits for the batch, and gives how long each of its first `count` commands ran; NAN where the
 * stamps are broken. gpu_finish must still follow. */
void gpu_command_seconds(struct gpu *gpu, double *seconds, unsigned count);

/* Since when it has had work without a pause in which its clocks could fall; now if it is idle. */
double gpu_working_since(const struct gpu *gpu);

/* Waits for the batch's last command without blocking in the driver. gpu_finish must still follow.
 */
void gpu_poll(struct gpu *gpu);

/* Starts the batch without waiting for it, so that another gpu's can run meanwhile. */
void gpu_flush(struct gpu *gpu);

/* A gpu owns what is allocated on it, and releases it newest first:
 *     const struct gpu_resource *mark = gpu_mark(gpu);  ...  gpu_release_to(gpu, mark);
 * Releasing works after errors too. With `mark` NULL it releases everything. */
const struct gpu_resource *gpu_mark(const struct gpu *gpu);
void gpu_release_to(struct gpu *gpu, const struct gpu_resource *mark);

/* Zeroed memory that the gpu owns; NULL if the gpu has an error. `release`, if given, is called on
 * it first; `call` names the driver call that it makes. */
void *gpu_own(struct gpu *gpu, size_t size, void (*release)(struct gpu *, void *),
              const char *call);
