/* Creating and releasing objects. LeakSanitizer cannot see inside PoCL, so they are counted here:
 * a process that exits with some left adds a line to the file named by INJECTOR_LEAKS. */
#include "tests/drivers/injector/injector.h"

#include <stdatomic.h>
#include <sys/resource.h>
#include <unistd.h>

static atomic_int alive[OBJECT_TYPE_COUNT];

void objects_count(enum object_type type, int change) {
    atomic_fetch_add(&alive[type], change);
}

__attribute__((destructor)) static void report_leaks(void) {
    static const char *const names[] = {"contexts", "queues",  "buffers",
                                        "programs", "kernels", "events"};
    const char *path = getenv("INJECTOR_LEAKS");
    for (int type = 0; path && type < OBJECT_TYPE_COUNT; type++) {
        FILE *file = alive[type] ? fopen(path, "ae") : NULL;
        if (file) {
            fprintf(file, "%d %s\n", alive[type], names[type]);
            fclose(file);
        }
    }
}

/* The body of a function that makes an object and has the parameter `status_out`. */
#define CREATE(type, function, device, bytes, ...)                                         \
    cl_int status = rule_status(plan_rule((struct call){#function, device, NULL, bytes})); \
    void *object = status == CL_SUCCESS ? real->function(__VA_ARGS__, &status) : NULL;     \
    objects_count(type, object != NULL);                                                   \
    if (status_out)                                                                        \
        *status_out = status;                                                              \
    return object

static cl_context create_context(const cl_context_properties *properties, cl_uint count,
                                 const cl_device_id *devices,
                                 void (*notify)(const char *, const void *, size_t, void *),
                                 void *data, cl_int *status_out) {
    /* A posed GPU computes on the cores, where its runner's priority would starve other tests. */
    if (!getenv("INJECTOR_KEEPS_PRIORITY"))
        setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, (id_t)getppid()));
    CREATE(CONTEXTS, clCreateContext, device_position(devices[0]), 0, properties, count, devices,
           notify, data);
}

static cl_command_queue create_queue(cl_context context, cl_device_id device,
                                     cl_command_queue_properties properties, cl_int *status_out) {
    CREATE(QUEUES, clCreateCommandQueue, device_position(device), 0, context, device, properties);
}

static cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t size, void *host,
                            cl_int *status_out) {
    CREATE(BUFFERS, clCreateBuffer, context_position(context), size, context, flags, size, host);
}

static cl_mem create_image(cl_context context, cl_mem_flags flags, const cl_image_format *format,
                           const cl_image_desc *shape, void *host, cl_int *status_out) {
    CREATE(BUFFERS, clCreateImage, context_position(context), 0, context, flags, format, shape,
           host);
}

static cl_program create_program(cl_context context, cl_uint count, const char **texts,
                                 const size_t *lengths, cl_int *status_out) {
    CREATE(PROGRAMS, clCreateProgramWithSource, context_position(context), 0, context, count, texts,
           lengths);
}

static int program_position(cl_program program) {
    cl_context context = NULL;
    real->clGetProgramInfo(program, CL_PROGRAM_CONTEXT, sizeof(cl_context), &context, NULL);
    return context_position(context);
}

static cl_kernel create_kernel(cl_program program, const char *name, cl_int *status_out) {
    CREATE(KERNELS, clCreateKernel, program_position(program), 0, program, name);
}

static cl_int build_program(cl_program program, cl_uint count, const cl_device_id *devices,
                            const char *options, void (*notify)(cl_program, void *), void *data) {
    int position = count ? device_position(devices[0]) : program_position(program);
    const json_t *rule = plan_rule((struct call){"clBuildProgram", position});
    if (rule_is(rule, "slow"))
        usleep((useconds_t)(rule_number(rule, "seconds", 0) * 1e6));
    cl_int status = rule_status(rule);
    return status ? status : real->clBuildProgram(program, count, devices, options, notify, data);
}

