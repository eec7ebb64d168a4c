#include "daemon/executor/step_executor.h"

#include "core/judge/judge.h"
#include "core/model/clock.h"
#include "daemon/executor/admission.h"
#include "daemon/executor/outcome.h"
#include "daemon/executor/results.h"

#define POLL_MILLISECONDS 20
#define IDLE_POLL_MILLISECONDS 2 /* with no runner to wake us, as while a sample is awaited */
#define MESSAGES_PER_TURN 256
#define PUBLISH_INTERVAL_SECONDS 0.05
#define QUIET_PUBLISH_INTERVAL_SECONDS 0.5 /* when only the sensors have changed */
#define SAVE_INTERVAL_SECONDS 0.5
/* A check that has found no fault has little to lose, and many nodes run one often. */
#define CHECK_SAVE_INTERVAL_SECONDS 60

/* Between asking a runner to stop and killing it. */
#define STOP_GRACE_SECONDS 1.0

static void end_step(struct execution *run, struct job_step *step) {
    device_set still_needed = job_still_needed(run->job);
    step->ended_at = clock_now();
    outcome_latch(run->job, step, run->services->health);
    sensor_watch_close(&run->sensors, ~still_needed);
    run->has_changed = run->has_results = true;
    /* The last devices are kept until the job's end is saved, so that jobs end in their order. */
    if (still_needed && still_needed != run->leased) {
        run->leased = still_needed;
        run->events->narrowed(run->events->context, still_needed);
    }
}

/* `position` is among the step's devices; -1 if it is not known which is at fault. */
static void fail_step(struct job *job, const struct running_step *active, int position,
                      const struct error *error) {
    bool is_known = active->device_count == 1 || position >= 0;
    size_t in_job = active->positions[MAX(position, 0)];
    findings_add(&active->step->findings,
                 (struct finding){finding_code_of_error(error->code),
                                  is_known ? job->devices[in_job].device.id : NULL},
                 "%s", error->message);
    active->step->state = JOB_FAILED;
    if (is_known && (error->code == ERROR_DEVICE_HUNG || error->code == ERROR_DEVICE_MISSING))
        job->refusals[in_job] = *error;
}

static void start_step(struct execution *run, struct job_step *step) {
    struct job *job = run->job;
    struct running_step *active = &run->running[run->running_count];
    struct error error = {0};
    *active = (struct running_step){.step = step};
    for (size_t i = 0; i < job->device_count; i++) {
        if (job_step_present(step) & DEVICE_BIT(i)) {
            active->slots[active->device_count] = job->devices[i].slot;
            active->positions[active->device_count++] = i;
        }
    }
    active->runner = registry_borrow_runner(run->services->registry, active->slots,
                                            active->device_count, &error);
    if (error.code != ERROR_NONE) {
        fail_step(job, active, -1, &error);
        end_step(run, step);
    } else if (active->runner) {
        sensor_watch_step(&run->sensors, step, active->runner);
        process_begin_step(active->runner, step->kind->name, step->params,
                           job_is_check(job) && !(run->touched & job_step_present(step)));
        step->state = JOB_RUNNING;
        step->attempts++;
        run->touched |= job_step_present(step);
        run->running_count++;
        run->has_changed = true;
    }
}

static void try_start(struct execution *run, struct job_step *step) {
    bool is_clear = admission_clears(run, step);
    if (!job_step_present(step)) {
        step->state = judge_findings(&step->findings, NULL) == VERDICT_FAIL ? JOB_FAILED : JOB_DONE;
        end_step(run, step);
    } else if (is_clear && !step->kind->run) {
        admission_begin_probe(run, step);
        outcome_read_state(run->job, step, run->services->health);
        end_step(run, step);
    } else if (is_clear) {
        start_step(run, step);
    }
}

/* Steps that share a device run in their order. Returns whether any step has yet to end. */
static bool start_steps(struct execution *run, unsigned phase) {
    struct job *job = run->job;
    device_set taken = 0;
    for (struct job_step *step = job->steps; step < job->steps + job->step_count; step++) {
        if (step->phase != phase)
            continue;
        if (step->state == JOB_QUEUED && !(step->devices & taken))
            try_start(run, step);
        if (step->state < JOB_DONE)
            taken |= step->devices;
    }
    return taken != 0;
}

static bool must_stop(const struct job *job, const struct job_step *step) {
    return atomic_load(&job->stop) != STOP_NONE || job_step_present(step) & job->voided;
}

