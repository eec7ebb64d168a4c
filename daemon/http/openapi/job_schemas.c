/* What may be submitted, from the kinds' tables. */
#include "core/model/text.h"
#include "daemon/http/openapi/openapi.h"

static json_t *describe_scalar(const struct param *param) {
    switch (param->type) {
    case PARAM_BOOLEAN:
        return json_pack("{ss}", "type", "boolean");
    case PARAM_CHOICE:
        return json_pack("{ss so}", "type", "string", "enum", param_choices(param));
    case PARAM_TEXT:
        return json_pack("{ss si}", "type", "string", "maxLength", PARAM_MAX_TEXT);
    default:
        return json_pack("{ss ss sI sI}", "type", "integer", "format", "int64", "minimum",
                         (json_int_t)param->min, "maximum", (json_int_t)param->max);
    }
}

static json_t *describe_list(const struct kind *kind, const struct param *param) {
    json_t *item = describe_scalar(param);
    const char *other_form = param->type == PARAM_SIZE                    ? "SizeText"
                             : text_equal(param->name, kind->pairs_param) ? "DevicePair"
                                                                          : NULL;
    if (other_form)
        item = json_pack("{s[oo]}", "anyOf", item, openapi_reference(other_form));
    return json_pack("{ss so si si}", "type", "array", "items", item, "minItems", 1, "maxItems",
                     PARAM_MAX_LIST);
}

/* Null asks for the default. OpenAPI 3.0 wants it among an enumeration's values too. */
static json_t *or_null(json_t *schema) {
    json_object_set_new(schema, "nullable", json_true());
    json_array_append_new(json_object_get(schema, "enum"), json_null());
    return schema;
}

static json_t *list_forms(const struct kind *kind, const struct param *param) {
    json_t *forms = json_pack(
        "[o]", or_null(param->is_list ? describe_list(kind, param) : describe_scalar(param)));
    if (param->is_list)
        json_array_append_new(forms, openapi_reference("ListText"));
    else if (param->type == PARAM_SIZE)
        json_array_append_new(forms, openapi_reference("SizeText"));
    if (param->is_list && (param->type == PARAM_INTEGER || param->type == PARAM_SIZE))
        json_array_append_new(forms, describe_scalar(param));
    return forms;
}

json_t *openapi_param(const struct kind *kind, const struct param *param) {
    struct error error = {0};
    AUTO_JSON json_t *defaults = params_parse(kind->params, NULL, &error);
    AUTO_JSON json_t *forms = list_forms(kind, param);
    json_t *fallback = json_object_get(defaults, param->name);
    json_t *schema = json_array_size(forms) == 1 ? json_incref(json_array_get(forms, 0))
                                                 : json_pack("{sO}", "anyOf", forms);
    json_object_set_new(schema, "description", json_string(param->summary));
    if (!json_is_null(fallback))
        json_object_set(schema, "default", fallback);
    return schema;
}

static json_t *describe_params(const struct kind *kind) {
    json_t *properties = json_object();
    for (const struct param *param = kind->params; param->name; param++)
        json_object_set_new(properties, param->name, openapi_param(kind, param));
    return json_pack("{ss sb so sb}", "type", "object", "nullable", true, "properties", properties,
                     "additionalProperties", false);
}

static json_t *describe_request(const struct kind *kind, const char *params, json_t *options) {
    json_t *properties = json_pack("{s{ss s[s]} so}", "kind", "type", "string", "enum", kind->name,
                                   "params", openapi_reference(params));
    json_object_update(properties, json_object_get(options, "properties"));
    return json_pack("{ss ss s[s] so sb}", "type", "object", "description", kind->summary,
                     "required", "kind", "properties", properties, "additionalProperties", false);
}

void openapi_add_kinds(json_t *schemas) {
    /* A closed object cannot inherit with allOf, so each request gets its own copy of these. */
    AUTO_JSON json_t *options = json_incref(json_object_get(schemas, "JobOptions"));
    json_t *choices = json_array(), *mapping = json_object();
    json_object_del(schemas, "JobOptions");
    for (size_t i = 0; kinds[i]; i++) {
        char params[64], request[64];
        text_format(params, sizeof params, "Params_%s", kinds[i]->name);
        text_format(request, sizeof request, "Request_%s", kinds[i]->name);
        json_object_set_new(schemas, params, describe_params(kinds[i]));
        json_object_set_new(schemas, request, describe_request(kinds[i], params, options));
        json_t *reference = openapi_reference(request);
        json_object_set(mapping, kinds[i]->name, json_object_get(reference, "$ref"));
        json_array_append_new(choices, reference);
    }
    json_object_set_new(schemas, "JobRequest",
                        json_pack("{so s{ss so}}", "oneOf", choices, "discriminator",
                                  "propertyName", "kind", "mapping", mapping));
}
