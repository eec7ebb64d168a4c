/* Launches and copies, which can be dropped, corrupted or slowed, and their events. */
#include "tests/drivers/injector/injector.h"

#include <stdint.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define MAX_ARGUMENTS 16
#define MAX_DELAYS 64

/* A thread sets a kernel's arguments right before it launches it. */
static _Thread_local cl_mem arguments[MAX_ARGUMENTS];

/* The latest slowed commands, whose events must show the time that was added. */
static _Thread_local struct delay {
    cl_event event;
    cl_ulong nanoseconds;
    bool is_whole_time;
} delays[MAX_DELAYS];
static _Thread_local unsigned delay_count;

/* Where a command's output goes. */
struct target {
    cl_mem buffer;
    void *host;
    size_t offset;
};

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void flip_bit(const json_t *rule, cl_command_queue queue, struct target target) {
    size_t offset = target.offset + (size_t)rule_number(rule, "offset", 0);
    uint8_t byte = 0, mask = (uint8_t)(1U << (unsigned)rule_number(rule, "bit", 0));
    if (target.host) {
        ((uint8_t *)target.host)[offset] ^= mask;
    } else if (real->clEnqueueReadBuffer(queue, target.buffer, CL_TRUE, offset, 1, &byte, 0, NULL,
                                         NULL) == CL_SUCCESS) {
        byte ^= mask;
        real->clEnqueueWriteBuffer(queue, target.buffer, CL_TRUE, offset, 1, &byte, 0, NULL, NULL);
    }
}

static cl_int after_command(const json_t *rule, cl_int status, cl_command_queue queue,
                            struct target target, const cl_event *event, double began_at) {
    if (status != CL_SUCCESS)
        return status;
    bool is_paced = rule_is(rule, "pace"), is_slowed = is_paced || rule_is(rule, "slow");
    if (rule_is(rule, "flip") || is_slowed)
        real->clFinish(queue);
    if (rule_is(rule, "flip"))
        flip_bit(rule, queue, target);
    double seconds = is_slowed ? rule_number(rule, "seconds", 0) : 0;
    double left = is_paced ? began_at + seconds - now() : seconds;
    left += is_slowed ? rule_number(rule, "late", 0) : 0;
    if (left > 0)
        usleep((useconds_t)(left * 1e6));
    if (!event)
        return status;
    objects_count(EVENTS, 1);
    for (unsigned i = 0; i < MAX_DELAYS; i++)
        if (delays[i].event == *event) /* its address has been reused */
            delays[i].event = NULL;
    if (seconds > 0)
        delays[delay_count++ % MAX_DELAYS] =
            (struct delay){*event, (cl_ulong)(seconds * 1e9), is_paced};
    return status;
}

/* The body of a clEnqueue function. A dropped command is replaced by a marker. */
#define COMMAND(function, kernel, bytes, target, ...)                               \
    const json_t *rule =                                                            \
        plan_rule((struct call){#function, queue_position(queue), kernel, bytes});  \
    cl_int status = rule_status(rule);                                              \
    double began_at = now();                                                        \
    if (rule_is(rule, "drop"))                                                      \
        status = real->clEnqueueMarkerWithWaitList(queue, wait_count, wait, event); \
    else if (status == CL_SUCCESS)                                                  \
        status = real->function(queue, __VA_ARGS__, wait_count, wait, event);       \
    return after_command(rule, status, queue, target, event, began_at)

#define EVENTS_PARAMETERS cl_uint wait_count, const cl_event *wait, cl_event *event

static cl_int set_argument(cl_kernel kernel, cl_uint index, size_t size, const void *value) {
    cl_context context = NULL;
    real->clGetKernelInfo(kernel, CL_KERNEL_CONTEXT, sizeof(cl_context), &context, NULL);
    cl_int status =
        rule_status(plan_rule((struct call){"clSetKernelArg", context_position(context)}));
    if (index < MAX_ARGUMENTS && value && size == sizeof(cl_mem))
        memcpy(&arguments[index], value, size);
    return status ? status : real->clSetKernelArg(kernel, index, size, value);
}

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                     const size_t *first, const size_t *items, const size_t *group,
                     EVENTS_PARAMETERS) {
    char name[64] = "";
    real->clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL);
    COMMAND(clEnqueueNDRangeKernel, name, 0,
            (struct target){arguments[(unsigned)rule_number(rule, "argument", 0) % MAX_ARGUMENTS]},
            kernel, dimensions, first, items, group);
}

static cl_int read_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                          size_t size, void *host, EVENTS_PARAMETERS) {
    const struct target target = {.host = host};
    COMMAND(clEnqueueReadBuffer, NULL, size, target, buffer, blocks, offset, size, host);
}

