/* Files that are compiled into the binary. build.ninja lists each as a dependency of this object. */
#include "api/routes.h"

/* The page may load only its own files, may not be framed, and cannot turn a string into markup. */
#define DASHBOARD_POLICY                                                                                     \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "          \
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; "      \
    "trusted-types 'none'"

#define MEDIA_TYPE_css "text/css; charset=utf-8"
#define MEDIA_TYPE_html "text/html; charset=utf-8"
#define MEDIA_TYPE_js "text/javascript; charset=utf-8"
#define MEDIA_TYPE_svg "image/svg+xml"

/* clang-format off */
#define DASHBOARD_FILES(FILE) \
    FILE(api, js) FILE(chart, js) FILE(controls, css) FILE(dialog, js) FILE(dom, js) FILE(download, js) \
    FILE(format, js) FILE(frame, js) FILE(history, js) FILE(icon, svg) FILE(icons, js) FILE(index, html) \
    FILE(json, js) FILE(json_view, js) FILE(keyboard, js) FILE(layout, css) FILE(live, js) \
    FILE(main, js) FILE(poller, js) FILE(pool_actions, js) FILE(pool_diagram, js) FILE(pool_form, js) \
    FILE(pool_health, js) FILE(pool_settings, js) FILE(pool_summary, js) FILE(pools, css) \
    FILE(route, js) FILE(screen, js) FILE(sections, js) FILE(session, js) FILE(task_actions, js) \
    FILE(task_filters, js) FILE(task_form, js) FILE(task_output, js) FILE(task_summary, js) \
    FILE(tasks, css) FILE(theme, css) FILE(theme, js) FILE(toast, js) FILE(view_handlers, js) \
    FILE(view_nodes, js) FILE(view_pool, js) FILE(view_pools, js) FILE(view_schedules, js) \
    FILE(view_sign_in, js) FILE(view_task, js) FILE(view_tasks, js) FILE(widgets, js)
/* clang-format on */

#define EMBED(symbol, path)                                                                                  \
    extern const char symbol[];                                                                              \
    __asm__(".pushsection .rodata\n" #symbol ": .incbin \"" path "\"\n.byte 0\n.popsection")

#define EMBED_FILE(stem, type) EMBED(dashboard_##stem##_##type, "api/dashboard/" #stem "." #type);
#define FILE_ROW(stem, type) {#stem "." #type, MEDIA_TYPE_##type, dashboard_##stem##_##type},

EMBED(OPENAPI_YAML, "openapi.yaml");
DASHBOARD_FILES(EMBED_FILE)

static const struct dashboard_file {
    const char *name, *media_type, *text;
} FILES[] = {DASHBOARD_FILES(FILE_ROW)};

static void reply_with(struct request *request, const char *media_type, const char *text) {
    request->reply.status = 200;
    request->reply.media_type = media_type;
    buffer_append_text(&request->reply.body, text);
}

void handle_openapi(struct request *request) {
    reply_with(request, "application/yaml", OPENAPI_YAML);
}

void handle_dashboard(struct request *request) {
    request->content_policy = DASHBOARD_POLICY;
    reply_with(request, MEDIA_TYPE_html, dashboard_index_html);
}

void handle_dashboard_file(struct request *request) {
    for (const struct dashboard_file *file = FILES; file < FILES + COUNT_OF(FILES); file++) {
        if (strcmp(file->name, request->path_value) == 0) {
            request->content_policy = DASHBOARD_POLICY;
            reply_with(request, file->media_type, file->text);
            return;
        }
    }
    reply_refuse(&request->reply, PROBLEM_NOT_FOUND, NULL,
                 "the dashboard has no such file; its page is at /");
}
