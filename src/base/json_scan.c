#include "base/json_scan.h"

#include <ctype.h>
#include <unistr.h>

static bool is_space(char character) {
    return character == ' ' || character == '\n' || character == '\r' || character == '\t';
}

static const char *skip_space(const char *at, const char *end) {
    while (at < end && is_space(*at))
        at++;
    return at;
}

struct checker {
    const char *at, *end;
    const char *problem;
};

static bool refuse(struct checker *checker, const char *problem) {
    checker->problem = checker->at < checker->end ? problem : "the text ends too soon";
    return false;
}

static bool take(struct checker *checker, char wanted) {
    if (checker->at == checker->end || *checker->at != wanted)
        return false;
    checker->at++;
    return true;
}

static bool take_after_space(struct checker *checker, char wanted) {
    checker->at = skip_space(checker->at, checker->end);
    return take(checker, wanted);
}

static bool take_digits(struct checker *checker) {
    const char *start = checker->at;
    while (checker->at < checker->end && *checker->at >= '0' && *checker->at <= '9')
        checker->at++;
    return checker->at > start;
}

static bool take_word(struct checker *checker, const char *word) {
    size_t length = strlen(word);
    if ((size_t)(checker->end - checker->at) < length || memcmp(checker->at, word, length) != 0)
        return false;
    checker->at += length;
    return true;
}

/* Names what is commonly found in a value's place. */
static bool refuse_value(struct checker *checker) {
    struct checker ahead = *checker;
    if (take_word(&ahead, "NaN") || take_word(&ahead, "Infinity"))
        return refuse(checker, "JSON has no NaN or Infinity; send null, or text in double quotes");
    if (take_word(&ahead, "```"))
        return refuse(checker, "remove the ``` lines around the JSON");
    if (take_word(&ahead, "//") || take_word(&ahead, "/*") || take_word(&ahead, "#"))
        return refuse(checker, "JSON has no comments; remove this one");
    return refuse(checker, "expected a value; text goes in double quotes");
}

static bool check_number(struct checker *checker) {
    take(checker, '-');
    if (!take(checker, '0') && !take_digits(checker))
        return refuse_value(checker);
    if (take_digits(checker))
        return refuse(checker, "a number cannot start with 0");
    if (take(checker, '.') && !take_digits(checker))
        return refuse(checker, "expected a digit after the decimal point");
    if (!take(checker, 'e') && !take(checker, 'E'))
        return true;
    if (!take(checker, '+'))
        take(checker, '-');
    return take_digits(checker) || refuse(checker, "expected a digit in the exponent");
}

static bool check_escape(struct checker *checker) {
    if (take(checker, 'u')) {
        for (int digit = 0; digit < 4; digit++, checker->at++)
            if (checker->at == checker->end || !isxdigit((unsigned char)*checker->at))
                return refuse(checker, "\\u needs four hexadecimal digits");
        return true;
    }
    if (checker->at == checker->end || !memchr("\"\\/bfnrt", *checker->at, 8))
        return refuse(checker, "unknown escape; write a backslash as \\\\");
    checker->at++;
    return true;
}

/* Starts after the opening quote. */
static bool check_string(struct checker *checker) {
    for (;;) {
        const char *at = checker->at;
        while (at < checker->end && (signed char)*at >= ' ' && *at != '"' && *at != '\\')
            at++;
        checker->at = at;
        if (take(checker, '"'))
            return true;
        if (take(checker, '\\')) {
            if (!check_escape(checker))
                return false;
            continue;
        }
        if (at == checker->end || (unsigned char)*at < ' ')
            return refuse(checker, "a control character in a string must be escaped, as in \\n");
        ucs4_t character = 0;
        int length = u8_mbtoucr(&character, (const uint8_t *)at, (size_t)(checker->end - at));
        if (length < 0)
            return refuse(checker, "this is not UTF-8; encode the text as UTF-8");
        checker->at += length;
    }
}

static bool check_value(struct checker *checker, int depth);

static bool check_name(struct checker *checker) {
    if (!take_after_space(checker, '"'))
        return refuse(checker, "expected a name in double quotes");
    return check_string(checker) && (take_after_space(checker, ':') || refuse(checker, "expected a colon"));
}

/* Starts after the opening bracket. */
static bool check_container(struct checker *checker, char closer, int depth) {
    if (depth > JSON_MAX_DEPTH)
        return refuse(checker, "values are nested deeper than the limit of 200");
    if (take_after_space(checker, closer))
        return true;
    for (;;) {
        if ((closer == '}' && !check_name(checker)) || !check_value(checker, depth))
            return false;
        if (take_after_space(checker, closer))
            return true;
        if (!take(checker, ','))
            return refuse(checker, "expected a comma or a closing bracket");
        if (take_after_space(checker, closer)) {
            checker->at--;
            return refuse(checker, "remove the comma before this bracket");
        }
    }
}

static bool check_value(struct checker *checker, int depth) {
    if (take_after_space(checker, '"'))
        return check_string(checker);
    if (take(checker, '{'))
        return check_container(checker, '}', depth + 1);
    if (take(checker, '['))
        return check_container(checker, ']', depth + 1);
    return take_word(checker, "true") || take_word(checker, "false") || take_word(checker, "null") ||
           check_number(checker);
}

