#include "daemon/jobs/outcome.h"

#include "core/judge/judge.h"
#include "core/judge/rules.h"
#include "core/judge/test_name.h"
#include "core/model/clock.h"
#include "core/model/text.h"

static enum finding_life life_of(const json_t *json) {
    struct finding finding;
    return finding_from_json(json, &finding) ? finding_life(finding.code) : LIFE_OF_JOB;
}

/* The finding as a device's health keeps it: with a request that repeats the run, since the job
 * itself is not kept for ever. */
static json_t *as_fault(const struct job *job, const struct job_step *step, const json_t *finding) {
    json_t *fault = json_copy((json_t *)finding);
    json_object_set_new(fault, "job", json_string(job->id));
    if (!step || !step->kind->run)
        return fault;
    json_object_set_new(fault, "repeat",
                        json_pack("{ss so sO}", "kind", step->kind->name, "devices",
                                  job_device_ids(job, step->devices), "params", step->params));
    if (life_of(finding) == LIFE_UNTIL_PASS && !json_object_get(fault, "test"))
        json_object_set_new(fault, "test", json_string(step->kind->name));
    return fault;
}

/* A step that never started only repeats what is known of its devices. */
static void collect_faults(const struct job *job, const struct job_step *step, size_t position,
                           enum finding_life life, json_t *faults) {
    const char *device = job->devices[position].device.id;
    size_t index;
    json_t *finding;
    if (step && !(job_step_present(step) & DEVICE_BIT(position)))
        return;
    json_array_foreach (step ? step->findings : job->findings, index, finding)
        if (life_of(finding) == life && judge_concerns(finding, device) &&
            (step || json_get_text(finding, "device")))
            json_array_append_new(faults, as_fault(job, step, finding));
}

void outcome_latch(const struct job *job, struct job_step *step, struct health *health) {
    for (size_t i = 0; step->kind->run && i < job->device_count; i++) {
        AUTO_JSON json_t *faults = json_array();
        /* A step that has failed is not repeated, so these need not wait for the judge. */
        collect_faults(job, step, i, LIFE_UNTIL_PASS, faults);
        for (size_t place = json_array_size(faults); place-- > 0;)
            if (finding_severity_of(json_array_get(faults, place)) != VERDICT_FAIL)
                json_array_remove(faults, place);
        collect_faults(job, step, i, LIFE_UNTIL_ACKNOWLEDGED, faults);
        if (json_array_size(faults) > 0)
            health_update(health, job->devices[i].device.id,
                          &(struct health_news){.faults = faults});
    }
}

void outcome_latch_judged(const struct job *job, unsigned phase, struct health *health) {
    for (size_t i = 0; i < job->device_count; i++) {
        AUTO_JSON json_t *faults = json_array();
        for (const struct job_step *step = job->steps; step < job->steps + job->step_count; step++)
            if (step->phase == phase && step->is_judged)
                collect_faults(job, step, i, LIFE_UNTIL_PASS, faults);
        /* Warnings wait for the end: an inconclusive job must leave health alone. */
        if (judge_findings(faults, NULL) == VERDICT_FAIL)
            health_update(health, job->devices[i].device.id,
                          &(struct health_news){.faults = faults});
    }
}

void outcome_read_state(const struct job *job, struct job_step *step, struct health *health) {
    const char *device = job_step_device(job, step);
    struct error problem = {0};
    enum sensor_standing standing = health_read_sensors(health, device, step->findings, &problem);
    if (standing == SENSORS_NONE && problem.code != ERROR_NONE)
        findings_add(step->findings,
                     (struct finding){FINDING_NOT_COVERED, device, .test = step->kind->name},
                     "ECC errors, Xids, links and tenants cannot be seen: %s", problem.message);
    else if (standing == SENSORS_NONE)
        job_add_finding(step->findings, FINDING_UNSUPPORTED, device,
                        "the device has no sensors that can be read");
    else if (standing == SENSORS_SILENT)
        job_add_finding(step->findings, FINDING_NOT_MEASURED, device,
                        "the device's sensors have stopped answering");
    step->attempts = 1;
    step->started_at = clock_now();
    step->reached_end = true;
    step->state = JOB_DONE;
}

