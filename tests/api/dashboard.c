/* How the dashboard's files are served. tests/browser drives the page itself. */
#include "support/api.h"

#include <glob.h>

TEST(the_page_is_open_to_all_under_a_strict_policy) {
    serve("tokens: [{name: ops, role: admin, secret: a-secret-for-this-test}]");
    struct reply *page = expect(200, "GET /");
    assert_contains(reply_header(page, "Content-Type"), "text/html");
    assert_string_equal(reply_header(page, "X-Content-Type-Options"), "nosniff");
    const char *policy = reply_header(page, "Content-Security-Policy");
    assert_contains(policy, "default-src 'none'");
    assert_contains(policy, "frame-ancestors 'none'");
    assert_lacks(policy, "unsafe");
    expect(200, "GET /dashboard/main.js");
}

TEST(every_file_in_the_folder_is_served_as_it_is) {
    serve(NULL);
    glob_t files;
    assert_int_equal(glob(format("%s/*", repository_path("api/dashboard")), 0, NULL, &files), 0);
    for (char **path = files.gl_pathv; *path; path++)
        assert_string_equal(expect(200, "GET /dashboard%s", strrchr(*path, '/'))->body, read_file(*path));
    globfree(&files);
}

TEST(no_other_file_is_served) {
    serve(NULL);
    assert_problem(expect(404, "GET /dashboard/missing.js"), NULL, "no such file");
    expect(404, "GET /dashboard/..%%2Fassets.c");
    expect(404, "GET /dashboard/main.js%%00");
}
