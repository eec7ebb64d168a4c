#include "core/gpu/gpu.h"

#include "core/gpu/status.h"
#include "core/model/allocate.h"
#include "core/model/clock.h"
#include "core/model/text.h"

#include <assert.h>
#include <math.h>
#include <stddef.h>
#include <string.h>

#define LONGEST_PAUSE_SECONDS 0.05
#define POLL_SECONDS 0.0002
#define STAMP_ALLOWANCE_SECONDS 0.001

struct gpu_resource {
    struct gpu_resource *older;
    void (*release)(struct gpu *, void *);
    const char *call;
    max_align_t object[];
};

bool gpu_ok(struct gpu *gpu) {
    if (gpu->error.code == ERROR_NONE && atomic_load(gpu->stop))
        error_set(&gpu->error, ERROR_STOPPED, "stopped on request");
    if (gpu->parent && gpu->error.code != ERROR_NONE)
        error_set(&gpu->parent->error, gpu->error.code, "%s", gpu->error.message);
    return gpu->error.code == ERROR_NONE;
}

bool gpu_forgive(struct gpu *gpu, enum error_code code, struct error *forgiven) {
    if (gpu->error.code != code || (code == ERROR_DRIVER && gpu->ran_short))
        return false;
    if (forgiven)
        *forgiven = gpu->error;
    if (gpu->parent && text_equal(gpu->parent->error.message, gpu->error.message))
        gpu->parent->error = (struct error){0};
    gpu->error = (struct error){0};
    return true;
}

bool gpu_tick(struct gpu *gpu) {
    activity_leave(gpu->activity);
    return gpu_ok(gpu);
}

bool gpu_readings(struct gpu *gpu, struct readings *readings) {
    if (activity_fetch_readings(gpu->activity, readings) && readings_are_fresh(readings))
        return true;
    *readings = readings_unknown();
    return false;
}

void gpu_stage(struct gpu *gpu, const char *format, ...) {
    char stage[sizeof gpu->activity->stage];
    va_list arguments;
    va_start(arguments, format);
    text_vformat(stage, sizeof stage, format, arguments);
    va_end(arguments);
    if (gpu_ok(gpu)) /* else keep the stage that failed */
        activity_set_stage(gpu->activity, stage);
}

bool gpu_enter(struct gpu *gpu, const char *call, enum call_pace pace) {
    if (!gpu_ok(gpu))
        return false;
    activity_enter(gpu->activity, call, pace);
    return true;
}

bool gpu_leave(struct gpu *gpu, cl_int status) {
    if (gpu->error.code == ERROR_NONE)
        gpu->ran_short = status == CL_OUT_OF_RESOURCES;
    bool succeeded = status_check(status, gpu->activity->call, &gpu->error);
    activity_leave(gpu->activity);
    if (!succeeded)
        gpu_ok(gpu); /* passes the error on to a parent */
    return succeeded;
}

void gpu_use_queue(struct gpu *gpu, unsigned index) {
    assert(index < GPU_MAX_QUEUES);
    gpu->queue_index = index;
    if (gpu->queues[index] || !gpu_enter(gpu, "clCreateCommandQueue", CALL_SLOW))
        return;
    cl_int status;
    gpu->queues[index] =
        clCreateCommandQueue(gpu->context, gpu->handle, CL_QUEUE_PROFILING_ENABLE, &status);
    gpu_leave(gpu, status);
}

double gpu_working_since(const struct gpu *gpu) {
    double now = clock_now();
    return now - gpu->batch_ended > LONGEST_PAUSE_SECONDS ? now : gpu->working_since;
}

bool gpu_begin_command(struct gpu *gpu, const char *call) {
    assert(gpu->pending_count < GPU_MAX_PENDING);
    if (!gpu_enter(gpu, call, gpu->batch_pace))
        return false;
    if (gpu->pending_count == 0) {
        gpu->working_since = gpu_working_since(gpu);
        gpu->batch_started = clock_now();
        gpu->batch_copies = false;
    }
    gpu->batch_copies = gpu->batch_copies || !text_equal(call, "clEnqueueNDRangeKernel");
    gpu->pending[gpu->pending_count] = NULL;
    return true;
}

bool gpu_end_command(struct gpu *gpu, cl_int status) {
    if (!gpu_leave(gpu, status))
        return false;
    gpu->pending_count++;
    gpu->busy_queues |= 1U << gpu->queue_index;
    return true;
}

