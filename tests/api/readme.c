/* The commands that a newcomer is shown really work. */
#include "support/api.h"

/* The ```sh blocks of the section, with the daemon's real port. */
static const char *commands_under(const char *heading) {
    struct outcome found = shell("sed -n '/^## %s$/,/^## /p' '%s' | sed -n '/^```sh$/,/^```$/{/^```/!p}' |"
                                 " sed 's/:8470/:%d/g'",
                                 heading, repository_path("README.md"), daemon_current()->port);
    assert_contains(found.output, "curl");
    return found.output;
}

TEST(try_it_shows_a_job_the_metrics_a_429_and_a_policy_change) {
    shell("cd '%s' && cp -r examples README.md LICENSE \"$OLDPWD\"", repository_path(""));
    serve(NULL, .arguments = {"--config", "examples/taskpoold.yaml"});
    write_file("try-it.sh", "%s\nwait\n", commands_under("Try it"));
    struct outcome outcome = shell("no_proxy='*' bash -e -o pipefail try-it.sh");
    if (outcome.status != 0)
        test_fail("the commands exited with %d:\n%s", outcome.status, outcome.output);
    assert_contains(outcome.output, "\"state\":\"succeeded\"");
    assert_contains(outcome.output, "\"exit_code\":0");
    assert_contains(outcome.output, "\"largest\":");
    assert_contains(outcome.output, "429");
    assert_contains(expect(200, "GET /v1/pools")->body, "\"overridden\":[\"policy\"]");
    assert_string_equal(list_ids("state=failed"), "");
}