static json_t *pass_of(const struct job *job, const struct job_step *step, size_t position,
                       const char *test) {
    return json_pack("{ss sO sb}", "test", test, "params", step->params, "had_sensors",
                     job->sensors && job->sensors[position].last.at > 0);
}

/* A figure passes its test if it was taken as a check takes it, or was held against something. */
static void collect_passes(const struct job *job, const struct job_step *step, size_t position,
                           json_t *tests) {
    const char *device = job->devices[position].device.id;
    size_t index;
    json_t *json;
    json_array_append_new(tests, pass_of(job, step, position, step->kind->name));
    json_array_foreach (step->measurements, index, json) {
        struct measurement m;
        if (!measurement_from_json(json, &m) || !rule_find(&m) ||
            !(text_equal(m.device, device) || text_equal(m.peer, device)) ||
            !(step->is_standard || job_is_check(job) || json_get_text(json, "expected_from")))
            continue;
        json_t *pass = pass_of(job, step, position, test_name_of(&m).text);
        json_object_update(pass, json);
        json_array_append_new(tests, pass);
    }
}

static void record_device(const struct job *job, size_t position, bool is_conclusive,
                          struct health *health) {
    const char *device = job->devices[position].device.id;
    enum verdict verdict = job_device_verdict(job, position);
    AUTO_JSON json_t *faults = json_array();
    AUTO_JSON json_t *passes = json_array();
    bool is_whole =
        is_conclusive && verdict != VERDICT_UNSUPPORTED && verdict != VERDICT_INCONCLUSIVE;
    collect_faults(job, NULL, position, LIFE_UNTIL_ACKNOWLEDGED, faults);
    for (const struct job_step *step = job->steps; step < job->steps + job->step_count; step++) {
        if (!(step->devices & DEVICE_BIT(position)))
            continue;
        enum verdict own = job_step_verdict(step, device);
        is_whole = is_whole && own != VERDICT_INCONCLUSIVE && !step->is_disturbed;
        if (!is_conclusive || verdict == VERDICT_INCONCLUSIVE)
            continue;
        collect_faults(job, step, position, LIFE_UNTIL_PASS, faults);
        if (step->reached_end && !step->is_disturbed && !job_step_is_faulty(step) &&
            own != VERDICT_INCONCLUSIVE && own != VERDICT_UNSUPPORTED)
            collect_passes(job, step, position, passes);
    }
    health_update(
        health, device,
        &(struct health_news){faults, passes, job_is_check(job), job_is_check(job) && is_whole});
}

static bool has_reported(const struct job *job, const json_t *fault, const char *device) {
    size_t index;
    json_t *finding;
    for (size_t i = 0; i <= job->step_count; i++)
        json_array_foreach (i < job->step_count ? job->steps[i].findings : job->findings, index,
                            finding)
            if (json_equal(json_object_get(finding, "code"), json_object_get(fault, "code")) &&
                json_equal(json_object_get(finding, "severity"),
                           json_object_get(fault, "severity")) &&
                text_equal(json_get_text(finding, "device"), device))
                return true;
    return text_equal(json_get_text(fault, "job"), job->id);
}

static void include_faults(struct job *job, const char *device, struct health *health) {
    AUTO_JSON json_t *faults = health_faults(health, device);
    size_t index;
    json_t *fault;
    json_array_foreach (faults, index, fault)
        if (!has_reported(job, fault, device))
            json_array_append(job->findings, fault);
}

void outcome_include_faults(struct job *job, struct health *health) {
    health_observe(health);
    for (size_t i = 0; job_is_check(job) && i < job->device_count; i++)
        include_faults(job, job->devices[i].device.id, health);
}

void outcome_record(struct job *job, struct health *health) {
    struct error logged = {0};
    bool is_conclusive = job_verdict(job) != VERDICT_INCONCLUSIVE;
    for (size_t i = 0; i < job->device_count; i++)
        record_device(job, i, is_conclusive, health);
    outcome_include_faults(job, health);
    health_save(health, &logged);
}
