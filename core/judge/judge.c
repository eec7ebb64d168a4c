#include "core/judge/judge.h"

#include "core/model/text.h"

bool judge_concerns(const json_t *finding, const char *device) {
    const char *subject = json_get_text(finding, "device");
    return !device || !subject || text_equal(subject, device) ||
           text_equal(json_get_text(finding, "peer"), device);
}

enum verdict judge_worse(enum verdict a, enum verdict b) {
    return a > b ? a : b;
}

enum verdict judge_findings(const json_t *findings, const char *device) {
    enum verdict verdict = VERDICT_NONE;
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        if (judge_concerns(finding, device))
            verdict = judge_worse(verdict, finding_severity_of(finding));
    }
    return verdict;
}

enum verdict judge_step(const json_t *findings, const char *device, bool has_proof) {
    enum verdict found = judge_findings(findings, device);
    if (found == VERDICT_UNSUPPORTED)
        return found;
    return judge_worse(found, has_proof ? VERDICT_PASS : VERDICT_INCONCLUSIVE);
}

const json_t *judge_cause(const json_t *findings, enum verdict verdict) {
    for (size_t i = 0; verdict != VERDICT_NONE && i < json_array_size(findings); i++)
        if (finding_severity_of(json_array_get(findings, i)) == verdict)
            return json_array_get(findings, i);
    return NULL;
}
