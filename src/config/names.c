#include "config/names.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

enum { CHOICES_TEXT_MAX = 360 };

bool name_check(const char *name, struct fault *fault) {
    size_t length = 0;
    while (isalnum((unsigned char)name[length]) || name[length] == '_' || name[length] == '.' ||
           name[length] == '-')
        length++;
    /* "." and ".." would vanish from a URL's path. */
    if (name[length] == '\0' && length <= NAME_MAX_LENGTH && strcmp(name, "..") != 0 &&
        strcmp(name, ".") != 0 && length > 0)
        return true;
    return fault_set(fault, NULL, "a name must be 1 to %d characters of A-Z a-z 0-9 _ . -", NAME_MAX_LENGTH);
}

/* The next character that counts, in lower case. */
static int next_letter(const char **text) {
    while (**text == '-' || **text == '_')
        ++*text;
    return **text ? tolower((unsigned char)*(*text)++) : '\0';
}

bool names_match(const char *a, const char *b) {
    while (*a && *a == *b)
        a++, b++;
    for (;;) {
        int letter = next_letter(&a);
        if (letter != next_letter(&b))
            return false;
        if (letter == '\0')
            return true;
    }
}

static size_t fold(const char *text, char folded[NAME_SIZE]) {
    size_t length = 0;
    for (int letter; length < NAME_MAX_LENGTH && (letter = next_letter(&text));)
        folded[length++] = (char)letter;
    folded[length] = '\0';
    return length;
}

static size_t edit_distance(const char *a, const char *b, size_t b_length) {
    size_t row[NAME_SIZE];
    for (size_t j = 0; j <= b_length; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= b_length; j++) {
            size_t best = MIN(diagonal + (*a != b[j - 1]), MIN(row[j], row[j - 1]) + 1);
            diagonal = row[j];
            row[j] = best;
        }
    }
    return row[b_length];
}

void suggester_offer(struct suggester *suggester, const char *name) {
    if (suggester->all.length < CHOICES_TEXT_MAX)
        buffer_printf(&suggester->all, "%s%s", suggester->all.length ? ", " : "", name);
    char typed[NAME_SIZE];
    char valid[NAME_SIZE];
    size_t typed_length = fold(suggester->typed, typed);
    size_t distance = edit_distance(typed, valid, fold(name, valid));
    size_t tolerance = MAX(2, typed_length / 2);
    if (typed_length >= 3 && (strstr(valid, typed) || strstr(typed, valid)))
        distance = MIN(distance, tolerance);
    if (distance <= tolerance && (!suggester->nearest || distance < suggester->distance)) {
        suggester->nearest = name;
        suggester->distance = distance;
    }
}

bool suggester_refuse(struct suggester *suggester, struct fault *fault, const char *field,
                      const char *problem, ...) {
    char text[200];
    va_list arguments;
    va_start(arguments, problem);
    vsnprintf(text, sizeof text, problem, arguments);
    va_end(arguments);
    if (suggester->nearest)
        fault_set(fault, field, "%s; did you mean \"%s\"?", text, suggester->nearest);
    else if (suggester->all.length > 0)
        fault_set(fault, field, "%s; use one of: %s%s", text, suggester->all.data,
                  suggester->all.length >= CHOICES_TEXT_MAX ? ", ..." : "");
    else
        fault_set(fault, field, "%s; none is taken here", text);
    buffer_free(&suggester->all);
    return false;
}
