#include "config/field.h"

#include "base/json_write.h"

static const struct field *find_field(const struct field *fields, const cJSON *member, struct fault *fault) {
    for (const struct field *field = fields; field->name; field++)
        if (names_match(field->name, member->string))
            return field;
    struct shown name = tree_show_name(member);
    struct suggester suggester = {.typed = name.text};
    for (const struct field *field = fields; field->name; field++)
        suggester_offer(&suggester, field->name);
    suggester_refuse(&suggester, fault, name.text, "unknown name \"%s\"%s", name.text,
                     strchr(name.text, ':') ? " (a colon needs a space after it)" : "");
    return NULL;
}

static bool decode_member(const struct field *fields, const cJSON *member, void *target,
                          struct presence *presence, struct fault *fault) {
    const struct field *field = find_field(fields, member, fault);
    if (!field)
        return false;
    uint64_t bit = FIELD_BIT(field - fields);
    if ((presence->given | presence->nulled) & bit)
        return tree_has_mark(member, TREE_MERGED) ||
               fault_set(fault, field->name, "is given twice; remove one");
    if (cJSON_IsNull(member)) {
        presence->nulled |= bit;
        return true;
    }
    presence->given |= bit;
    return field->type->decode(field, member, (char *)target + field->offset, fault) ||
           fault_within(fault, "%s", field->name);
}

bool fields_decode(const struct field *fields, const cJSON *object, void *target, struct presence *presence,
                   struct fault *fault) {
    struct presence seen = {0};
    if (object && !cJSON_IsObject(object) && !cJSON_IsNull(object))
        return fault_set(fault, NULL, "expected named values, as in {\"%s\": ...}, but found %s",
                         fields->name ?: "name", tree_show(object).text);
    const cJSON *member = NULL;
    cJSON_ArrayForEach(member, object) {
        if (!decode_member(fields, member, target, &seen, fault)) {
            fault->line = fault->line ?: member->valueint;
            return false;
        }
    }
    if (presence)
        *presence = seen;
    return true;
}

bool fields_decode_json(const struct field *fields, struct span json, void *target, struct presence *presence,
                        struct fault *fault) {
    cJSON *tree = tree_from_json(json, NULL, fault);
    bool decoded = tree && fields_decode(fields, tree, target, presence, fault);
    cJSON_Delete(tree);
    return decoded;
}

void field_encode(const struct field *field, const char *name, const void *source, struct buffer *out) {
    json_begin_value(out, name);
    field->type->encode(field, (const char *)source + field->offset, out);
}

void fields_encode(const struct field *fields, uint64_t mask, const void *source, struct buffer *out) {
    for (const struct field *field = fields; field->name; field++)
        if (mask & FIELD_BIT(field - fields))
            field_encode(field, field->name, source, out);
}

void fields_copy(const struct field *fields, uint64_t mask, void *target, const void *source) {
    for (const struct field *field = fields; field->name; field++)
        if (mask & FIELD_BIT(field - fields))
            memcpy((char *)target + field->offset, (const char *)source + field->offset, field->size);
}

uint64_t fields_differing(const struct field *fields, const void *a, const void *b) {
    uint64_t mask = 0;
    for (const struct field *field = fields; field->name; field++)
        if (memcmp((const char *)a + field->offset, (const char *)b + field->offset, field->size) != 0)
            mask |= FIELD_BIT(field - fields);
    return mask;
}