static bool check_text(struct span *text, int depth, struct fault *fault) {
    struct checker checker = {.at = text->data, .end = text->data + text->length};
    if (take_word(&checker, "\xff\xfe") || take_word(&checker, "\xfe\xff"))
        return fault_set(fault, NULL, "the JSON is in UTF-16; encode it as UTF-8");
    take_word(&checker, "\xef\xbb\xbf");
    const char *start = skip_space(checker.at, checker.end);
    if (check_value(&checker, depth)) {
        const char *stop = checker.at;
        checker.at = skip_space(stop, checker.end);
        if (checker.at == checker.end) {
            *text = (struct span){start, (size_t)(stop - start)};
            return true;
        }
        checker.problem = "more text follows the value; send one JSON value";
    }
    size_t line = 1;
    size_t column = 1;
    for (const char *at = text->data; at < checker.at; at++) {
        line += *at == '\n';
        column = *at == '\n' ? 1 : column + 1;
    }
    return fault_set(fault, NULL, "invalid JSON at line %zu, column %zu: %s", line, column, checker.problem);
}

bool json_check(struct span *text, struct fault *fault) {
    return check_text(text, 0, fault);
}

bool json_check_envelope(struct span *text, struct fault *fault) {
    return check_text(text, -JSON_MAX_DEPTH, fault);
}

/* Starts at the opening quote, and returns what follows the closing one. */
static const char *skip_string(const char *at, const char *end) {
    for (;;) {
        at = memchr(at + 1, '"', (size_t)(end - at - 1));
        const char *before = at;
        while (before[-1] == '\\')
            before--;
        if ((at - before) % 2 == 0)
            return at + 1;
    }
}

static const char *skip_value(const char *at, const char *end) {
    if (*at != '"' && *at != '{' && *at != '[') {
        while (at < end && *at != ',' && !is_space(*at))
            at++;
        return at;
    }
    int depth = 0;
    do {
        depth += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
        at = *at == '"' ? skip_string(at, end) : at + 1;
    } while (depth > 0);
    return at;
}

struct json_cursor json_enter(struct span container) {
    return (struct json_cursor){container.data + 1, container.data + container.length - 1};
}

/* Takes one name or value, and the colon or comma after it. */
static struct span take_token(struct json_cursor *cursor) {
    const char *start = skip_space(cursor->at, cursor->end);
    const char *stop = skip_value(start, cursor->end);
    cursor->at = skip_space(stop, cursor->end);
    cursor->at += cursor->at < cursor->end;
    return (struct span){start, (size_t)(stop - start)};
}

bool json_next(struct json_cursor *cursor, struct span *name, struct span *value) {
    if (skip_space(cursor->at, cursor->end) == cursor->end)
        return false;
    if (name)
        *name = take_token(cursor);
    *value = take_token(cursor);
    return true;
}

static bool name_is(struct span quoted, struct span wanted) {
    if (!memchr(quoted.data, '\\', quoted.length))
        return span_equals((struct span){quoted.data + 1, quoted.length - 2}, wanted);
    struct buffer plain = {0};
    json_unquote(&plain, quoted);
    bool same = span_equals(buffer_span(&plain), wanted);
    buffer_free(&plain);
    return same;
}

bool json_member(struct span object, struct span name, struct span *value) {
    if (object.length == 0 || object.data[0] != '{')
        return false;
    bool found = false;
    struct span quoted;
    struct span candidate;
    for (struct json_cursor cursor = json_enter(object); json_next(&cursor, &quoted, &candidate);) {
        if (name_is(quoted, name)) {
            *value = candidate;
            found = true;
        }
    }
    return found;
}

void json_compact(struct buffer *out, struct span value) {
    const char *end = value.data + value.length;
    char *start = buffer_reserve(out, value.length);
    char *to = start;
    for (const char *at = value.data; at < end;) {
        if (*at == '"') {
            const char *stop = skip_string(at, end);
            to = mempcpy(to, at, (size_t)(stop - at));
            at = stop;
        } else if (is_space(*at)) {
            at++;
        } else {
            *to++ = *at++;
        }
    }
    buffer_advance(out, (size_t)(to - start));
}

static ucs4_t read_hex4(const char *at) {
    char digits[] = {at[0], at[1], at[2], at[3], '\0'};
    return (ucs4_t)strtoul(digits, NULL, 16);
}

/* Starts at the backslash of \uXXXX, and returns what follows the character. */
static const char *unquote_unicode(struct buffer *out, const char *at) {
    ucs4_t character = read_hex4(at + 2);
    at += 6;
    if ((character & 0xfc00) == 0xd800 && at[0] == '\\' && at[1] == 'u' &&
        (read_hex4(at + 2) & 0xfc00) == 0xdc00) {
        character = 0x10000 + ((character & 0x3ff) << 10 | (read_hex4(at + 2) & 0x3ff));
        at += 6;
    } else if (character >= 0xd800 && character <= 0xdfff) {
        character = 0xfffd;
    }
    buffer_advance(out, (size_t)u8_uctomb((uint8_t *)buffer_reserve(out, 4), character, 4));
    return at;
}

void json_unquote(struct buffer *out, struct span string) {
    static const char LETTERS[] = "\"\\/bfnrt";
    static const char MEANINGS[] = "\"\\/\b\f\n\r\t";
    const char *at = string.data + 1;
    const char *end = string.data + string.length - 1;
    for (const char *escape; (escape = memchr(at, '\\', (size_t)(end - at)));) {
        buffer_append(out, at, (size_t)(escape - at));
        if (escape[1] == 'u') {
            at = unquote_unicode(out, escape);
        } else {
            buffer_append_char(out, MEANINGS[strchr(LETTERS, escape[1]) - LETTERS]);
            at = escape + 2;
        }
    }
    buffer_append(out, at, (size_t)(end - at));
}
