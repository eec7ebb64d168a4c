#include "core/kinds/latency/chase.h"

#include <math.h>

#define HOP_GRAIN 16 /* the kernels' unrolling */
#define FIRST_LAUNCH_HOPS 4096
#define MOST_ATTEMPTS 5
#define MOST_LAUNCH_HOPS (UINT64_C(1) << 26)

/* Long enough that a launch's jitter and the timer's resolution are under a percent of it. */
#define GPU_SAMPLE_SECONDS 0.0005
#define CPU_SAMPLE_SECONDS 0.001

/* A launch may start with cold private caches: a GPU empties its L1, and a CPU driver may pick
 * another core. So each launch on a chain that could fit them begins with an untimed lap. */
#define PRIVATE_CACHE_BYTES (2 * MIB)
#define MOST_LEAD_HOPS 65536

static const char *const kernel_names[] = {
    [CHASE_SCALAR] = "chase_scalar",     [CHASE_VECTOR] = "chase_vector",
    [CHASE_CONSTANT] = "chase_constant", [CHASE_TEXTURE] = "chase_texture",
    [CHASE_LOCAL] = "chase_local",
};

struct chase {
    struct step *step;
    struct gpu *gpu;
    struct pointer_chain *chain;
    enum chase_path path;
    struct gpu_kernel *kernel;
    const struct gpu_buffer *source, *ends;
    uint32_t items;
    uint64_t lead_hops;   /* of every launch */
    uint64_t launch_hops; /* beyond the lead */
    uint64_t launches;    /* per sample */
};

/* The other half of a driver's loop limit is for the lead, and for the copy to local memory. */
static uint64_t most_hops(const struct chase *c) {
    return MIN(MOST_LAUNCH_HOPS, (uint64_t)device_loop_limit(&c->gpu->device) / 2 * HOP_GRAIN);
}

static uint64_t round_hops(uint64_t hops) {
    return divide_up(hops, HOP_GRAIN) * HOP_GRAIN;
}

/* The kernel adds a fresh salt to where it ended, so an earlier launch's result cannot pass. */
static bool launch(struct chase *c, uint64_t hops, struct gpu_time *time) {
    const struct pointer_chain_layout *layout = &c->chain->layout;
    uint32_t salt = step_random(c->step), ends[2] = {0};
    struct gpu_argument arguments[] = {
        ARG_BUFFER(c->source),
        ARG_U32(pointer_chain_word_at(layout, c->chain->place)),
        ARG_U32(hops),
        ARG_BUFFER(c->ends),
        ARG_U32(salt),
        ARG_LOCAL(c->path == CHASE_LOCAL ? c->chain->buffer->bytes : 0),
        ARG_U32(layout->nodes),
        ARG_U32(layout->spacing_words),
        {0, NULL}};
    gpu_launch(c->gpu, c->kernel, 1, c->items, arguments);
    gpu_finish(c->gpu, time);
    gpu_download(c->gpu, ends, c->ends, 0, sizeof ends);
    if (!gpu_finish(c->gpu, NULL))
        return false;

    c->chain->place = (c->chain->place + hops) % layout->nodes;
    for (uint32_t item = 0; item < MIN(c->items, COUNT_OF(ends)); item++) {
        uint32_t expected = pointer_chain_word_at(layout, c->chain->place) + item;
        if (ends[item] - salt != expected) {
            step_find(c->step, c->gpu, FINDING_DATA_MISMATCH,
                      "during %s a chase of %llu hops ended at word %u, not %u: the device read "
                      "wrong data, or skipped work",
                      c->gpu->activity->stage, (unsigned long long)hops, ends[item] - salt,
                      expected);
            return false;
        }
    }
    return true;
}

static bool sample_lead(void *context, struct gpu_time *time) {
    struct chase *c = context;
    return launch(c, c->lead_hops, time);
}

static bool sample_hops(void *context, struct gpu_time *time) {
    struct chase *c = context;
    for (uint64_t i = 0; i < c->launches; i++)
        if (!launch(c, c->lead_hops + c->launch_hops, time))
            return false;
    return true;
}

static double seconds_by(const struct gpu_time *time, bool use_clock) {
    return use_clock || isnan(time->event_seconds) ? time->clock_seconds : time->event_seconds;
}

/* Grows the launch until it can be timed, and until it covers `least_hops` or is as long as a
 * launch may be. The clock caps it, in case the events understate. */
