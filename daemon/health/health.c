#include "daemon/health/health.h"

#include "core/judge/host_link.h"
#include "core/judge/in_use.h"
#include "core/judge/judge.h"
#include "core/judge/models.h"
#include "core/model/clock.h"
#include "core/model/text.h"
#include "daemon/health/peer_access.h"
#include "daemon/system/log.h"
#include "daemon/system/node_name.h"

#include <math.h>
#include <pthread.h>
#include <string.h>

struct device_record {
    char id[DEVICE_ID_SIZE];
    struct record record;
    /* The rest is not stored. */
    struct in_use in_use;
    struct readings last_whole; /* from before the card was lost */
    int64_t last_whole_ms;      /* 0 if there are none */
};

struct health {
    struct store *store;
    struct registry *registry;
    struct topology *topology;
    struct criteria *criteria;
    const struct config *config;

    pthread_mutex_t lock; /* guards the rest; taken before the registry's */
    struct ARRAY_OF(struct device_record) records;
    bool was_edited, has_new_fault; /* since the lock was taken */
    struct observations seen;
    struct {
        double readings_at;
        uint64_t xid_number;
        unsigned sightings, replacements;
    } taken_in[MAX_DEVICES]; /* by slot */
};

static struct device_record *add_record(struct health *health, const char *device,
                                        const json_t *saved) {
    struct device_record *added = ARRAY_ADD(&health->records);
    *added = (struct device_record){.record = record_from_json(saved)};
    text_copy(added->id, sizeof added->id, device);
    return added;
}

struct health *health_new(struct store *store, struct registry *registry, struct topology *topology,
                          struct criteria *criteria, const struct config *config) {
    struct health *health = allocate(1, sizeof *health);
    *health =
        (struct health){store, registry, topology, criteria, config, PTHREAD_MUTEX_INITIALIZER};
    bool is_in_doubt;
    AUTO_JSON json_t *saved = store_get_state(store, STATE_OF_HEALTH, &is_in_doubt);
    const char *device;
    json_t *json;
    json_object_foreach (saved, device, json) {
        struct record *record = &add_record(health, device, json)->record;
        /* The last daemon may have found faults that it could not write. */
        if (is_in_doubt)
            record->checked_ms = 0;
    }
    health->was_edited = is_in_doubt;
    return health;
}

void health_free(struct health *health) {
    if (!health)
        return;
    ARRAY_EACH (each, &health->records)
        record_clear(&each->record);
    free(health->records.items);
    free(health->seen.items);
    free(health);
}

/* It moves when another device gets its first record. */
static struct device_record *entry_of(struct health *health, const char *device) {
    ARRAY_EACH (each, &health->records)
        if (text_equal(each->id, device))
            return each;
    return add_record(health, device, NULL);
}

static struct record *record_of(struct health *health, const char *device) {
    return &entry_of(health, device)->record;
}

static struct record *edit(struct health *health, const char *device) {
    health->was_edited = true;
    return record_of(health, device);
}

static void save_and_unlock(struct health *health) {
    if (health->was_edited) {
        json_t *records = json_object();
        ARRAY_EACH (each, &health->records)
            json_object_set_new(records, each->id, record_to_json(&each->record));
        store_set_state(health->store, STATE_OF_HEALTH, records);
    }
    if (health->has_new_fault)
        commit_release(store_commit(health->store));
    health->was_edited = health->has_new_fault = false;
    pthread_mutex_unlock(&health->lock);
    store_await_state_files(health->store);
}

static void log_fault(const char *device, const struct finding *fault) {
    log_event(finding_severity(fault) == VERDICT_NONE ? LEVEL_INFO : LEVEL_ERROR, "fault",
              "%s %s: %s", device, finding_code_name(fault->code), fault->message);
}

static void add_faults(struct health *health, const char *device, const struct findings *faults) {
    ARRAY_EACH (fault, faults) {
        if (record_add_fault(edit(health, device), fault, clock_wall_ms())) {
            struct device_record *entry = entry_of(health, device);
            if (entry->last_whole_ms && finding_severity(fault) != VERDICT_NONE)
                fault_history_keep_readings(&entry->record.history, &entry->last_whole,
                                            entry->last_whole_ms);
            health->has_new_fault = true;
            log_fault(device, fault);
        }
    }
}