void gpu_flush(struct gpu *gpu) {
    for (unsigned i = 0; i < GPU_MAX_QUEUES; i++) {
        if (gpu->busy_queues >> i & 1) {
            activity_enter(gpu->activity, "clFlush", gpu->batch_pace);
            gpu_leave(gpu, clFlush(gpu->queues[i]));
        }
    }
}

/* Waits even after an error or a stop: commands in flight may be using memory about to be freed. */
static void wait_for_queues(struct gpu *gpu) {
    if (__builtin_popcount(gpu->busy_queues) > 1)
        gpu_flush(gpu);
    for (unsigned i = 0; i < GPU_MAX_QUEUES; i++) {
        if (gpu->busy_queues >> i & 1) {
            activity_enter(gpu->activity, "clFinish", gpu->batch_pace);
            gpu_leave(gpu, clFinish(gpu->queues[i]));
        }
    }
    /* In Mesa 22.3, clFinish does not wait for commands that were flushed before. */
    if (gpu->pending_count > 0 && text_equal(gpu->device.platform, "rusticl")) {
        activity_enter(gpu->activity, "clWaitForEvents", gpu->batch_pace);
        gpu_leave(gpu, clWaitForEvents(gpu->pending_count, gpu->pending));
    }
}

void gpu_poll(struct gpu *gpu) {
    cl_int state = CL_QUEUED, status = CL_SUCCESS;
    gpu_flush(gpu);
    if (gpu->pending_count == 0 || !gpu_enter(gpu, "clGetEventInfo", gpu->batch_pace))
        return;
    while (status == CL_SUCCESS && state > CL_COMPLETE) {
        clock_sleep(POLL_SECONDS);
        status = clGetEventInfo(gpu->pending[gpu->pending_count - 1],
                                CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL);
    }
    gpu_leave(gpu, status);
}

/* A command can fail after it was accepted, and clFinish need not say so. */
static void check_events(struct gpu *gpu) {
    for (unsigned i = 0; i < gpu->pending_count; i++) {
        cl_int status = CL_COMPLETE;
        if (GPU_CALL(gpu, CALL_SHORT, clGetEventInfo, gpu->pending[i],
                     CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL) &&
            status < 0)
            status_check(status, "a queued command", &gpu->error);
    }
}

static bool read_stamp(cl_event event, cl_profiling_info which, cl_ulong *nanoseconds) {
    return clGetEventProfilingInfo(event, which, sizeof *nanoseconds, nanoseconds, NULL) ==
           CL_SUCCESS;
}

struct event_span {
    cl_ulong first, last;
    double seconds; /* NAN if the stamps are broken */
};

static struct event_span event_span(struct gpu *gpu) {
    cl_ulong first = CL_ULONG_MAX, last = 0;
    bool is_valid = gpu_enter(gpu, "clGetEventProfilingInfo", CALL_SHORT);
    for (unsigned i = 0; is_valid && i < gpu->pending_count; i++) {
        cl_ulong start = 0, end = 0;
        is_valid = read_stamp(gpu->pending[i], CL_PROFILING_COMMAND_START, &start) &&
                   read_stamp(gpu->pending[i], CL_PROFILING_COMMAND_END, &end) && start <= end;
        first = MIN(first, start);
        last = MAX(last, end);
    }
    activity_leave(gpu->activity);
    return (struct event_span){first, last,
                               is_valid && last > first ? (double)(last - first) / 1e9 : NAN};
}

/* Of the batch's first command; NAN if the stamps are missing or out of order. */
static double stamp_gap_seconds(struct gpu *gpu, cl_profiling_info from, cl_profiling_info to) {
    cl_ulong start = 0, end = 0;
    bool is_valid = gpu_enter(gpu, "clGetEventProfilingInfo", CALL_SHORT) &&
                    read_stamp(gpu->pending[0], from, &start) &&
                    read_stamp(gpu->pending[0], to, &end) && start > 0 && start <= end;
    activity_leave(gpu->activity);
    return is_valid ? (double)(end - start) / 1e9 : NAN;
}

static double event_seconds(cl_event event) {
    cl_ulong start = 0, end = 0;
    bool is_valid = read_stamp(event, CL_PROFILING_COMMAND_START, &start) &&
                    read_stamp(event, CL_PROFILING_COMMAND_END, &end) && end > start;
    return is_valid ? (double)(end - start) / 1e9 : NAN;
}

