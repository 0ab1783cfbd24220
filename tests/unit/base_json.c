#include "base/json_scan.h"
#include "base/json_write.h"
#include "support/test.h"

#include <cjson/cJSON.h>
#include <unistr.h>

/* A copy with nothing after it, so that ASan sees any read past the end. */
static struct span tight(struct span text) {
    return (struct span){memcpy(keep(xmalloc(text.length)), text.data, text.length), text.length};
}

static bool is_json(struct span text) {
    text = tight(text);
    return json_check(&text, &(struct fault){0});
}

static const char *complaint_about(const char *text) {
    struct span span = tight(span_of(text));
    struct fault fault = {0};
    if (json_check(&span, &fault))
        test_fail("accepted %s", text);
    return format("%s", fault.message);
}

static struct span transformed(void (*transform)(struct buffer *, struct span), struct span text) {
    struct buffer out = {0};
    transform(&out, tight(text));
    keep(out.data);
    return buffer_span(&out);
}

static void quote(struct buffer *out, struct span text) {
    json_put_text(out, NULL, text);
}

TEST(valid_text_is_accepted) {
    const char *texts[] = {"0",
                           "-0",
                           "1e400",
                           "-1.10E-07",
                           "9007199254740993",
                           "true",
                           "false",
                           "null",
                           "\"\"",
                           "[]",
                           "{}",
                           "[ ]",
                           "{\"\":{\"\":[[],{}]}}",
                           "\"\\u0000\\ud800\\/\\b\"",
                           "\"\x7f\xc3\xa9\xf0\x9f\x98\x80\"",
                           "{\"a\":1,\"a\":2}"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (!is_json(span_of(texts[i])))
            test_fail("refused %s", texts[i]);
}

TEST(malformed_text_is_refused) {
    const char *texts[] = {"",
                           " ",
                           "01",
                           "1.",
                           "-.5",
                           "-",
                           "+1",
                           "1e",
                           "0x10",
                           "NaN",
                           "tru",
                           "truex",
                           "nul",
                           "[1,]",
                           "[,1]",
                           "[1 2]",
                           "[1}",
                           "{\"a\"}",
                           "{\"a\":}",
                           "{a:1}",
                           "{\"a\":1,}",
                           "'a'",
                           "\"a",
                           "\"\\",
                           "\"\\x\"",
                           "\"\\uZZZZ\"",
                           "\"\\u12\"",
                           "\"\n\"",
                           "\"\xff\"",
                           "\"\xc0\x80\"",
                           "\"\xed\xa0\x80\"",
                           "\"\xe2\x82\"",
                           "\f1",
                           "1 2",
                           "[1] \"a",
                           "/**/1"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_contains(complaint_about(texts[i]), "invalid JSON at line 1");
    assert_false(is_json((struct span){"1\0", 2}));
    assert_false(is_json((struct span){"\"\\\0\"", 4}));
}

TEST(a_refusal_gives_the_place_and_the_cause) {
    assert_contains(complaint_about("{\n  \"a\": 1,\n}"), "line 3, column 1: remove the comma");
    assert_contains(complaint_about("{a: 1}"), "column 2: expected a name in double quotes");
    assert_contains(complaint_about("[1"), "ends too soon");
    assert_contains(complaint_about("[NaN]"), "column 2: JSON has no NaN");
    assert_contains(complaint_about("[-Infinity]"), "no NaN or Infinity");
    assert_contains(complaint_about("// a task\n{}"), "no comments");
    assert_contains(complaint_about("```json\n{}\n```"), "remove the ```");
    assert_contains(complaint_about("\xff\xfe{"), "UTF-16");
}

TEST(depth_is_limited_to_200) {
    assert_true(is_json(span_of(format("%s%s", repeat("[", 200), repeat("]", 200)))));
    assert_contains(complaint_about(format("%s%s", repeat("[", 201), repeat("]", 201))), "limit of 200");
    assert_contains(complaint_about(repeat("{\"a\":", 100000)), "limit of 200");
}

TEST(checking_trims_space_and_a_byte_order_mark) {
    struct span text = span_of("\xef\xbb\xbf \r\n[1] \t");
    assert_true(json_check(&text, &(struct fault){0}));
    assert_true(span_equals(text, span_of("[1]")));
}

TEST(members_are_found_by_their_exact_unescaped_name) {
    struct span object =
        tight(span_of("{\"A\":1, \"a\\u0000x\":2, \"b\":{\"a\":3}, \"\\u0061\" : 1.10 ,\"c\":4,\"c\":5}"));
    struct span value;
    assert_true(json_member(object, span_of("a"), &value) && span_equals(value, span_of("1.10")));
    assert_true(json_member(object, span_of("c"), &value) && span_equals(value, span_of("5")));
    assert_false(json_member(object, span_of("B"), &value));
    assert_false(json_member(span_of("[\"a\",1]"), span_of("a"), &value));
}

TEST(unquoting_handles_escapes_and_surrogates) {
    struct span text =
        transformed(json_unquote, span_of("\"\\\"\\\\\\/\\b\\f\\n\\r\\t\\u00e9\\ud83d\\ude00\""));
    assert_string_equal(text.data, "\"\\/\b\f\n\r\t\xc3\xa9\xf0\x9f\x98\x80");
    assert_string_equal(transformed(json_unquote, span_of("\"\\ude00\\ud83d\"")).data,
                        "\xef\xbf\xbd\xef\xbf\xbd");
    assert_true(span_equals(transformed(json_unquote, span_of("\"a\\u0000b\"")), (struct span){"a\0b", 3}));
}

TEST(the_writer_places_commas_and_nulls) {
    struct buffer out = {0};
    json_open(&out, NULL, '{');
    json_put_string(&out, "text", "a{");
    json_put_string(&out, "none", NULL);
    json_open(&out, "list", '[');
    json_put_integer(&out, NULL, INT64_MIN);
    json_put_bool(&out, NULL, false);
    json_put_raw(&out, NULL, span_of("1.10"));
    json_put_raw(&out, NULL, span_of(""));
    json_put_time(&out, NULL, 0);
    json_put_time(&out, NULL, 1);
    json_close(&out, ']');
    json_put_duration(&out, "for", 1500);
    json_close(&out, '}');
    assert_string_equal(keep(buffer_take(&out)),
                        "{\"text\":\"a{\",\"none\":null,\"list\":[-9223372036854775808,false,"
                        "1.10,null,null,\"1970-01-01T00:00:00.001Z\"],\"for\":\"1s500ms\"}");
}

TEST(any_bytes_are_written_as_valid_json_and_utf8_reads_back) {
    const char *pieces[] = {"a",    "\"",      "\\", "\n",       "\x01",
                            "\x1f", "\x7f",    "",   "\xc3\xa9", "\xf0\x9f\x98\x80",
                            "\xff", "\xe2\x82"};
    for (int round = 0; round < 5000; round++) {
        struct buffer bytes = {0};
        for (uint64_t left = random_below(8); left > 0; left--) {
            const char *piece = pieces[random_below(COUNT_OF(pieces))];
            buffer_append(&bytes, piece, MAX(strlen(piece), 1)); /* the empty piece gives a NUL */
        }
        keep(bytes.data);
        struct span text = buffer_span(&bytes);
        struct span quoted = transformed(quote, text);
        assert_true(is_json(quoted));
        if (u8_check((const uint8_t *)text.data, text.length))
            assert_contains(quoted.data, "\xef\xbf\xbd");
        else
            assert_true(span_equals(transformed(json_unquote, quoted), text));
    }
}

/* One document, with and without white space. */
struct document {
    struct buffer spaced, compact;
};

static void emit(struct document *document, const char *token) {
    const char *spaces[] = {"", "", " ", "\r\n\t"};
    buffer_printf(&document->spaced, "%s%s", spaces[random_below(COUNT_OF(spaces))], token);
    buffer_append_text(&document->compact, token);
}

static void emit_value(struct document *document, int depth) {
    const char *strings[] = {"\"\"", "\" a, \"", "\"\\\\\"", "\"\\\"]}\"", "\"\\\\\\\"{\"", "\"\xc3\xa9:\""};
    const char *others[] = {"0", "-1.10", "1e40", "9007199254740993", "true", "false", "null"};
    uint64_t kind = random_below(depth > 0 ? 4 : 2);
    if (kind < 2) {
        emit(document,
             kind ? strings[random_below(COUNT_OF(strings))] : others[random_below(COUNT_OF(others))]);
        return;
    }
    emit(document, kind == 2 ? "[" : "{");
    for (uint64_t left = random_below(4); left > 0; left--) {
        if (kind == 3) {
            emit(document, strings[random_below(COUNT_OF(strings))]);
            emit(document, ":");
        }
        emit_value(document, depth - 1);
        emit(document, left > 1 ? "," : "");
    }
    emit(document, kind == 2 ? "]" : "}");
}

static struct document random_document(void) {
    struct document document = {0};
    emit_value(&document, 4);
    keep(document.spaced.data);
    keep(document.compact.data);
    return document;
}

/* Copies a value by walking it, which must give the same as compacting it. */
static void rebuild(struct buffer *out, struct span value) {
    if (value.data[0] != '{' && value.data[0] != '[') {
        json_put_raw(out, NULL, value);
        return;
    }
    json_open(out, NULL, value.data[0]);
    struct span name = {0};
    struct span item;
    for (struct json_cursor at = json_enter(value);
         json_next(&at, value.data[0] == '{' ? &name : NULL, &item);) {
        if (name.data) {
            json_put_raw(out, NULL, name);
            buffer_append_char(out, ':');
        }
        rebuild(out, item);
    }
    json_close(out, value.data[value.length - 1]);
}

TEST(compacting_and_walking_change_only_white_space) {
    for (int round = 0; round < 3000; round++) {
        struct document document = random_document();
        struct span text = buffer_span(&document.spaced);
        assert_true(json_check(&text, &(struct fault){0}));
        assert_string_equal(transformed(json_compact, text).data, document.compact.data);
        assert_string_equal(transformed(rebuild, text).data, document.compact.data);
    }
}

/* cJSON is the more lenient, so it must accept whatever the scanner does. */
TEST(a_damaged_document_is_refused_or_still_json) {
    static const char DAMAGE[] = "\"\\{}[],: 0e.-x\x80";
    size_t refused = 0;
    for (int round = 0; round < 10000; round++) {
        struct buffer damaged = random_document().spaced;
        damaged.data[random_below(damaged.length)] = DAMAGE[random_below(sizeof DAMAGE - 1)];
        if (random_below(4) == 0)
            buffer_truncate(&damaged, random_below(damaged.length));
        struct span text = tight(buffer_span(&damaged));
        if (!json_check(&text, &(struct fault){0})) {
            refused++;
            continue;
        }
        cJSON *tree = cJSON_ParseWithOpts(damaged.data, NULL, true);
        if (!tree)
            test_fail("accepted %s", damaged.data);
        cJSON_Delete(tree);
        assert_string_equal(transformed(rebuild, text).data, transformed(json_compact, text).data);
    }
    assert_in_range(refused, 1000, 9500);
}
