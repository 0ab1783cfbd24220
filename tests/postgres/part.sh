# shellcheck shell=bash
# The API tests again, with PostgreSQL as the store wherever a test does not choose one.

run_postgres() {
    TEST_STORE=postgres sanitizers=asan run_tests api
}