void gpu_command_seconds(struct gpu *gpu, double *seconds, unsigned count) {
    gpu_flush(gpu);
    bool has_run = count <= gpu->pending_count &&
                   GPU_CALL(gpu, CALL_SHORT, clWaitForEvents, count, gpu->pending) &&
                   gpu_enter(gpu, "clGetEventProfilingInfo", CALL_SHORT);
    for (unsigned i = 0; i < count; i++)
        seconds[i] = has_run ? event_seconds(gpu->pending[i]) : NAN;
    gpu_tick(gpu);
}

/* Between two batches at least as much time passes for the device as for the host, however late
 * the host is. */
static bool has_kept_up(struct event_proof proof, double clock, cl_ulong stamp) {
    return (double)(int64_t)(stamp - proof.stamp) / 1e9 + STAMP_ALLOWANCE_SECONDS >=
           (clock - proof.clock) * GPU_LEAST_SHARE_OF_CLOCK;
}

static void add_batch_time(struct gpu *gpu, double clock_seconds, struct gpu_time *total) {
    struct event_span span = event_span(gpu);
    struct event_proof *proof = &gpu->event_proofs[gpu->batch_copies];
    double share = span.seconds / clock_seconds;
    bool is_possible = share <= GPU_MOST_SHARE_OF_CLOCK;
    if (is_possible && share >= GPU_LEAST_SHARE_OF_CLOCK)
        *proof = (struct event_proof){gpu->batch_ended, span.last};
    else if (!is_possible || !has_kept_up(*proof, gpu->batch_started, span.first))
        *proof = (struct event_proof){0};
    total->clock_seconds += clock_seconds;
    total->event_seconds += span.seconds;
    total->has_proven_events = proof->stamp > 0;
}

double gpu_seconds(const struct gpu_time *time) {
    return time->has_proven_events ? fmin(time->event_seconds, time->clock_seconds)
                                   : time->clock_seconds;
}

void gpu_begin_step(struct gpu *gpu, const char *stage) {
    gpu->error = (struct error){0};
    memset(gpu->event_proofs, 0, sizeof gpu->event_proofs);
    activity_set_stage(gpu->activity, stage);
}

bool gpu_finish(struct gpu *gpu, struct gpu_time *total) {
    return gpu_finish_profiled(gpu, total, NULL);
}

bool gpu_finish_profiled(struct gpu *gpu, struct gpu_time *total, struct gpu_waits *waits) {
    wait_for_queues(gpu);
    double clock_seconds = clock_now() - gpu->batch_started;
    if (gpu->pending_count > 0)
        gpu->batch_ended = gpu->batch_started + clock_seconds;
    check_events(gpu);
    if (total && gpu->pending_count > 0)
        add_batch_time(gpu, clock_seconds, total);
    if (waits && gpu->pending_count > 0)
        *waits = (struct gpu_waits){
            stamp_gap_seconds(gpu, CL_PROFILING_COMMAND_QUEUED, CL_PROFILING_COMMAND_SUBMIT),
            stamp_gap_seconds(gpu, CL_PROFILING_COMMAND_SUBMIT, CL_PROFILING_COMMAND_START)};
    activity_enter(gpu->activity, "clReleaseEvent", CALL_SHORT);
    while (gpu->pending_count > 0)
        status_check(clReleaseEvent(gpu->pending[--gpu->pending_count]), "clReleaseEvent",
                     &gpu->error);
    activity_leave(gpu->activity);
    gpu->busy_queues = 0;
    gpu->queue_index = 0;
    gpu->batch_pace = CALL_SHORT;
    return gpu_ok(gpu);
}

void *gpu_own(struct gpu *gpu, size_t size, void (*release)(struct gpu *, void *),
              const char *call) {
    if (!gpu_ok(gpu))
        return NULL;
    struct gpu_resource *resource = allocate(1, sizeof *resource + size);
    resource->older = gpu->resources;
    resource->release = release;
    resource->call = call;
    gpu->resources = resource;
    return resource->object;
}

const struct gpu_resource *gpu_mark(const struct gpu *gpu) {
    return gpu->resources;
}

void gpu_release_to(struct gpu *gpu, const struct gpu_resource *mark) {
    gpu_finish(gpu, NULL);
    while (gpu->resources && gpu->resources != mark) {
        struct gpu_resource *resource = gpu->resources;
        gpu->resources = resource->older;
        if (resource->release) {
            activity_enter(gpu->activity, resource->call, CALL_SLOW);
            resource->release(gpu, resource->object);
            activity_leave(gpu->activity);
        }
        free(resource);
    }
}