static struct readings intended_link(struct health *health, const struct device *device,
                                     const struct readings *readings, double lanes_seen) {
    struct thresholds thresholds;
    AUTO_JSON json_t *models = criteria_get(health->criteria, &thresholds);
    double most = fmax(lanes_seen, record_of(health, device->id)->most_lanes);
    ARRAY_EACH (other, &health->seen)
        if (text_equal(other->device.name, device->name))
            most = fmax(most, record_of(health, other->device.id)->most_lanes);
    return host_link_intended(
        *readings,
        (struct lane_evidence){
            (double)thresholds.link_width, topology_shows_slot(health->topology, device), most,
            models_value(models, device->name,
                         "transfer_bandwidth host_memory=pinned test=host_to_device")});
}

static void observe_use(struct health *health, const struct observation *seen,
                        struct findings *findings) {
    struct readings readings = intended_link(health, &seen->device, &seen->readings, NAN);
    struct device_record *entry = entry_of(health, seen->device.id);
    in_use_observe(&entry->in_use, &entry->record.faults, findings, seen->device.id, &readings);
}

static void take_in(struct health *health, const struct observation *seen) {
    AUTO_FINDINGS struct findings findings = {0};
    const char *id = seen->device.id;
    __auto_type taken_in = &health->taken_in[seen->slot];
    if (seen->replacements != taken_in->replacements) {
        struct record *record = edit(health, id);
        record_clear(record);
        *record = record_from_json(NULL);
        entry_of(health, id)->last_whole_ms = 0;
        taken_in->replacements = seen->replacements;
    }
    if (seen->state == STATE_HUNG || (seen->state == STATE_MISSING && !seen->is_late))
        findings_add(&findings, (struct finding){finding_code_of_error(seen->trouble.code), id},
                     "%s", seen->trouble.message);
    sensor_rules_of_xids(&findings, id, &seen->xids, taken_in->xid_number);
    record_observe_tenant(record_of(health, id), &findings, id, &seen->xids, taken_in->xid_number,
                          seen->has_tenant, clock_wall_ms());
    taken_in->xid_number = seen->xids.last_number;
    bool is_news = seen->has_readings && seen->readings.at > taken_in->readings_at;
    if (is_news && !(seen->readings.lost > 0)) {
        entry_of(health, id)->last_whole = seen->readings;
        entry_of(health, id)->last_whole_ms = clock_wall_ms();
    }
    if (is_news) {
        record_observe(edit(health, id), &findings, id, &seen->readings,
                       peer_access_links(&health->seen, &seen->device));
        observe_use(health, seen, &findings);
        taken_in->readings_at = seen->readings.at;
    }
    /* A fault of the card's own links explains a lack of access. */
    bool is_explained = findings_find(&findings, FINDING_FABRIC_FAULT, id) ||
                        findings_find(&findings, FINDING_PEER_LINK_LOST, id);
    bool has_links = fabric_links_up(&seen->readings) > 0;
    if (has_links ? is_news && !is_explained : seen->sightings != taken_in->sightings) {
        AUTO_JSON json_t *peers = peer_access_list(health->registry, &health->seen, seen);
        record_observe_peers(edit(health, id), &findings, id, peers);
        taken_in->sightings = seen->sightings;
    }
    add_faults(health, id, &findings);
}

static void lock_and_observe(struct health *health) {
    pthread_mutex_lock(&health->lock);
    free(health->seen.items);
    health->seen = registry_observe(health->registry);
    ARRAY_EACH (seen, &health->seen)
        take_in(health, seen);
}

void health_observe(struct health *health) {
    lock_and_observe(health);
    save_and_unlock(health);
}

void health_latch(struct health *health, const char *device, const struct findings *faults) {
    pthread_mutex_lock(&health->lock);
    add_faults(health, device, faults);
    save_and_unlock(health);
}

static void note_doubt(struct health *health, const char *device, const struct finding *doubt) {
    struct streak errors = record_note_doubt(edit(health, device), doubt, clock_wall_ms());
    if (errors.checks == 0)
        return;
    AUTO_FINDINGS struct findings faults = {0};
    struct finding fault = *doubt;
    fault.code = FINDING_REPEATED_ERRORS;
    fault.severity = VERDICT_NONE;
    findings_add(&faults, fault, "%lld checks since %s have ended in an error; the last: %s",
                 (long long)errors.checks, timestamp_format(errors.first_ms).text, doubt->message);
    add_faults(health, device, &faults);
}

