openapi: 3.1.0
info:
  title: taskpoold
  version: "1"
  license: {name: MIT, identifier: MIT}
  description: |
    Submit tasks, run them in pools of bounded size, and watch and change those pools.

    A 2xx to a change is sent only once it is synced to disk. Bodies are read as JSON whatever their `Content-Type`.
    Setting names and enum values match whatever their case, `-` or `_`; replies use the spellings shown here. An
    unknown field or query parameter is 400. Every error is a `Problem`.
servers:
  - url: http://127.0.0.1:8470
security: [{token: []}, {}]
tags:
  - {name: tasks, description: "Submitting, reading, cancelling and retrying work."}
  - {name: pools, description: "Executors: their settings, metrics and life cycle."}
  - {name: service, description: "Configuration, health and monitoring."}

paths:
  /v1/tasks:
    post:
      operationId: submitTask
      tags: [tasks]
      summary: Submit a task
      parameters:
        - $ref: "#/components/parameters/wait"
        - $ref: "#/components/parameters/fail"
        - $ref: "#/components/parameters/prefer"
        - $ref: "#/components/parameters/idempotencyKey"
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Descriptor"}}}
      responses: &submitted
        "200": {$ref: "#/components/responses/Finished"}
        "202": {$ref: "#/components/responses/Accepted"}
        "424": {$ref: "#/components/responses/Unsuccessful"}
        "429": {$ref: "#/components/responses/Saturated"}
        "504": {$ref: "#/components/responses/Unsuccessful"}
        4XX: &problem {$ref: "#/components/responses/Problem"}
        5XX: *problem
    get:
      operationId: listTasks
      tags: [tasks]
      summary: List tasks, newest first
      description: Tasks come without `input`, `result` and `history`. A page may be short; a null cursor ends the list.
      parameters:
        - {name: filters, in: query, explode: true, schema: {$ref: "#/components/schemas/TaskFilters"}}
        - {name: limit, in: query, description: A page holds at most 1000., schema: {type: integer, minimum: 1, default: 100}}
        - {name: cursor, in: query, description: The last page's `next_cursor`., schema: {type: string}}
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [tasks, next_cursor]
                properties:
                  tasks: &tasks {type: array, items: {$ref: "#/components/schemas/Task"}}
                  next_cursor: {type: [string, "null"]}
        4XX: *problem
        5XX: *problem

  /v1/handlers/{name}/tasks:
    post:
      operationId: submitToHandler
      tags: [tasks]
      summary: Submit a task whose input is the body
      description: >
        A JSON, form or absent media type must hold valid JSON, or nothing for `null`. Any other is kept as bytes: stdin for a
        command, the body for a URL, `input_base64` for a worker. In the query, `after` is a list with commas, and the fields
        of `retry` stand alone, as in `max_attempts=3`.
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/wait"
        - $ref: "#/components/parameters/fail"
        - $ref: "#/components/parameters/prefer"
        - $ref: "#/components/parameters/idempotencyKey"
        - {name: options, in: query, explode: true, schema: {$ref: "#/components/schemas/TaskOptions"}}
        - name: token
          in: query
          description: "The name of a token with `verify: github`, proved by `X-Hub-Signature-256` over the body."
          schema: {type: string}
      requestBody:
        content: {application/json: {}, "*/*": {}}
      responses: *submitted

  /v1/batches:
    post:
      operationId: submitBatch
      tags: [tasks]
      summary: Submit many tasks, all or none
      description: >
        429 if threads and queue together have no room for all, whatever the policy. `wait` limits only the wait, and cancels
        nothing. `Idempotency-Key` gives each task that has no key the key `HEADER#INDEX`.
      parameters:
        - $ref: "#/components/parameters/wait"
        - $ref: "#/components/parameters/prefer"
        - $ref: "#/components/parameters/idempotencyKey"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [tasks]
              properties:
                tasks: {type: array, minItems: 1, maxItems: 10000, items: {$ref: "#/components/schemas/Descriptor"}}
                mode:
                  enum: [submit, all, any]
                  default: submit
                  description: "`all` waits for every task; `any` for the first success, and cancels the rest."
                timeout: {$ref: "#/components/schemas/Duration", description: Cancels what is then unfinished.}
      responses:
        "200": {description: All are in a final state., content: &batch {application/json: {schema: {$ref: "#/components/schemas/Batch"}}}}
        "202": {description: Some are unfinished., content: *batch}
        "429": {$ref: "#/components/responses/Saturated"}
        4XX: *problem
        5XX: *problem

  /v1/tasks/{id}:
    get:
      operationId: getTask
      tags: [tasks]
      summary: Get a task, with its input and history
      parameters: &idAndWait [{$ref: "#/components/parameters/id"}, {$ref: "#/components/parameters/wait"}]
      responses:
        "200": {$ref: "#/components/responses/Task"}
        4XX: *problem
        5XX: *problem

  /v1/tasks/{id}/input:
    get:
      operationId: getTaskInput
      tags: [tasks]
      summary: Get the bytes of a task's input
      parameters: [{$ref: "#/components/parameters/id"}]
      responses: &bytes
        "200": {description: The exact bytes., content: {"*/*": {}}}
        4XX: *problem
        5XX: *problem

  /v1/tasks/{id}/output:
    get:
      operationId: getTaskOutput
      tags: [tasks]
      summary: Get or follow a task's output
      description: >
        The latest attempt's output; a follower goes on with each further attempt. A worker's takes an `admin` token.
      parameters:
        - $ref: "#/components/parameters/id"
        - {name: stream, in: query, schema: {enum: [stdout, stderr], default: stdout}}
        - {name: follow, in: query, description: Stream until the task ends., schema: {type: boolean, default: false}}
        - {name: offset, in: query, description: "Bytes to skip, to resume a stream.", schema: {type: integer, minimum: 0, default: 0}}
      responses: *bytes

  /v1/tasks/{id}/cancel:
    post:
      operationId: cancelTask
      tags: [tasks]
      summary: Cancel a task
      description: >
        Safe to repeat; a finished task is left as it is. A running task becomes `cancelled` once its processes are gone.
        Cancelling a failed task that holds its key (`on_key_failure: hold`) lets the key go on.
      parameters: *idAndWait
      responses: &changedTask
        "200": {$ref: "#/components/responses/Finished"}
        "202": {$ref: "#/components/responses/Accepted"}
        4XX: *problem
        5XX: *problem

  /v1/tasks/{id}/retry:
    post:
      operationId: retryTask
      tags: [tasks]
      summary: Queue a failed, cancelled or discarded task again
      description: It keeps its id, gets fresh attempts, and skips the pool's policy.
      parameters: *idAndWait
      responses: *changedTask

  /v1/tasks/cancel:
    post:
      operationId: cancelTasks
      tags: [tasks]
      summary: Cancel every task that matches
      requestBody: &filters
        required: true
        description: At least one filter.
        content: {application/json: {schema: {$ref: "#/components/schemas/TaskFilters"}}}
      responses: &counted
        "200":
          description: How many tasks were changed.
          content:
            application/json: {schema: {type: object, required: [count], properties: {count: &count {type: integer, minimum: 0}}}}
        4XX: *problem
        5XX: *problem

  /v1/tasks/retry:
    post:
      operationId: retryTasks
      tags: [tasks]
      summary: Retry every task that matches
      description: "`state` defaults to `failed`."
      requestBody: *filters
      responses: *counted

  /v1/pools:
    get:
      operationId: listPools
      tags: [pools]
      summary: List the pools
      responses:
        "200":
          description: Every pool.
          content:
            application/json:
              schema:
                type: object
                required: [pools]
                properties: {pools: {type: array, items: {$ref: "#/components/schemas/Pool"}}}
        4XX: *problem
        5XX: *problem

  /v1/pools/{name}:
    parameters: &name [{$ref: "#/components/parameters/name"}]
    get:
      operationId: getPool
      tags: [pools]
      summary: Get a pool
      responses: &pool
        "200": {$ref: "#/components/responses/Pool"}
        4XX: *problem
        5XX: *problem
    put:
      operationId: putPool
      tags: [pools]
      summary: Create a pool, or replace its settings
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/PoolSettings"}}}
      responses:
        "200": {$ref: "#/components/responses/Pool"}
        "201": {$ref: "#/components/responses/Pool"}
        4XX: *problem
        5XX: *problem
    patch:
      operationId: changePool
      tags: [pools]
      summary: Change some settings while the pool runs
      description: The change is applied whole or not at all, and outlives a restart.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              anyOf:
                - $ref: "#/components/schemas/PoolSettings"
                - {type: object, description: "Any setting may also be null, which returns it to the file's value."}
      responses: *pool
    delete:
      operationId: deletePool
      tags: [pools]
      summary: Remove a pool
      description: 409 for a pool that is in the configuration file or has unfinished tasks.
      responses:
        "204": {description: It is gone.}
        4XX: *problem
        5XX: *problem

  /v1/pools/{name}/metrics:
    get:
      operationId: getPoolMetrics
      tags: [pools]
      summary: Get a pool's metrics
      parameters: *name
      responses:
        "200": {description: The metrics., content: {application/json: {schema: {$ref: "#/components/schemas/Metrics"}}}}
        4XX: *problem
        5XX: *problem

  /v1/pools/{name}/changes:
    get:
      operationId: listPoolChanges
      tags: [pools]
      summary: List the changes to a pool's settings, newest first
      parameters: *name
      responses:
        "200":
          description: The changes.
          content:
            application/json:
              schema:
                type: object
                required: [changes]
                properties: {changes: {type: array, items: {$ref: "#/components/schemas/Change"}}}
        4XX: *problem
        5XX: *problem

  /v1/pools/{name}/threads:
    get:
      operationId: listPoolThreads
      tags: [pools]
      summary: List a pool's threads and what each is running
      parameters: *name
      responses:
        "200":
          description: The threads on this node.
          content:
            application/json:
              schema:
                type: object
                required: [threads]
                properties: {threads: {type: array, items: {$ref: "#/components/schemas/Thread"}}}
        4XX: *problem
        5XX: *problem

  /v1/pools/{name}/shutdown:
    post:
      operationId: shutDownPool
      tags: [pools]
      summary: Shut a pool down
      description: >
        It refuses new tasks with 503 `pool_shutdown` and runs its queue. `wait` awaits termination.
        A later request can only hasten it.
      parameters: [{$ref: "#/components/parameters/name"}, {$ref: "#/components/parameters/wait"}]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                quiet_period:
                  $ref: "#/components/schemas/Duration"
                  description: Keep accepting until this long passes with no task arriving or running.
                timeout: {$ref: "#/components/schemas/Duration", description: Then stop as `now` does.}
                now: {type: boolean, default: false, description: Cancel running and queued tasks.}
      responses: *pool

  /v1/pools/{name}/start:
    post:
      operationId: startPool
      tags: [pools]
      summary: Reopen a terminated pool
      parameters: *name
      responses: *pool

  /v1/pools/{name}/recycle:
    post:
      operationId: recyclePool
      tags: [pools]
      summary: Replace a pool's worker processes between tasks
      parameters: *name
      responses: *pool

  /v1/handlers:
    get:
      operationId: listHandlers
      tags: [service]
      summary: List the handlers, without their secrets
      responses:
        "200":
          description: The handlers.
          content:
            application/json:
              schema:
                type: object
                required: [handlers]
                properties: {handlers: {type: array, items: {$ref: "#/components/schemas/Handler"}}}
        4XX: *problem
        5XX: *problem

  /v1/schedules:
    get:
      operationId: listSchedules
      tags: [service]
      summary: List the schedules and their next run times
      responses:
        "200":
          description: The schedules.
          content:
            application/json:
              schema:
                type: object
                required: [schedules]
                properties: {schedules: {type: array, items: {$ref: "#/components/schemas/Schedule"}}}
        4XX: *problem
        5XX: *problem

  /v1/nodes:
    get:
      operationId: listNodes
      tags: [service]
      summary: List the live nodes
      description: The daemons that share a PostgreSQL store and hold a lease. With any other store, just this one.
      responses:
        "200":
          description: The nodes, the one that answers first.
          content:
            application/json:
              schema:
                type: object
                required: [nodes]
                properties: {nodes: {type: array, items: {$ref: "#/components/schemas/Node"}}}
        4XX: *problem
        5XX: *problem

  /v1/caller:
    get:
      operationId: getCaller
      tags: [service]
      summary: Get the name and role of the token that was sent
      responses:
        "200":
          description: With no tokens configured, the name is null and the role is `admin`.
          content:
            application/json:
              schema:
                type: object
                required: [token, role]
                properties: {token: {type: [string, "null"]}, role: {enum: [admin, monitor, submit]}}
        4XX: *problem
        5XX: *problem

  /v1/events:
    get:
      operationId: streamEvents
      tags: [service]
      summary: Stream task states, progress and pool changes
      description: >
        Server-sent events, live once the headers arrive. Each is one line of JSON with `type`, `time`, `pool` and `state`,
        and for a task its `id` and `handler`. A comment is sent every 10 s. A slow reader is dropped.
      parameters:
        - {name: pool, in: query, schema: {$ref: "#/components/schemas/Name"}}
        - {name: task, in: query, schema: {$ref: "#/components/schemas/TaskId"}}
      responses:
        "200": {description: The stream., content: {text/event-stream: {schema: {type: string}}}}
        4XX: *problem
        5XX: *problem

  /metrics:
    get:
      operationId: scrapeMetrics
      tags: [service]
      summary: Get all metrics as Prometheus text
      description: Pools use Micrometer's `executor_*` names, with the label `name`.
      responses:
        "200": {description: The metrics., content: {text/plain: {schema: {type: string}}}}
        4XX: *problem
        5XX: *problem

  /healthz:
    get:
      operationId: checkHealth
      tags: [service]
      summary: Check that the daemon is alive
      security: []
      responses:
        "200": &well
          description: It is.
          content: {application/json: {schema: {type: object, required: [status], properties: {status: {enum: [ok, ready]}}}}}
        4XX: *problem
        5XX: *problem

  /readyz:
    get:
      operationId: checkReadiness
      tags: [service]
      summary: Check that the daemon can accept tasks
      description: 503 while it shuts down or its store cannot write.
      security: []
      responses:
        "200": *well
        4XX: *problem
        "503": *problem

  /openapi.yaml:
    get:
      operationId: getDescription
      tags: [service]
      summary: Get this document
      security: []
      responses:
        "200": {description: This document., content: {application/yaml: {}}}
        4XX: *problem
        5XX: *problem

  /:
    get:
      operationId: getDashboard
      tags: [service]
      summary: Get the dashboard's page
      security: []
      responses:
        "200": {description: The page., content: {text/html: {}}}
        4XX: *problem
        5XX: *problem

  /dashboard/{name}:
    get:
      operationId: getDashboardFile
      tags: [service]
      summary: Get a file that the dashboard's page loads
      security: []
      parameters: *name
      responses:
        "200": {description: The file., content: {text/javascript: {}, text/css: {}, text/html: {}, image/svg+xml: {}}}
        4XX: *problem
        5XX: *problem

components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
      description: >
        Required once any token is configured. `admin` may do everything, `monitor` reads pools and metrics, and `submit`
        uses its handlers and its own tasks. With no tokens the daemon serves only local programs, and answers 403 to what
        a web page or a proxy could have sent.

  parameters:
    id: {name: id, in: path, required: true, schema: {$ref: "#/components/schemas/TaskId"}}
    name: {name: name, in: path, required: true, schema: {$ref: "#/components/schemas/Name"}}
    wait:
      name: wait
      in: query
      description: Hold the request until the outcome is known, for at most this long (up to 1h).
      schema: {$ref: "#/components/schemas/Duration"}
    fail:
      name: fail
      in: query
      description: Answer 424 if the task did not succeed and 504 if the wait ran out, for `curl -f`.
      schema: {type: boolean, default: false}
    prefer: {name: Prefer, in: header, description: "`wait=10` is the same as `?wait=10s`.", schema: {type: string}}
    idempotencyKey: {name: Idempotency-Key, in: header, schema: {$ref: "#/components/schemas/Key"}}

  responses:
    Task:
      description: The task.
      content: &task {application/json: {schema: {$ref: "#/components/schemas/Task"}}}
    Accepted:
      description: The task is stored and unfinished.
      headers: &location {Location: {description: The task's path., schema: {type: string}}}
      content: *task
    Finished:
      description: The task is in a final state.
      headers: *location
      content: *task
    Pool:
      description: The pool.
      content: {application/json: {schema: {$ref: "#/components/schemas/Pool"}}}
    Problem:
      description: >
        400 invalid, 401 no valid token, 403 not allowed, 404 unknown, 405 wrong method, 409 not in this state, 413 too large,
        422 idempotency key reused, 503 the pool is shut down or the store cannot write.
      content: &problemBody {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
    Saturated:
      description: There is no room, and nothing was stored.
      headers: {Retry-After: {description: Seconds., schema: {type: integer}}}
      content: *problemBody
    Unsuccessful:
      description: With `fail=true`, a task that did not succeed (424) or has not finished (504).
      content:
        application/problem+json:
          schema: {allOf: [{$ref: "#/components/schemas/Problem"}, {$ref: "#/components/schemas/Task"}]}

  schemas:
    Name: {type: string, pattern: "^[A-Za-z0-9_.-]{1,64}$"}
    Key: {type: string, maxLength: 256}
    TaskId: {type: string, description: Opaque and never reused., examples: [t_19f3a0c2b7e000]}
    Duration: {type: string, examples: [250ms, 30s, 1h30m, 7d]}
    Time: {type: string, format: date-time, description: Replies give UTC with milliseconds.}
    TimeOrNull: {type: [string, "null"], format: date-time}
    TaskState:
      enum: [scheduled, waiting, queued, running, succeeded, failed, cancelled, discarded]
      description: >
        `scheduled` is a delay or a backoff. `waiting` is for the tasks in `after`, or for what `error` names, such as a
        handler or pool that has left the file. The last four are final: such a task is deleted after `retention`
        (`failed_retention` if it failed), or sooner past `retention_max`.

    Retry:
      type: object
      description: The backoff doubles, with up to 20% jitter. Merged field by field over the handler's.
      properties:
        max_attempts: {type: integer, minimum: 1, default: 1}
        backoff: {$ref: "#/components/schemas/Duration", default: 1s}
        max_backoff: {$ref: "#/components/schemas/Duration", default: 1h}

    TaskOptions:
      type: object
      properties:
        pool: {$ref: "#/components/schemas/Name"}
        priority: {type: integer, default: 0, description: Higher starts first.}
        key:
          $ref: "#/components/schemas/Key"
          description: >
            Tasks of a pool with the same key start in the order they became due, whatever their priority,
            `key_concurrency` at a time. One that is backing off keeps its place.
        delay: {$ref: "#/components/schemas/Duration", description: "Stay `scheduled` this long, then queue past the policy."}
        run_at: {$ref: "#/components/schemas/Time", description: "Instead of `delay`. A time in the past means now."}
        timeout: {$ref: "#/components/schemas/Duration", description: Per attempt; may only shorten the handler's.}
        retry: {$ref: "#/components/schemas/Retry"}
        idempotency_key:
          $ref: "#/components/schemas/Key"
          description: While the task is kept, the same descriptor gets the same task and another gets 422.
        after:
          type: array
          maxItems: 1000
          items: {type: string}
          description: >
            Tasks that must succeed first; if one does not, this one is cancelled as `dependency_failed`. In a batch, `#0`
            names an earlier task by its index. Without `input`, the input is the list of their results.
        on_finish: {$ref: "#/components/schemas/Name", description: A handler that gets the finished task as its input.}

    Descriptor:
      $ref: "#/components/schemas/TaskOptions"
      type: object
      required: [handler]
      properties:
        handler: {$ref: "#/components/schemas/Name"}
        input: {description: Any JSON value. Numbers and strings keep their exact text.}

    TaskError:
      type: [object, "null"]
      required: [code, message]
      properties:
        code:
          type: string
          examples: [exit_status, signal, timeout, output_too_large, http_status, worker_error, interrupted, cancelled,
            dependency_failed, handler_missing, pool_missing, pool_not_allowed]
        message: {type: string}

    Task:
      $ref: "#/components/schemas/Descriptor"
      type: object
      required: [id, state, attempts, thread, progress, error, created_at, started_at, finished_at]
      properties:
        id: {$ref: "#/components/schemas/TaskId"}
        state: {$ref: "#/components/schemas/TaskState"}
        schedule: {$ref: "#/components/schemas/Name", description: The schedule that submitted it.}
        media_type: {type: string, description: Present when the input is bytes rather than JSON.}
        due_at: {$ref: "#/components/schemas/Time", description: When a `scheduled` task joins the queue.}
        attempts: *count
        thread: {type: [string, "null"]}
        progress: {description: The last value that the handler reported.}
        result: {description: "Any JSON value. A command's is `{exit_code, stdout, stderr, truncated}`, a URL's `{status, body}`."}
        error: {$ref: "#/components/schemas/TaskError", description: "Why it did not succeed, or what it is waiting for."}
        created_at: {$ref: "#/components/schemas/Time"}
        started_at: {$ref: "#/components/schemas/TimeOrNull"}
        finished_at: {$ref: "#/components/schemas/TimeOrNull"}
        history:
          type: array
          description: Each failed attempt.
          items:
            type: object
            properties:
              attempt: *count
              thread: {type: string}
              error: {$ref: "#/components/schemas/TaskError"}
              started_at: {$ref: "#/components/schemas/TimeOrNull"}
              finished_at: {$ref: "#/components/schemas/TimeOrNull"}

    TaskFilters:
      type: object
      properties:
        pool: {$ref: "#/components/schemas/Name"}
        handler: {$ref: "#/components/schemas/Name"}
        state: {$ref: "#/components/schemas/TaskState"}
        key: {$ref: "#/components/schemas/Key"}
        error_code: {type: string}
        finished_after: {$ref: "#/components/schemas/Time"}
        finished_before: {$ref: "#/components/schemas/Time"}

    Batch:
      type: object
      required: [tasks]
      properties:
        tasks: *tasks
        winner: {type: [integer, "null"], description: "With `mode: any`, the index of the first success."}

    PoolSettings:
      type: object
      properties:
        type:
          enum: [thread_pool, fixed, single, cached, event_loop, thread_per_task]
          default: thread_pool
          description: >
            Fixed at creation. `fixed` has one size and `single` one thread. `cached` has core 0, a hand-off and `max_size`
            1024. `event_loop` is `core_size` (at most 64) single threads, each with its own queue, and a `key` keeps to one.
            `thread_per_task` reuses no thread. The queues of `fixed`, `single` and `event_loop` are unbounded by default.
        core_size: {type: integer, minimum: 0, maximum: 4096, default: 4, description: Threads kept.}
        max_size: {type: integer, minimum: 1, maximum: 4096, default: 4, description: "At creation, giving only one size sets both."}
        keep_alive: {$ref: "#/components/schemas/Duration", default: 60s, description: Idle time after which a spare thread exits.}
        core_timeout: {type: boolean, default: false, description: Core threads time out too.}
        prestart: {type: boolean, default: false, description: Start the core threads and their workers now.}
        queue_capacity: {oneOf: [*count, {const: unbounded}], default: 10000, description: 0 is a direct hand-off.}
        policy:
          enum: [abort, caller_runs, discard, discard_oldest, block]
          default: abort
          description: >
            What a full pool does with one more task: 429; run it outside the pool while the request is held; store it as
            `discarded`; discard the oldest queued task of the lowest priority; or hold the request until there is room, for
            at most `wait` or 30s.
        growth: {enum: [queue_first, eager], default: queue_first, description: "`eager` grows to `max_size` before it queues."}
        caller_limit: {type: integer, minimum: 1, description: The most that `caller_runs` runs at once; by default `max_size`.}
        paused: {type: boolean, default: false, description: "Accept and queue, but start nothing."}
        rate_limit: {type: [string, "null"], description: Starts per time., examples: [100/s, 20/m, 500/h]}
        burst: {type: integer, minimum: 1, default: 1, description: Starts that `rate_limit` lets come together.}
        key_concurrency: {type: integer, minimum: 1, default: 1, description: Tasks of one key that may run at once.}
        key_capacity: {type: [integer, "null"], description: Tasks of one key that may be queued; then 429 `key_saturated`.}
        on_key_failure:
          enum: [continue, hold]
          default: continue
          description: "`hold` parks a key behind its failed task until that is retried or cancelled, or expires."
        max_deferred: {oneOf: [*count, {const: unbounded}], default: 1000000, description: The most delayed and dependent tasks.}
        thread_prefix: {$ref: "#/components/schemas/Name", description: Threads are named PREFIX-N; by default the pool's name.}
        nice: {type: integer, minimum: -20, maximum: 19, default: 0, description: Added to the daemon's own; children inherit it.}
        daemon: {type: boolean, default: false, description: Process shutdown does not wait for its running tasks.}
        on_terminate: {type: array, items: {$ref: "#/components/schemas/Name"}, description: Handlers run after the last task.}

    Pool:
      $ref: "#/components/schemas/PoolSettings"
      type: object
      required: [name, state, overridden, metrics]
      properties:
        name: {$ref: "#/components/schemas/Name"}
        state: {enum: [not_started, running, quiescing, shutdown, stopping, terminated]}
        in_file: {type: boolean, description: "Whether the configuration defines it, so that it cannot be deleted."}
        overridden: {type: array, items: {type: string}, description: The settings that differ from the file.}
        hints: {type: array, items: {type: string}, description: Settings that are unlikely to do what was meant.}
        metrics: {$ref: "#/components/schemas/Metrics"}
        unrun:
          type: array
          items: {$ref: "#/components/schemas/TaskId"}
          description: "In the reply to a shutdown: the first 10,000 tasks that `now` or `timeout` cancelled before they started."

    Metrics:
      type: object
      description: Counters count from the start of the process.
      required: [size, active, queued, completed, largest, submitted, succeeded, failed, cancelled, rejected, discarded,
        caller_ran, retried, scheduled, waiting, dead_letters, oldest_queued_ms, wait_ms, run_ms]
      properties:
        size: {type: integer, minimum: 0, description: Threads.}
        active: {type: integer, minimum: 0, description: Threads that are running a task.}
        queued: *count
        completed: {type: integer, minimum: 0, description: "Runs that ended on the pool's threads, whatever the outcome."}
        largest: {type: integer, minimum: 0, description: The most threads there have been.}
        submitted: *count
        succeeded: *count
        failed: *count
        cancelled: *count
        rejected: *count
        discarded: *count
        caller_ran: *count
        retried: *count
        scheduled: *count
        waiting: *count
        dead_letters: {type: integer, minimum: 0, description: Failed tasks now stored.}
        oldest_queued_ms: {type: integer, minimum: 0, description: How long the head of the queue has waited.}
        wait_ms: {$ref: "#/components/schemas/Percentiles"}
        run_ms: {$ref: "#/components/schemas/Percentiles"}

    Percentiles:
      type: object
      description: Over the last minute.
      required: [p50, p95, p99, max]
      properties: {p50: &ms {type: number, minimum: 0}, p95: *ms, p99: *ms, max: *ms}

    Change:
      type: object
      required: [time, source, token, changes]
      properties:
        source: {enum: [api, file]}
        time: {$ref: "#/components/schemas/Time"}
        token: {type: [string, "null"], description: The name of the token that made it.}
        changes:
          type: object
          description: By setting.
          additionalProperties: {type: object, required: [old, new], properties: {old: {}, new: {}}}

    Thread:
      type: object
      required: [name, state, task, handler, since]
      properties:
        name: {type: string}
        state: {enum: [idle, starting, running]}
        task: {type: [string, "null"], description: The id of the task that it is running; null for a monitor.}
        handler: {type: [string, "null"]}
        since: {$ref: "#/components/schemas/TimeOrNull"}

    Handler:
      type: object
      required: [name, kind, pool, pools, timeout, retry, on_finish, keyed, at_most_once, max_output, truncate]
      properties:
        name: {$ref: "#/components/schemas/Name"}
        kind: {enum: [builtin, command, worker, url]}
        pool: {$ref: "#/components/schemas/Name", description: Where its tasks run unless they say.}
        pools: {type: array, items: {$ref: "#/components/schemas/Name"}, description: Where they may run; empty for anywhere.}
        timeout: {type: [string, "null"]}
        retry: {$ref: "#/components/schemas/Retry"}
        on_finish: {type: [string, "null"]}
        keyed: {type: boolean, description: It sets its tasks' `key` itself.}
        at_most_once: {type: boolean}
        max_output: {type: integer, description: Bytes for each stream.}
        truncate: {type: boolean}

    Node:
      type: object
      required: [id, host, pid, version, started_at, threads, active, seen_at, self]
      properties:
        id: {type: string, description: New at each start.}
        host: {type: string}
        pid: {type: integer}
        version: {type: string}
        started_at: {type: string, format: date-time}
        threads: {type: integer, description: "In all its pools, as of `seen_at`."}
        active: {type: integer, description: Those of them that were running a task.}
        seen_at: {type: string, format: date-time, description: When it last renewed its lease.}
        self: {type: boolean, description: Whether it is the node that answers.}

    Schedule:
      type: object
      required: [name, cron, timezone, every, overlap, handler, pool, next_run, last_run, last_success, last_task, runs, skips]
      properties:
        name: {$ref: "#/components/schemas/Name"}
        cron: {type: [string, "null"]}
        timezone: {type: [string, "null"]}
        every: {type: [string, "null"]}
        overlap: {type: boolean}
        handler: {$ref: "#/components/schemas/Name"}
        pool: {$ref: "#/components/schemas/Name"}
        next_run: {$ref: "#/components/schemas/TimeOrNull"}
        last_run: {$ref: "#/components/schemas/TimeOrNull"}
        last_success: {$ref: "#/components/schemas/TimeOrNull"}
        last_task: {type: [string, "null"], description: Shown only to an admin.}
        runs: *count
        skips: {type: integer, minimum: 0, description: Runs skipped because the last was unfinished.}

    Problem:
      type: object
      description: RFC 9457.
      required: [type, title, status, code, detail]
      properties:
        type: {type: string}
        title: {type: string}
        status: {type: integer}
        code:
          description: Stable, for programs.
          enum: [invalid_json, invalid_request, unknown_handler, unknown_pool, unauthorized, forbidden, not_found,
            method_not_allowed, pool_in_file, pool_not_empty, pool_not_terminated, task_not_retryable, body_too_large, headers_too_large,
            idempotency_conflict, task_failed, pool_saturated, key_saturated, too_many_deferred, pool_shutdown,
            shutting_down, store_unavailable, overloaded, wait_expired]
        detail: {type: string, description: "What is wrong, and what to do."}
        field: {type: string, description: The field at fault., examples: [retry.backoff]}
        pool: {$ref: "#/components/schemas/Name", description: "With `pool_saturated`: the pool, and below its metrics then."}
        size: *count
        active: *count
        queued: *count
        completed: *count
