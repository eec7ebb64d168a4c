#include "core/kinds/compute/launches.h"

#include "core/model/clock.h"

#include <math.h>

#define MAX_ROUNDS (1U << 24)
#define MOST_GROWTH 16

/* Launches are grown to between half of this and all of it. On a GPU a whole test is then over
 * before the power limit acts, which is soonest on the tensor cores. */
#define BURST_SECONDS 0.0028
#define TENSOR_BURST_SECONDS 0.0018
#define LONG_SECONDS (GPU_LAUNCH_SECONDS / 2)

/* An idle GPU needs some work before its clocks are up, unless it shows that they are. */
#define WARM_SECONDS 0.03
#define WARM_SHARE_OF_CLOCK 0.98

/* So many bursts whose times differ by no more than this share are samples enough. */
#define AGREEING_SAMPLES 3
#define AGREEMENT 0.003
/* Whoever asks for more than so many wants to see their spread. */
#define MOST_SAMPLES_TO_CUT 5

/* A core has little room for code, and many groups even out a busy host. */
struct chains launches_chains(const struct gpu *gpu, const struct isa_test *isa) {
    return gpu->device.type == DEVICE_CPU ? chains_for(&gpu->device, 16)
                                          : (struct chains){isa->shape.chains, isa->shape.steps};
}

static size_t group_count(const struct gpu *gpu, const struct isa_test *isa) {
    /* One group's outputs take more than half of a unit's registers under wgmma. */
    unsigned per_unit = isa_form_on(gpu, isa) == FORM_WGMMA ? 1 : isa->shape.groups_per_unit;
    return MAX(gpu->device.compute_units, 1) * (gpu->device.type == DEVICE_CPU ? 32 : per_unit);
}

static uint32_t expected_result(const struct launches *t, uint32_t key) {
    if (t->tensor)
        return tensor_result(t->tensor, t->form, key, t->rounds, t->group_size);
    return group_result(chains_value(t->chains, t->isa, key, t->rounds), key, t->group_size);
}

static bool verify(const struct launches *t, const uint32_t *results, uint32_t expected) {
    uint32_t wrong = 0, first = 0;
    for (uint32_t group = 0; group < t->groups; group++)
        if (results[group] != expected + group && wrong++ == 0)
            first = group;
    if (wrong == 0)
        return true;
    expected += first;
    step_find(t->step, t->step->gpus, FINDING_DATA_MISMATCH,
              "during %s, %u of %zu work-groups miscomputed or skipped work; group %u answered "
              "0x%08x, not 0x%08x",
              t->step->gpus->activity->stage, wrong, t->groups, first, results[first], expected);
    step_detail(t->step, "wrong_answer",
                json_pack("{ss sI sI sI sI}", "test", t->isa->name, "count", (json_int_t)wrong,
                          "group", (json_int_t)first, "expected", (json_int_t)expected, "actual",
                          (json_int_t)results[first]));
    return false;
}

static bool launch(const struct launches *t, struct gpu_time *time, struct busy_cycles *cycles) {
    struct gpu *gpu = t->step->gpus;
    const struct gpu_buffer *operands = t->tensor ? t->tensor->buffer : NULL;
    uint32_t key = step_random(t->step);
    *time = (struct gpu_time){0};
    gpu_launch(gpu, t->kernel, t->groups, t->group_size,
               ARGUMENTS(ARG_BUFFER(t->results.buffer), ARG_U32(key), ARG_U32(t->rounds),
                         ARG_U32(0), ARG_BUFFER(operands)));
    /* The host does its part meanwhile, which keeps a GPU loaded but would slow a CPU. */
    if (t->chains.is_cpu)
        gpu_finish(gpu, time);
    gpu_flush(gpu);
    uint32_t expected = expected_result(t, key);
    gpu_finish(gpu, time);
    const uint32_t *rows = group_results_fetch(&t->results, t->groups);
    if (!rows)
        return false;
    *cycles = busy_cycles_of(rows, t->groups);
    return verify(t, rows, expected);
}

static double duration_of(const struct launches *t) {
    return (double)param_integer(t->step->params, "duration_seconds");
}

static bool is_burst(const struct launches *t) {
    return duration_of(t) == 0 && !t->chains.is_cpu;
}

