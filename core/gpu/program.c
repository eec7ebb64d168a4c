#include "core/gpu/program.h"

#include "core/model/allocate.h"
#include "core/model/text.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>

#define MAX_LOG_BYTES (16 * KIB)
#define MAX_BUILD_THREADS 16

struct gpu_program {
    struct gpu_program *next;
    char *text; /* a copy, since a source may be generated */
    char options[256];
    cl_program handle;
    struct gpu_kernel *kernels;
};

void gpu_programs_free(struct gpu_program *programs) {
    while (programs) {
        struct gpu_program *program = programs;
        programs = program->next;
        while (program->kernels) {
            struct gpu_kernel *kernel = program->kernels;
            program->kernels = kernel->next;
            clReleaseKernel(kernel->handle);
            free(kernel);
        }
        if (program->handle)
            clReleaseProgram(program->handle);
        free(program->text);
        free(program);
    }
}

/* A new string; NULL if the driver has none. */
static char *read_build_log(const struct gpu *gpu, cl_program program) {
    size_t size = 0;
    if (clGetProgramBuildInfo(program, gpu->handle, CL_PROGRAM_BUILD_LOG, 0, NULL, &size) !=
        CL_SUCCESS)
        return NULL;
    char *log = allocate(1, size + 1);
    clGetProgramBuildInfo(program, gpu->handle, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    return log;
}

json_t *gpu_program_log(struct gpu *gpu, const struct gpu_program *program) {
    if (!program || !gpu_enter(gpu, "clGetProgramBuildInfo", CALL_SHORT))
        return json_null();
    AUTO_FREE char *log = read_build_log(gpu, program->handle);
    char bounded[MAX_LOG_BYTES];
    gpu_leave(gpu, CL_SUCCESS);
    text_copy(bounded, sizeof bounded, log ? text_trim(log) : NULL);
    return json_text(log ? bounded : NULL);
}

const void *gpu_program_binary(struct gpu *gpu, const struct gpu_program *program) {
    size_t size = 0;
    if (!program || !GPU_CALL(gpu, CALL_SLOW, clGetProgramInfo, program->handle,
                              CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL))
        return NULL;
    unsigned char *binary = gpu_own(gpu, size + 1, NULL, NULL);
    return GPU_CALL(gpu, CALL_SLOW, clGetProgramInfo, program->handle, CL_PROGRAM_BINARIES,
                    sizeof binary, &binary, NULL)
               ? binary
               : NULL;
}

static bool create(struct gpu *gpu, const char *name, struct gpu_program *program) {
    const char *texts[] = {kernel_common.text, program->text};
    const unsigned char *binary = (const unsigned char *)program->text;
    const size_t size = strlen(program->text);
    bool is_ptx = text_equal(strrchr(name, '.'), ".ptx");
    cl_int status;
    if (!gpu_enter(gpu, is_ptx ? "clCreateProgramWithBinary" : "clCreateProgramWithSource",
                   CALL_SLOW))
        return false;
    program->handle =
        is_ptx ? clCreateProgramWithBinary(gpu->context, 1, &gpu->handle, &size, &binary, NULL,
                                           &status)
               : clCreateProgramWithSource(gpu->context, COUNT_OF(texts), texts, NULL, &status);
    return gpu_leave(gpu, status);
}

static bool build(struct gpu *gpu, const char *name, struct gpu_program *program) {
    if (!create(gpu, name, program) || !gpu_enter(gpu, "clBuildProgram", CALL_SLOW))
        return false;

    char options[sizeof program->options + 32];
    text_format(options, sizeof options, "-DDEVICE_IS_CPU=%d %s", gpu->device.type == DEVICE_CPU,
                program->options);
    cl_int status = clBuildProgram(program->handle, 1, &gpu->handle, options, NULL, NULL);
    if (status == CL_BUILD_PROGRAM_FAILURE) {
        char *log = read_build_log(gpu, program->handle);
        error_set(&gpu->error, ERROR_DRIVER, "clBuildProgram refused %s: %s", name,
                  log ? text_trim(log) : "no build log");
        free(log);
    }
    return gpu_leave(gpu, status);
}

struct gpu_program *gpu_program(struct gpu *gpu, const struct kernel_source *source,
                                const char *options) {
    struct gpu_program *program = gpu->programs;
    for (; program; program = program->next)
        if (text_equal(program->options, options) && text_equal(program->text, source->text))
            return program;
    program = allocate(1, sizeof *program);
    program->text = duplicate(source->text);
    text_copy(program->options, sizeof program->options, options);
    if (!build(gpu, source->name, program)) {
        gpu_programs_free(program);
        return NULL;
    }
    program->next = gpu->programs;
    gpu->programs = program;
    return program;
}

struct builder {
    struct gpu gpu; /* a copy, whose new programs come before the original's */
    struct activity activity;
    pthread_t thread;
    atomic_size_t *next;
    size_t count;
    void (*build)(struct gpu *, size_t, const void *);
    const void *context;
};

static void *keep_building(void *argument) {
    struct builder *b = argument;
    for (size_t index; (index = atomic_fetch_add(b->next, 1)) < b->count;) {
        b->gpu.error = (struct error){0};
        b->build(&b->gpu, index, b->context);
    }
    return NULL;
}

/* The time that counts as a hang starts anew with every call that any builder makes. */
static void join_builder(struct gpu *gpu, pthread_t thread, const struct builder *all,
                         size_t count) {
    for (uint_fast64_t seen = 0;;) {
        struct timespec deadline;
        clock_gettime(CLOCK_REALTIME, &deadline);
        deadline.tv_sec++;
        if (pthread_timedjoin_np(thread, NULL, &deadline) != ETIMEDOUT)
            return;
        uint_fast64_t changes = 0;
        for (const struct builder *b = all; b < all + count; b++)
            changes += atomic_load(&b->activity.version);
        if (changes != seen)
            activity_enter(gpu->activity, "clBuildProgram", CALL_SLOW);
        seen = changes;
    }
}

void gpu_build_in_parallel(struct gpu *gpu, size_t count,
                           void (*build_one)(struct gpu *, size_t, const void *),
                           const void *context) {
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0 ||
        !gpu_enter(gpu, "clBuildProgram", CALL_SLOW))
        return;
    size_t wanted = MIN(MIN(count, MAX_BUILD_THREADS), (size_t)CPU_COUNT(&cpus)), started = 0;
    AUTO_FREE struct builder *builders = allocate(MAX_BUILD_THREADS, sizeof *builders);
    atomic_size_t next = 0;
    for (struct builder *b = builders; started < wanted; b++, started++) {
        *b = (struct builder){*gpu, .next = &next, count, build_one, context};
        b->gpu.activity = &b->activity;
        b->gpu.parent = NULL;
        if (pthread_create(&b->thread, NULL, keep_building, b) != 0)
            break;
    }
    const struct gpu_program *known = gpu->programs;
    for (struct builder *b = builders; b < builders + started; b++) {
        join_builder(gpu, b->thread, builders, started);
        for (struct gpu_program *program; (program = b->gpu.programs) != known;) {
            b->gpu.programs = program->next;
            program->next = gpu->programs;
            gpu->programs = program;
        }
    }
    gpu_leave(gpu, CL_SUCCESS);
}