/* The runner says that the step is over. Sets `loss` if the runner should not be used again. */
static void finish_step(struct execution *run, struct running_step *active, const json_t *done,
                        struct error *loss) {
    struct job_step *step = active->step;
    step->reached_end = json_is_true(json_object_get(done, "reached_end"));
    step->state = JOB_DONE;
    if (findings_find(&step->findings, FINDING_DRIVER_ERROR, NULL)) {
        step->state = step->reached_end ? JOB_DONE : JOB_FAILED;
        error_set(loss, ERROR_STOPPED, "an error may have left its context unusable");
    } else if (!step->reached_end && active->asked_at > 0) {
        job_stop_step(run->job, step, active->activity);
    } else if (job_step_verdict(step, NULL) == VERDICT_INCONCLUSIVE &&
               judge_findings(&step->findings, NULL) < VERDICT_INCONCLUSIVE) {
        findings_add(&step->findings,
                     (struct finding){FINDING_NOT_MEASURED, job_step_device(run->job, step)},
                     "the step ended without a measurement");
    }
}

/* Takes in what the runner has sent. Sets `loss` if the runner is to be ended. */
static void read_runner(struct execution *run, struct running_step *active, struct error *loss) {
    struct message message;
    for (int i = 0;
         i < MESSAGES_PER_TURN && active->step->state == JOB_RUNNING && loss->code == ERROR_NONE &&
         process_poll(active->runner, &message, loss) == PROCESS_MESSAGE;
         i++) {
        if (message.type == MESSAGE_DONE)
            finish_step(run, active, message.payload, loss);
        else if (message.type != MESSAGE_READY)
            results_take(run->job, active->step, &message, loss);
        if (message.type == MESSAGE_FINDING)
            outcome_latch(run->job, active->step, run->services->health);
        run->has_changed = true;
        run->has_results = run->has_results || message.type != MESSAGE_PROGRESS;
        json_decref(message.payload);
    }
}

/* Ask, then kill. Returns whether the step has ended. */
static bool poll_step(struct execution *run, struct running_step *active) {
    struct job_step *step = active->step;
    struct error loss = {0};
    sensor_watch_share(&run->sensors, step, active->runner);
    read_runner(run, active, &loss);
    /* By then the step has its memory. An allocation would wait for the probe's context. */
    if (step->lets_probe_open && step->progress > 0)
        registry_advance_probe(run->services->registry, active->slots[0], false);
    if (step->state == JOB_RUNNING && loss.code == ERROR_NONE) {
        if (!must_stop(run->job, step) ||
            (active->asked_at > 0 && clock_now() - active->asked_at < STOP_GRACE_SECONDS))
            return false;
        process_describe_work(active->runner, active->activity, sizeof active->activity);
        if (active->asked_at == 0) {
            active->asked_at = clock_now();
            process_ask_to_stop(active->runner);
            return false;
        }
        error_set(&loss, ERROR_STOPPED, "it did not stop when asked");
    }
    if (step->state == JOB_RUNNING && loss.code == ERROR_STOPPED && active->asked_at > 0)
        job_stop_step(run->job, step, active->activity);
    else if (step->state == JOB_RUNNING)
        fail_step(run->job, active, active->runner->error_position, &loss);
    registry_return_runner(run->services->registry, active->slots, active->device_count,
                           active->runner, loss.code == ERROR_NONE ? NULL : &loss);
    end_step(run, step);
    return true;
}

static void wait_for_runners(const struct execution *run) {
    struct pollfd watch[2 * MAX_DEVICES];
    for (size_t i = 0; i < run->running_count; i++)
        process_watch(run->running[i].runner, &watch[2 * i]);
    poll(watch, 2 * run->running_count,
         run->running_count ? POLL_MILLISECONDS : IDLE_POLL_MILLISECONDS);
}

static double save_interval(const struct job *job) {
    bool is_routine = job_is_check(job);
    for (size_t i = 0; i < job->step_count; i++)
        is_routine = is_routine && judge_findings(&job->steps[i].findings, NULL) != VERDICT_FAIL;
    return is_routine ? CHECK_SAVE_INTERVAL_SECONDS : SAVE_INTERVAL_SECONDS;
}

static void publish_changes(struct execution *run) {
    double now = clock_now();
    if (now - run->published_at >= QUIET_PUBLISH_INTERVAL_SECONDS)
        run->has_changed = true;
    bool saves = run->has_results && now - run->saved_at >= save_interval(run->job);
    if (!saves && !(run->has_changed && now - run->published_at >= PUBLISH_INTERVAL_SECONDS))
        return;
    run->events->changed(run->events->context, saves);
    run->published_at = clock_now();
    run->has_changed = false;
    if (saves) {
        run->saved_at = now;
        run->has_results = false;
    }
}

void executor_run_phase(struct execution *run, unsigned phase) {
    while ((job_goes_on(run->job) && start_steps(run, phase)) || run->running_count > 0) {
        publish_changes(run);
        wait_for_runners(run);
        sensor_watch_update(&run->sensors);
        admission_watch_tenants(run);
        for (size_t i = run->running_count; i-- > 0;)
            if (poll_step(run, &run->running[i]))
                run->running[i] = run->running[--run->running_count];
    }
}

bool executor_idle(struct execution *run, double seconds) {
    publish_changes(run);
    if (seconds > 0)
        clock_sleep(seconds);
    sensor_watch_update(&run->sensors);
    admission_watch_tenants(run);
    return job_goes_on(run->job);
}