/* Returns whether the launch left room for more rounds. */
static bool grow(struct launches *t, const struct gpu_time *time) {
    double burst_seconds = t->tensor ? TENSOR_BURST_SECONDS : BURST_SECONDS;
    double room =
        MIN((is_burst(t) ? burst_seconds : LONG_SECONDS) / gpu_seconds(time), MOST_GROWTH);
    uint32_t most = MIN(MAX_ROUNDS, chains_most_rounds(&t->step->gpus->device));
    uint64_t growth = MIN(power_of_two_below((uint64_t)room), most / t->rounds);
    t->rounds *= (uint32_t)MAX(growth, 1);
    return growth > 1;
}

static bool is_warm(const struct launches *t, double seconds_run, double clock_hertz) {
    double seconds_worked = clock_now() - gpu_working_since(t->step->gpus);
    struct readings readings;
    gpu_readings(t->step->gpus, &readings);
    return seconds_run >= duration_of(t) &&
           (!t->is_first || MAX(seconds_run, seconds_worked) >= WARM_SECONDS ||
            clock_hertz >= WARM_SHARE_OF_CLOCK * readings.max_core_clock_hertz);
}

static bool agree(const struct gpu_time *times) {
    double seconds[AGREEING_SAMPLES];
    for (unsigned i = 0; i < AGREEING_SAMPLES; i++)
        if (!((seconds[i] = times[i].event_seconds) > 0))
            return false;
    struct spread spread = spread_of(seconds, AGREEING_SAMPLES);
    return spread.max - spread.min <= AGREEMENT * spread.median;
}

/* Two launches must agree that they have their length, which leaves out compiling and a delay of
 * the host. The first launches of that length are samples only if they agree with the next. */
static bool take_samples(struct launches *t) {
    enum { SIZING_LAUNCHES = 2, MOST_UNTIMED = 3 };
    struct gpu_time times[MOST_UNTIMED + MAX_SAMPLES];
    struct busy_cycles cycles[COUNT_OF(times)];
    unsigned wanted = (unsigned)param_integer(t->step->params, "samples"), count = 0;
    unsigned untimed = is_burst(t) ? 1 : MOST_UNTIMED;
    bool may_stop_early = is_burst(t) && wanted <= MOST_SAMPLES_TO_CUT, has_warmed = false;
    for (double started = clock_now(); count < untimed + wanted;) {
        if (!launch(t, &times[count], &cycles[count]))
            return false;
        double seconds_run = clock_now() - started;
        has_warmed = has_warmed ||
                     is_warm(t, seconds_run, cycles[count].longest / times[count].event_seconds);
        bool has_grown = count < SIZING_LAUNCHES && grow(t, &times[count]);
        count = has_grown || !has_warmed ? 0 : count + 1;
        if (duration_of(t) > 0)
            step_progress(t->step,
                          t->share_done + t->own_share * MIN(seconds_run / duration_of(t), 1));
        if (may_stop_early && count >= AGREEING_SAMPLES &&
            agree(times + count - AGREEING_SAMPLES)) {
            wanted = MIN(wanted, AGREEING_SAMPLES);
            break;
        }
    }
    for (unsigned i = 0; i < wanted; i++) {
        t->times[i] = times[count - wanted + i];
        t->cycles[i] = cycles[count - wanted + i];
    }
    t->samples = samples_summarise(t->times, wanted);
    if (t->samples.use_clock)
        samples_report_timer(t->step, t->step->gpus, &t->samples);
    return true;
}

bool launches_run(struct launches *t) {
    struct gpu *gpu = t->step->gpus;
    t->form = isa_form_on(gpu, t->isa);
    t->chains = launches_chains(gpu, t->isa);
    t->groups = group_count(gpu, t->isa);
    t->group_size = group_results_group_size(gpu, t->kernel);
    t->results = group_results_new(gpu, t->groups, LAUNCH_ROW_COUNT * sizeof(uint32_t));
    t->tensor = t->form != FORM_CHAIN ? tensor_new(gpu, t->isa->type, step_random(t->step)) : NULL;
    t->rounds = 1;
    if (!gpu_ok(gpu) || !take_samples(t))
        return false;
    t->operations =
        (t->tensor ? tensor_operations(t->isa, t->form) : chains_operations(t->chains, t->isa)) *
        (double)(t->groups * t->group_size) * t->rounds;
    return true;
}
