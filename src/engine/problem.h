/* problem.h - the API's error codes. They are stable: programs switch on them. */
#ifndef ENGINE_PROBLEM_H
#define ENGINE_PROBLEM_H

/* The constant, its code, its HTTP status and its title. */
#define PROBLEMS(PROBLEM)                                                                                    \
    PROBLEM(INVALID_JSON, "invalid_json", 400, "The body is not valid JSON")                                 \
    PROBLEM(INVALID_REQUEST, "invalid_request", 400, "The request is not valid")                             \
    PROBLEM(UNKNOWN_HANDLER, "unknown_handler", 400, "There is no such handler")                             \
    PROBLEM(UNKNOWN_POOL, "unknown_pool", 400, "There is no such pool")                                      \
    PROBLEM(UNAUTHORIZED, "unauthorized", 401, "A valid token is needed")                                    \
    PROBLEM(FORBIDDEN, "forbidden", 403, "This is not allowed")                                              \
    PROBLEM(NOT_FOUND, "not_found", 404, "Not found")                                                        \
    PROBLEM(METHOD_NOT_ALLOWED, "method_not_allowed", 405, "The method is not allowed")                      \
    PROBLEM(POOL_IN_FILE, "pool_in_file", 409, "The pool is in the configuration file")                      \
    PROBLEM(POOL_NOT_EMPTY, "pool_not_empty", 409, "The pool has unfinished tasks")                          \
    PROBLEM(POOL_NOT_TERMINATED, "pool_not_terminated", 409, "The pool is still shutting down")              \
    PROBLEM(TASK_NOT_RETRYABLE, "task_not_retryable", 409, "The task cannot be retried")                     \
    PROBLEM(BODY_TOO_LARGE, "body_too_large", 413, "The body is too large")                                  \
    PROBLEM(IDEMPOTENCY_CONFLICT, "idempotency_conflict", 422, "The idempotency key is taken")               \
    PROBLEM(TASK_FAILED, "task_failed", 424, "The task did not succeed")                                     \
    PROBLEM(POOL_SATURATED, "pool_saturated", 429, "The pool is full")                                       \
    PROBLEM(KEY_SATURATED, "key_saturated", 429, "The key's queue is full")                                  \
    PROBLEM(TOO_MANY_DEFERRED, "too_many_deferred", 429, "The pool holds too many deferred tasks")           \
    PROBLEM(HEADERS_TOO_LARGE, "headers_too_large", 431, "The headers are too large")                        \
    PROBLEM(POOL_SHUTDOWN, "pool_shutdown", 503, "The pool is shut down")                                    \
    PROBLEM(SHUTTING_DOWN, "shutting_down", 503, "The daemon is shutting down")                              \
    PROBLEM(STORE_UNAVAILABLE, "store_unavailable", 503, "The store is unavailable")                         \
    PROBLEM(OVERLOADED, "overloaded", 503, "The daemon is at a limit")                                       \
    PROBLEM(WAIT_EXPIRED, "wait_expired", 504, "The task did not finish in time")

#define DECLARE_PROBLEM(constant, code, status, title) PROBLEM_##constant,

enum problem { PROBLEM_NONE, PROBLEMS(DECLARE_PROBLEM) };

#endif
