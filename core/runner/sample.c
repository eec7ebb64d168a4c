#include "core/runner/sample.h"

#include "core/model/clock.h"

#include <assert.h>
#include <math.h>

/* The clock also counts launching and waking up, which a busy host can stretch without limit. So
 * proven events have no lower bound, and that of others comes from the clock's best sample. They
 * may not exceed the clock in any sample. */
#define LAUNCH_ALLOWANCE_SECONDS 300e-6
#define TIMER_GRAIN_SECONDS 20e-6

#define AGREEING_SAMPLES 3
#define AGREEMENT 1.005

static int compare_doubles(const void *a, const void *b) {
    double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

struct spread spread_of(double *values, size_t count) {
    assert(count > 0);
    qsort(values, count, sizeof *values, compare_doubles);
    return (struct spread){(values[(count - 1) / 2] + values[count / 2]) / 2, values[0],
                           values[count - 1]};
}

struct samples samples_summarise(const struct gpu_time *times, unsigned count) {
    double events[MAX_SAMPLES], clock[MAX_SAMPLES];
    struct samples samples = {.count = count};
    unsigned proven = 0;
    assert(count > 0 && count <= MAX_SAMPLES);
    for (unsigned i = 0; i < count; i++) {
        proven += times[i].has_proven_events;
        clock[i] = times[i].clock_seconds;
        events[i] = isnan(times[i].event_seconds) ? 0 : times[i].event_seconds;
        if (events[i] <= 0 || events[i] > clock[i] * GPU_MOST_SHARE_OF_CLOCK + TIMER_GRAIN_SECONDS)
            samples.use_clock = true;
    }
    samples.events = spread_of(events, count);
    samples.clock = spread_of(clock, count);
    if (2 * proven <= count &&
        samples.events.median <
            samples.clock.min * GPU_LEAST_SHARE_OF_CLOCK - LAUNCH_ALLOWANCE_SECONDS)
        samples.use_clock = true;
    return samples;
}

struct spread samples_seconds(const struct samples *samples) {
    return samples->use_clock ? samples->clock : samples->events;
}

const char *samples_timer(const struct samples *samples) {
    return samples->use_clock ? "clock" : "events";
}

void samples_report_timer(struct step *step, struct gpu *gpu, const struct samples *samples) {
    uint64_t bit = UINT64_C(1) << gpu->position;
    if (atomic_fetch_or(&step->timers_reported, bit) & bit)
        return;
    step_find(
        step, gpu, FINDING_TIMER_UNRELIABLE,
        "during %s the device's events gave %s and the host's clock %s; measurements whose timer "
        "is \"clock\" use the clock",
        gpu->activity->stage, quantity_format(samples->events.median, UNIT_SECONDS).text,
        quantity_format(samples->clock.median, UNIT_SECONDS).text);
}

static bool last_samples_agree(const struct gpu_time *times, unsigned count) {
    if (count < AGREEING_SAMPLES)
        return false;
    struct samples last = samples_summarise(times + count - AGREEING_SAMPLES, AGREEING_SAMPLES);
    return !last.use_clock && last.events.max <= AGREEMENT * last.events.min;
}

bool samples_take(struct step *step, struct gpu *gpu, struct sampling sampling,
                  struct samples *samples) {
    struct gpu_time times[MAX_SAMPLES];
    double warm_until = gpu_working_since(gpu) + sampling.warm_seconds;
    do {
        struct gpu_time ignored = {0};
        if (!gpu_ok(gpu) || !sampling.take(sampling.context, &ignored))
            return false;
    } while (clock_now() < warm_until);

    unsigned count = 0;
    while (count < sampling.count &&
           !(sampling.may_end_early && last_samples_agree(times, count))) {
        times[count] = (struct gpu_time){0};
        if (!sampling.take(sampling.context, &times[count++]) || !gpu_ok(gpu))
            return false;
    }
    *samples = samples_summarise(times, count);
    if (samples->use_clock && !sampling.use_clock)
        samples_report_timer(step, gpu, samples);
    samples->use_clock = samples->use_clock || sampling.use_clock;
    return true;
}

void samples_report_rate(struct step *step, struct gpu *gpu, const struct samples *samples,
                         double amount, struct measurement measurement) {
    struct spread seconds = samples_seconds(samples);
    measurement.value = amount / seconds.median;
    measurement.min = amount / seconds.max;
    measurement.max = amount / seconds.min;
    measurement.samples = samples->count;
    measurement.timer = samples_timer(samples);
    step_measure(step, gpu, measurement);
}