void health_record(struct health *health, const char *device, const struct job_outcome *outcome) {
    pthread_mutex_lock(&health->lock);
    struct record *record = edit(health, device);
    /* Logs new faults before the passes apply, so that a fault that a pass withdraws and the job
     * finds again is not logged as new. */
    ARRAY_EACH (fault, &outcome->faults)
        if (record_add_fault(record, fault, clock_wall_ms()))
            log_fault(device, fault);
    ARRAY_EACH (pass, &outcome->passes)
        record_pass_test(record, pass);
    ARRAY_EACH (fault, &outcome->faults)
        record_add_fault(record, fault, clock_wall_ms());
    ARRAY_EACH (doubt, &outcome->doubt)
        note_doubt(health, device, doubt);
    if (outcome->was_attempted)
        record_note_check(record, outcome->was_checked, clock_wall_ms());
    save_and_unlock(health);
}

struct findings health_faults(struct health *health, const char *device) {
    struct findings faults = {0};
    pthread_mutex_lock(&health->lock);
    findings_extend(&faults, &record_of(health, device)->faults);
    save_and_unlock(health);
    return faults;
}

struct fault_history health_history(struct health *health, const char *device) {
    pthread_mutex_lock(&health->lock);
    AUTO_JSON json_t *json = fault_history_to_json(&record_of(health, device)->history);
    save_and_unlock(health);
    return fault_history_from_json(json);
}

struct readings health_intended_link(struct health *health, const struct device *device,
                                     const struct readings *readings, double lanes_seen) {
    pthread_mutex_lock(&health->lock);
    struct readings intended = intended_link(health, device, readings, lanes_seen);
    save_and_unlock(health);
    return intended;
}

enum sensor_status health_read_sensors(struct health *health, const char *device,
                                       struct findings *findings, struct error *problem) {
    static const enum finding_code codes[] = {FINDING_DEVICE_LOST,      FINDING_ECC_UNCORRECTED,
                                              FINDING_HARDWARE_XID,     FINDING_REMAP_PENDING,
                                              FINDING_REMAP_FAILED,     FINDING_PEER_LINK_LOST,
                                              FINDING_PEER_ACCESS_LOST, FINDING_FABRIC_FAULT};
    enum sensor_status status = SENSORS_NONE;
    lock_and_observe(health);
    ARRAY_EACH (seen, &health->seen) {
        if (!text_equal(seen->device.id, device))
            continue;
        *problem = seen->sensor_trouble;
        if (seen->has_readings || seen->should_have_readings)
            status = seen->has_readings ? SENSORS_READ : SENSORS_SILENT;
        const char *gap = seen->device.vendor_id == VENDOR_NVIDIA
                              ? sensor_rules_gap(&seen->readings, fabric_board(seen->device.name))
                              : NULL;
        if (seen->has_readings && gap) {
            *problem = (struct error){0};
            error_set(problem, ERROR_DRIVER, "%s", gap);
            status = SENSORS_PARTIAL;
        }
    }
    for (size_t i = 0; i < COUNT_OF(codes); i++) {
        const struct finding *fault =
            findings_find(&record_of(health, device)->faults, codes[i], NULL);
        if (fault)
            findings_append(findings, fault);
    }
    save_and_unlock(health);
    return status;
}

void health_acknowledge(struct health *health, device_set slots, enum finding_code code,
                        const char *note) {
    lock_and_observe(health); /* so that what has happened by now is acknowledged too */
    bool forgets = code == FINDING_ANY || code == FINDING_DEVICE_MISSING;
    device_set forgotten = forgets ? registry_forget_absent(health->registry, slots) : 0;
    ARRAY_EACH (seen, &health->seen) {
        if (!(slots & DEVICE_BIT(seen->slot)))
            continue;
        record_acknowledge(edit(health, seen->device.id), code, note, clock_wall_ms());
        /* Forces the next observation to raise again whatever is still wrong. */
        health->taken_in[seen->slot].readings_at = 0;
        health->taken_in[seen->slot].sightings = 0;
        if (!(forgotten & DEVICE_BIT(seen->slot)))
            log_event(LEVEL_WARNING, "acknowledged", "%s%s%s%s%s", seen->device.id,
                      code == FINDING_ANY ? "" : " ",
                      code == FINDING_ANY ? "" : finding_code_name(code), note ? ": " : "",
                      note ? note : "");
    }
    save_and_unlock(health);
}

