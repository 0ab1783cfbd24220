/* The configuration file and, when the input is JSON, the body of PUT /v1/pools/{name}. */
#include "config/config.h"
#include "fuzz/fuzz.h"

#include <glib.h>
#include <regex.h>

static struct span file_content;

/* The linker sends these calls here, so that no input opens a file or tries glibc's regcomp, which a
 * pattern such as a{9999}{9999} keeps busy for minutes. */
bool __wrap_file_read(const char *path, size_t limit, struct buffer *out, struct fault *fault) {
    (void)path, (void)limit, (void)fault;
    buffer_append(out, file_content.data, file_content.length);
    return true;
}

int __wrap_gnutls_certificate_set_x509_trust_file(void *credentials, const char *path, int format) {
    (void)credentials, (void)format;
    return g_str_has_suffix(path, ".pem");
}

GTimeZone *__wrap_g_time_zone_new_identifier(const char *name) {
    return strcmp(name, "UTC") == 0 ? g_time_zone_new_utc() : NULL;
}

int __real_regcomp(regex_t *compiled, const char *pattern, int flags);
int __wrap_regcomp(regex_t *compiled, const char *pattern, int flags) {
    return __real_regcomp(compiled, strchr(pattern, '!') ? "(" : "a", flags);
}

/* What GET shows of a pool can be PUT back, and what the store holds of one can be read again. */
static void check_pool(const struct pool_settings *settings) {
    REQUIRE(settings->core_size >= 0 && settings->core_size <= settings->max_size);
    REQUIRE(settings->max_size >= 1 && settings->max_size <= THREADS_MAX);
    struct buffer json = {0};
    buffer_append_char(&json, '{');
    fields_encode(POOL_FIELDS, ALL_FIELDS, settings, &json);
    buffer_append_char(&json, '}');
    struct pool_patch patch = {0};
    struct pool_settings read;
    struct fault fault = {0};
    REQUIRE(is_json(buffer_span(&json)));
    REQUIRE(fields_decode_json(POOL_FIELDS, buffer_span(&json), &patch.values, &patch.presence, &fault));
    REQUIRE(pool_settings_create("other", &patch, &read, &fault));
    REQUIRE(fields_differing(POOL_FIELDS, settings, &read) == 0);
    free(pool_settings_hint(settings));
    buffer_free(&json);
}

static void fuzz_patch(struct span json) {
    struct fault fault = {0};
    struct pool_patch patch = {0};
    struct pool_settings settings;
    cJSON *tree = tree_from_json(json, NULL, &fault);
    if (tree && pool_patch_decode(tree, &patch, &fault) &&
        pool_settings_create("p", &patch, &settings, &fault))
        check_pool(&settings);
    else
        REQUIRE(is_explained(&fault));
    cJSON_Delete(tree);
}

static void fuzz_file(struct span yaml) {
    static const struct config_source SOURCE = {.path = "taskpoold.yaml"};
    struct fault fault = {0};
    file_content = yaml;
    struct config *config = config_load(&SOURCE, &fault);
    if (!config) {
        REQUIRE(is_explained(&fault));
        free(config_explain(&SOURCE, &fault));
        return;
    }
    REQUIRE(config_find_handler(config, "noop"));
    for (const struct config_pool *pool = config->pools; pool; pool = pool->hh.next)
        check_pool(&pool->settings);
    for (const struct config_schedule *schedule = config->schedules; schedule; schedule = schedule->hh.next) {
        REQUIRE(!schedule->cron == (schedule->every_ms > 0));
        REQUIRE(!schedule->task.input || is_json(bytes_span(schedule->task.input)));
    }
    config_release(config);
}

static void fuzz(struct span input) {
    fuzz_file(input);
    if (json_check(&input, &(struct fault){0}))
        fuzz_patch(input);
}