static cl_int write_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                           size_t size, const void *host, EVENTS_PARAMETERS) {
    const struct target target = {buffer, NULL, offset};
    COMMAND(clEnqueueWriteBuffer, NULL, size, target, buffer, blocks, offset, size, host);
}

static cl_int copy_buffer(cl_command_queue queue, cl_mem from, cl_mem to, size_t from_offset,
                          size_t to_offset, size_t size, EVENTS_PARAMETERS) {
    const struct target target = {to, NULL, to_offset};
    COMMAND(clEnqueueCopyBuffer, NULL, size, target, from, to, from_offset, to_offset, size);
}

static cl_int fill_buffer(cl_command_queue queue, cl_mem buffer, const void *pattern,
                          size_t pattern_size, size_t offset, size_t size, EVENTS_PARAMETERS) {
    const struct target target = {buffer, NULL, offset};
    COMMAND(clEnqueueFillBuffer, NULL, size, target, buffer, pattern, pattern_size, offset, size);
}

static void *map_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, cl_map_flags flags,
                        size_t offset, size_t size, EVENTS_PARAMETERS, cl_int *status_out) {
    *status_out = rule_status(
        plan_rule((struct call){"clEnqueueMapBuffer", queue_position(queue), NULL, size}));
    if (*status_out != CL_SUCCESS)
        return NULL;
    objects_count(EVENTS, event != NULL);
    return real->clEnqueueMapBuffer(queue, buffer, blocks, flags, offset, size, wait_count, wait,
                                    event, status_out);
}

/* Even when told to fail it waits, as commands in flight may use memory that is then freed. */
static cl_int finish(cl_command_queue queue) {
    cl_int injected = rule_status(plan_rule((struct call){"clFinish", queue_position(queue)}));
    cl_int status = real->clFinish(queue);
    return injected ? injected : status;
}

static cl_int flush(cl_command_queue queue) {
    cl_int status = rule_status(plan_rule((struct call){"clFlush", queue_position(queue)}));
    return status ? status : real->clFlush(queue);
}

static cl_int unmap(cl_command_queue queue, cl_mem buffer, void *host, EVENTS_PARAMETERS) {
    cl_int injected =
        rule_status(plan_rule((struct call){"clEnqueueUnmapMemObject", queue_position(queue)}));
    cl_int status = real->clEnqueueUnmapMemObject(queue, buffer, host, wait_count, wait, event);
    return injected ? injected : status;
}

static const json_t *event_rule(const char *name, cl_event event) {
    return plan_rule((struct call){name, event_position(event)});
}

/* `fail` here is a command that was accepted and failed later. */
static cl_int get_event_info(cl_event event, cl_event_info query, size_t room, void *value,
                             size_t *size_out) {
    cl_int status = real->clGetEventInfo(event, query, room, value, size_out);
    cl_int late = rule_status(event_rule("clGetEventInfo", event));
    if (status == CL_SUCCESS && late && value && query == CL_EVENT_COMMAND_EXECUTION_STATUS)
        *(cl_int *)value = late;
    return status;
}

static cl_int get_stamp(cl_event event, cl_profiling_info query, size_t room, void *value,
                        size_t *size_out) {
    const json_t *rule = event_rule("clGetEventProfilingInfo", event);
    cl_int status = rule_status(rule);
    if (status == CL_SUCCESS)
        status = real->clGetEventProfilingInfo(event, query, room, value, size_out);
    if (status != CL_SUCCESS || !value)
        return status;
    cl_ulong *stamp = value;
    for (unsigned i = 0; query == CL_PROFILING_COMMAND_END && i < MAX_DELAYS; i++) {
        if (delays[i].event != event)
            continue;
        if (delays[i].is_whole_time)
            status =
                real->clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, room, value, NULL);
        *stamp += delays[i].nanoseconds;
    }
    if (rule_is(rule, "scale"))
        *stamp = (cl_ulong)((double)*stamp * rule_number(rule, "factor", 0));
    return status;
}

void commands_install(struct _cl_icd_dispatch *table) {
    table->clSetKernelArg = set_argument;
    table->clEnqueueNDRangeKernel = launch;
    table->clEnqueueReadBuffer = read_buffer;
    table->clEnqueueWriteBuffer = write_buffer;
    table->clEnqueueCopyBuffer = copy_buffer;
    table->clEnqueueFillBuffer = fill_buffer;
    table->clEnqueueMapBuffer = map_buffer;
    table->clEnqueueUnmapMemObject = unmap;
    table->clFlush = flush;
    table->clFinish = finish;
    table->clGetEventInfo = get_event_info;
    table->clGetEventProfilingInfo = get_stamp;
}