static struct device_health health_of(const struct device_record *entry,
                                      const struct observation *seen, double max_age_seconds) {
    const struct record *record = &entry->record;
    struct device_health device = {
        .index = seen->index,
        .state = seen->state,
        .verdict = record_verdict(record, clock_wall_ms(), max_age_seconds),
        .checked_ms = record->checked_ms,
        .attempt_ms = record->attempt_ms,
        .pass_ms = record->pass_ms,
        .inconclusive_checks = record->errors.checks + record->doubts.checks,
        .last_doubt = record->last_doubt,
        .has_throttle_reasons = seen->has_readings && !isnan(seen->readings.throttle_reasons),
    };
    text_copy(device.id, sizeof device.id, seen->device.id);
    text_copy(device.name, sizeof device.name, seen->device.name);
    text_copy(device.pci_address, sizeof device.pci_address, seen->device.pci_address);
    memcpy(device.throttled_seconds, entry->in_use.throttled_seconds,
           sizeof device.throttled_seconds);
    findings_extend(&device.faults, &record->faults);
    /* Not kept in the record, so that it ends when the driver has started. */
    if (seen->is_late && !findings_find(&device.faults, FINDING_DEVICE_MISSING, NULL)) {
        findings_add(&device.faults, (struct finding){FINDING_DEVICE_MISSING, seen->device.id},
                     "%s", seen->trouble.message);
        device.verdict = VERDICT_FAIL;
    }
    /* An earlier pass says nothing of a device that cannot be reached now. */
    if (device.verdict != VERDICT_FAIL && (seen->state == STATE_UNAVAILABLE || seen->is_unanswered))
        device.verdict = VERDICT_NONE;
    return device;
}

/* Whether a recent check is all that the device lacks for a verdict. */
static bool is_only_unchecked(struct device_record entry, const struct observation *seen) {
    entry.record.checked_ms = clock_wall_ms();
    struct device_health device = health_of(&entry, seen, INFINITY);
    findings_clear(&device.faults);
    return device.verdict != VERDICT_NONE;
}

struct node_health health_read(struct health *health, device_set slots, double max_age_seconds) {
    struct node_health node = {0};
    struct device_counts counts = registry_counts(health->registry);
    text_copy(node.node, sizeof node.node, node_name().text);
    device_counts_add_findings(&counts, slots == UINT64_MAX, &node.findings);
    if (judge_findings(&node.findings, NULL) == VERDICT_FAIL)
        node.verdict = VERDICT_FAIL;
    bool is_unknown = slots == UINT64_MAX && counts.listed < counts.expected;
    /* A tenant may keep checks away for days, and that must not hide what the sensors warn of. But
     * a client that gives an age asks whether to run a check, and must not be told that one has. */
    bool may_warn_unchecked = isnan(max_age_seconds), is_unchecked = false, is_warned = false;
    if (isnan(max_age_seconds))
        max_age_seconds = health->config->max_age_seconds;

    lock_and_observe(health);
    ARRAY_EACH (seen, &health->seen) {
        if (!(slots & DEVICE_BIT(seen->slot)))
            continue;
        struct device_health *device = ARRAY_ADD(&node.devices);
        const struct device_record *entry = entry_of(health, seen->device.id);
        *device = health_of(entry, seen, max_age_seconds);
        bool lacks_check = device->verdict == VERDICT_NONE && is_only_unchecked(*entry, seen);
        bool warns = may_warn_unchecked && in_use_has_warning(&device->faults);
        if (warns && lacks_check)
            device->verdict = VERDICT_WARN;
        is_warned = is_warned || (warns && device->verdict == VERDICT_WARN);
        /* A card in MIG mode can never be checked, and must not hide the others' verdicts. */
        if (device->verdict == VERDICT_NONE && !seen->is_mig) {
            is_unchecked = true;
            is_unknown = is_unknown || !lacks_check;
        }
        node.verdict = judge_worse(node.verdict, device->verdict);
    }
    save_and_unlock(health);
    if ((is_unknown || (is_unchecked && !is_warned)) && node.verdict != VERDICT_FAIL)
        node.verdict = VERDICT_NONE;
    return node;
}
