/* field.h - settings as rows of a table, from which decoding, checking and output follow.
 * The file, request bodies, queries and stored records all come through here. Any thread may call. */
#ifndef CONFIG_FIELD_H
#define CONFIG_FIELD_H

#include "config/names.h"
#include "config/tree.h"

struct field;

struct field_type {
    bool (*decode)(const struct field *field, const cJSON *node, void *value, struct fault *fault);
    /* NULL for types that are never written. */
    void (*encode)(const struct field *field, const void *value, struct buffer *out);
};

/* A table ends with a row that has no name. */
struct field {
    const char *name;
    const struct field_type *type;
    size_t offset, size;
    int64_t min, max;           /* of a number, or of a text's length or a list's; a max of 0 is no limit */
    const char *const *choices; /* of an enum, ending in NULL */
    const struct field *members;
    unsigned only_for; /* a mask that the owner of the table interprets; 0 is everywhere */
};

#define FIELD(name_, type_, owner, member)                                                                   \
    .name = (name_), .type = &(type_), .offset = offsetof(owner, member), .size = sizeof(((owner *)0)->member)

#define UNBOUNDED INT64_MAX
#define FIELD_BIT(index) ((uint64_t)1 << (index))
#define ALL_FIELDS UINT64_MAX

enum { NAME_LIST_MAX = 16 };

struct name_list {
    size_t count;
    char names[NAME_LIST_MAX][NAME_SIZE];
};

extern const struct field_type FIELD_BOOL;      /* bool */
extern const struct field_type FIELD_INTEGER;   /* int64_t */
extern const struct field_type FIELD_CAPACITY;  /* int64_t, or "unbounded" as UNBOUNDED */
extern const struct field_type FIELD_LIMIT;     /* int64_t, or "none" as 0, which is written as null */
extern const struct field_type FIELD_DURATION;  /* int64_t milliseconds */
extern const struct field_type FIELD_SIZE;      /* int64_t bytes */
extern const struct field_type FIELD_TIME;      /* int64_t milliseconds since 1970 */
extern const struct field_type FIELD_RATE;      /* struct rate, or "none", which is written as null */
extern const struct field_type FIELD_ENUM;      /* an enum, in the order of `choices` */
extern const struct field_type FIELD_NAME;      /* char[NAME_SIZE]; empty is written as null */
extern const struct field_type FIELD_NAME_LIST; /* struct name_list, from a list or one name */
extern const struct field_type FIELD_TEXT;      /* char *, which the owner frees */
extern const struct field_type FIELD_TEXT_LIST; /* struct strings, from a list or one text */
extern const struct field_type FIELD_PAIRS;     /* struct pairs */
extern const struct field_type FIELD_OBJECT;    /* a struct that `members` describes */
extern const struct field_type FIELD_NODE;      /* const cJSON *, borrowed from the tree */

/* One bit for each row of the table. A null is not decoded, and counts as nulled, not as given. */
struct presence {
    uint64_t given, nulled;
};

/* Decodes an object's members into `target`, leaving the rest of it alone. A null or missing object has
 * no members. `presence` may be NULL. On failure the owner still frees what `target` holds. */
bool fields_decode(const struct field *fields, const cJSON *object, void *target, struct presence *presence,
                   struct fault *fault);
/* The same from JSON that has passed json_check. */
bool fields_decode_json(const struct field *fields, struct span json, void *target, struct presence *presence,
                        struct fault *fault);

/* Writes one value, or the members in `mask`, into the open object. */
void field_encode(const struct field *field, const char *name, const void *source, struct buffer *out);
void fields_encode(const struct field *fields, uint64_t mask, const void *source, struct buffer *out);

/* For structs that hold no pointers and no stray bytes. */
void fields_copy(const struct field *fields, uint64_t mask, void *target, const void *source);
uint64_t fields_differing(const struct field *fields, const void *a, const void *b);

#endif
