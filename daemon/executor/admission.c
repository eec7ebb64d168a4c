#include "daemon/executor/admission.h"

#include "core/model/clock.h"
#include "core/model/text.h"

static bool is_on_cpu(const struct job *job, const struct job_step *step) {
    for (size_t i = 0; i < job->device_count; i++)
        if (step->devices & DEVICE_BIT(i) && job->devices[i].device.type == DEVICE_CPU)
            return true;
    return false;
}

static bool contend(const struct execution *run, const struct job_step *a,
                    const struct job_step *b) {
    if (a->sharing == KIND_ALL_AT_ONCE && (b->sharing == KIND_ALL_AT_ONCE || !a->kind->run))
        return false;
    if (a->sharing == KIND_TAKES_TURNS || b->sharing == KIND_TAKES_TURNS ||
        (is_on_cpu(run->job, a) && is_on_cpu(run->job, b)))
        return true;
    return a->sharing == KIND_BY_UPLINK && b->sharing == KIND_BY_UPLINK &&
           text_equal(run->uplinks[__builtin_ctzll(a->devices)].key,
                      run->uplinks[__builtin_ctzll(b->devices)].key);
}

/* Whether `step` would spoil the timings of one that is running, or have its own spoilt. */
static bool must_take_turn(const struct execution *run, const struct job_step *step) {
    for (const struct running_step *active = run->running;
         active < run->running + run->running_count; active++)
        if (contend(run, step, active->step) && !process_is_stalling(active->runner))
            return true;
    return false;
}

/* A device that is refused stays refused for the rest of the job. */
static enum borrow_status ask_for_device(struct execution *run, size_t position) {
    struct job *job = run->job;
    struct error refusal = {0};
    if (job->refusals[position].code != ERROR_NONE)
        return BORROW_REFUSED;
    /* Once a runner has started, a count from just before may take the tenant for that runner. */
    if (job->force && registry_has_tenant(run->services->registry, job->devices[position].slot,
                                          &(struct error){0}))
        job->shared |= DEVICE_BIT(position);
    enum borrow_status status = registry_can_lend(
        run->services->registry, job->devices[position].slot, job->force, &refusal);
    if (status == BORROW_DONE && job->devices[position].is_mig) {
        error_set(&refusal, ERROR_UNSUPPORTED,
                  "the card was in MIG mode when the job was submitted");
        status = BORROW_REFUSED;
    }
    if (status != BORROW_REFUSED)
        return status;
    bool is_busy = refusal.code == ERROR_DEVICE_BUSY || refusal.code == ERROR_DEVICE_HELD;
    if (is_busy && run->touched & DEVICE_BIT(position))
        job->voided |= DEVICE_BIT(position);
    else if (is_busy && clock_now() < job->busy_until)
        return BORROW_LATER;
    job->refusals[position] = refusal;
    return BORROW_REFUSED;
}

void admission_begin_probe(const struct execution *run, const struct job_step *step) {
    const struct job *job = run->job;
    registry_begin_probe(run->services->registry, job->devices[__builtin_ctzll(step->devices)].slot,
                         text_equal(json_get_text(job->params, "level"), "quick"));
}

/* A device's last step waits for its probe, so that no check ends without the answer. */
static bool awaits_probe(const struct execution *run, const struct job_step *step,
                         size_t position) {
    const struct job *job = run->job;
    for (const struct job_step *later = step + 1; later < job->steps + job->step_count; later++)
        if (later->devices & DEVICE_BIT(position))
            return false;
    return registry_is_probing(run->services->registry, job->devices[position].slot);
}

bool admission_clears(struct execution *run, struct job_step *step) {
    bool is_clear = true;
    for (size_t i = 0; i < run->job->device_count; i++) {
        if (!(job_step_present(step) & DEVICE_BIT(i)))
            continue;
        if (step->awaits_probe_end)
            registry_advance_probe(run->services->registry, run->job->devices[i].slot, true);
        bool is_probing = awaits_probe(run, step, i);
        enum borrow_status status = ask_for_device(run, i);
        is_clear = is_clear && status != BORROW_LATER && !(is_probing && status == BORROW_DONE);
        if (status == BORROW_REFUSED) {
            job_note_refusal(run->job, step, i);
            step->absent |= DEVICE_BIT(i);
        }
    }
    return is_clear && !must_take_turn(run, step);
}

void admission_watch_tenants(struct execution *run) {
    struct job *job = run->job;
    device_set watched = run->touched & job_still_needed(job);
    for (size_t i = 0; i < job->device_count; i++) {
        struct error tenant = {0};
        if (!(watched & DEVICE_BIT(i)) || job->refusals[i].code != ERROR_NONE ||
            !registry_has_tenant(run->services->registry, job->devices[i].slot, &tenant))
            continue;
        if (job->force) {
            job->shared |= DEVICE_BIT(i);
        } else {
            job->voided |= DEVICE_BIT(i);
            error_set(&job->refusals[i], ERROR_DEVICE_BUSY,
                      "another process began to use the device, so the timings are void");
        }
    }
}