struct gpu_kernel *gpu_kernel(struct gpu *gpu, struct gpu_program *program, const char *name) {
    if (!program)
        return NULL;
    for (struct gpu_kernel *kernel = program->kernels; kernel; kernel = kernel->next)
        if (strcmp(kernel->name, name) == 0)
            return kernel;
    if (!gpu_enter(gpu, "clCreateKernel", CALL_SLOW))
        return NULL;
    cl_int status;
    cl_kernel handle = clCreateKernel(program->handle, name, &status);
    if (!gpu_leave(gpu, status))
        return NULL;

    size_t max_group_size = 0;
    if (!GPU_CALL(gpu, CALL_SHORT, clGetKernelWorkGroupInfo, handle, gpu->handle,
                  CL_KERNEL_WORK_GROUP_SIZE, sizeof max_group_size, &max_group_size, NULL)) {
        clReleaseKernel(handle);
        return NULL;
    }
    struct gpu_kernel *kernel = allocate(1, sizeof *kernel);
    *kernel = (struct gpu_kernel){handle, MAX(max_group_size, 1), program->kernels};
    text_copy(kernel->name, sizeof kernel->name, name);
    program->kernels = kernel;
    return kernel;
}

bool gpu_launch(struct gpu *gpu, struct gpu_kernel *kernel, uint64_t groups, size_t group_size,
                const struct gpu_argument *arguments) {
    if (!gpu_ok(gpu))
        return false;
    for (cl_uint i = 0; arguments[i].size; i++)
        if (!GPU_CALL(gpu, CALL_SHORT, clSetKernelArg, kernel->handle, i, arguments[i].size,
                      arguments[i].value))
            return false;
    uint64_t bit = UINT64_C(1) << group_size % 61;
    if (!(kernel->group_sizes_seen & bit))
        gpu->batch_pace = CALL_SLOW;
    kernel->group_sizes_seen |= bit;
    size_t items = groups * group_size;
    return GPU_ENQUEUE(gpu, clEnqueueNDRangeKernel, kernel->handle, 1, NULL, &items, &group_size);
}