static bool calibrate(struct chase *c, const struct samples *lead, uint64_t least_hops) {
    bool is_cpu = c->gpu->device.type == DEVICE_CPU;
    double wanted = is_cpu ? CPU_SAMPLE_SECONDS : GPU_SAMPLE_SECONDS;
    wanted = MAX(wanted, 2 * (samples_seconds(lead).median - samples_seconds(lead).min));
    c->launch_hops = round_hops(MIN(least_hops, FIRST_LAUNCH_HOPS));
    for (int confirmations = 0; confirmations < 2 && c->launch_hops < most_hops(c);) {
        struct gpu_time time = {0};
        if (!launch(c, c->lead_hops + c->launch_hops, &time))
            return false;
        double seconds = seconds_by(&time, lead->use_clock) - samples_seconds(lead).median;
        double room = GPU_LAUNCH_SECONDS / 2 / time.clock_seconds;
        double growth =
            MAX(wanted / MAX(seconds, wanted / 16), (double)least_hops / (double)c->launch_hops);
        if (growth <= 1 || room < 2) {
            /* One slow launch may be caused by the host, unless a GPU's events say so. */
            confirmations += growth <= 1 && time.has_proven_events && !is_cpu ? 2 : 1;
            continue;
        }
        growth = MIN(MAX(growth * 1.1, 1.25), MIN(room, 16));
        c->launch_hops = MIN(round_hops((uint64_t)((double)c->launch_hops * growth)), most_hops(c));
    }
    c->launches = divide_up(least_hops, c->launch_hops);
    return true;
}

static struct chase_result subtract_lead(const struct chase *c, struct samples lead,
                                         struct samples timed) {
    lead.use_clock = timed.use_clock = lead.use_clock || timed.use_clock;
    double overhead = samples_seconds(&lead).median * (double)c->launches;
    double hops = (double)(c->launch_hops * c->launches);
    struct spread total = samples_seconds(&timed);
    struct chase_result result = {{NAN, NAN, NAN}, (uint64_t)hops, samples_timer(&timed)};
    double jitter = overhead - samples_seconds(&lead).min * (double)c->launches;
    if (total.median - overhead > jitter)
        result.seconds = (struct spread){(total.median - overhead) / hops,
                                         total.min > overhead ? (total.min - overhead) / hops : NAN,
                                         (total.max - overhead) / hops};
    return result;
}

bool chase_measure(struct step *step, struct gpu *gpu, struct pointer_chain *chain,
                   struct chase_request request, struct chase_result *result) {
    const struct pointer_chain_layout *layout = &chain->layout;
    bool fits_private_cache =
        (uint64_t)layout->nodes * layout->line_words * sizeof(uint32_t) <= PRIVATE_CACHE_BYTES;
    struct chase c = {
        .step = step,
        .gpu = gpu,
        .chain = chain,
        .path = request.path,
        .kernel = gpu_kernel(gpu, pointer_chain_program(gpu), kernel_names[request.path]),
        .source = request.path == CHASE_TEXTURE ? gpu_image_of(gpu, chain->buffer) : chain->buffer,
        .ends = gpu_buffer(gpu, 2 * sizeof(uint32_t)),
        /* A CPU would run two items one after the other. */
        .items = request.path == CHASE_VECTOR && gpu->device.type != DEVICE_CPU ? 2 : 1,
        .lead_hops = round_hops(fits_private_cache ? MIN(layout->nodes, MOST_LEAD_HOPS) : 1),
    };
    /* A lead, the untimed hops alone, measures the overhead that is subtracted. */
    struct samples lead, timed;
    const struct sampling leads = {sample_lead, &c, MAX(request.samples, 3), request.warm_seconds};
    if (!samples_take(step, gpu, leads, &lead) || !calibrate(&c, &lead, request.least_hops))
        return false;
    for (unsigned attempt = 1;; attempt++) {
        if (!samples_take(step, gpu, (struct sampling){sample_hops, &c, request.samples}, &timed))
            return false;
        *result = subtract_lead(&c, lead, timed);
        if (!isnan(result->seconds.median) || attempt == MOST_ATTEMPTS)
            return true;
        /* The host was busier during the leads than during the chase, or a delay ended the
         * calibration early. */
        double room = GPU_LAUNCH_SECONDS / 2 * (double)c.launches / timed.clock.min;
        c.launch_hops = MIN(c.launch_hops * (uint64_t)MAX(MIN(room, 16), 2), most_hops(&c));
        if (!samples_take(step, gpu, leads, &lead))
            return false;
    }
}