static cl_int release_buffer(cl_mem buffer) {
    cl_context context = NULL;
    size_t size = 0;
    real->clGetMemObjectInfo(buffer, CL_MEM_CONTEXT, sizeof(cl_context), &context, NULL);
    real->clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof size, &size, NULL);
    cl_int injected = rule_status(
        plan_rule((struct call){"clReleaseMemObject", context_position(context), NULL, size}));
    objects_count(BUFFERS, -1);
    cl_int status = real->clReleaseMemObject(buffer);
    return injected ? injected : status;
}

static int kernel_position(cl_kernel kernel) {
    cl_context context = NULL;
    real->clGetKernelInfo(kernel, CL_KERNEL_CONTEXT, sizeof(cl_context), &context, NULL);
    return context_position(context);
}

static cl_int get_group_info(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info query,
                             size_t room, void *value, size_t *size_out) {
    cl_int status =
        rule_status(plan_rule((struct call){"clGetKernelWorkGroupInfo", kernel_position(kernel)}));
    return status ? status
                  : real->clGetKernelWorkGroupInfo(kernel, device, query, room, value, size_out);
}

static cl_int get_program_info(cl_program program, cl_program_info query, size_t room, void *value,
                               size_t *size_out) {
    cl_int status =
        rule_status(plan_rule((struct call){"clGetProgramInfo", program_position(program)}));
    return status ? status : real->clGetProgramInfo(program, query, room, value, size_out);
}

static cl_int create_sub_devices(cl_device_id device, const cl_device_partition_property *ways,
                                 cl_uint room, cl_device_id *parts, cl_uint *count_out) {
    cl_int status =
        rule_status(plan_rule((struct call){"clCreateSubDevices", device_position(device)}));
    return status ? status : real->clCreateSubDevices(device, ways, room, parts, count_out);
}

/* A release that is told to fail still does its work, so that it shows as no leak. */
#define COUNTED(name, function, handle_type, type, change, position)                          \
    static cl_int name(handle_type handle) {                                                  \
        cl_int injected = rule_status(plan_rule((struct call){#function, position(handle)})); \
        if (injected && (change) > 0)                                                         \
            return injected;                                                                  \
        objects_count(type, change);                                                          \
        cl_int status = real->function(handle);                                               \
        return injected ? injected : status;                                                  \
    }

COUNTED(retain_context, clRetainContext, cl_context, CONTEXTS, 1, context_position)
COUNTED(release_context, clReleaseContext, cl_context, CONTEXTS, -1, context_position)
COUNTED(release_queue, clReleaseCommandQueue, cl_command_queue, QUEUES, -1, queue_position)
COUNTED(release_program, clReleaseProgram, cl_program, PROGRAMS, -1, program_position)
COUNTED(release_kernel, clReleaseKernel, cl_kernel, KERNELS, -1, kernel_position)
COUNTED(retain_event, clRetainEvent, cl_event, EVENTS, 1, event_position)
COUNTED(release_event, clReleaseEvent, cl_event, EVENTS, -1, event_position)

void objects_install(struct _cl_icd_dispatch *table) {
    table->clCreateContext = create_context;
    table->clCreateCommandQueue = create_queue;
    table->clCreateBuffer = create_buffer;
    table->clCreateImage = create_image;
    table->clCreateProgramWithSource = create_program;
    table->clCreateKernel = create_kernel;
    table->clBuildProgram = build_program;
    table->clGetKernelWorkGroupInfo = get_group_info;
    table->clGetProgramInfo = get_program_info;
    table->clCreateSubDevices = create_sub_devices;
    table->clRetainContext = retain_context;
    table->clRetainEvent = retain_event;
    table->clReleaseMemObject = release_buffer;
    table->clReleaseContext = release_context;
    table->clReleaseCommandQueue = release_queue;
    table->clReleaseProgram = release_program;
    table->clReleaseKernel = release_kernel;
    table->clReleaseEvent = release_event;
}
