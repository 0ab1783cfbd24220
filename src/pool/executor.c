#include "pool/executor.h"

#include "base/clock.h"

#include <semaphore.h>
#include <utlist.h>

struct pool_thread {
    struct executor *executor;
    int64_t number;
    sem_t alarm; /* posted exactly once each time another thread takes it off the idle list */
    void *kept;

    /* Under the executor's mutex. */
    struct bytes *name;
    struct job *job;
    struct job *reserved; /* its next job, which no other thread may take */
    bool is_idle;
    int64_t outfit, generation; /* the executor's, as last caught up with */
    struct pool_thread *prev, *next, *prev_idle, *next_idle;
};

struct executor {
    const struct executor_hooks *hooks;
    void *owner;
    int64_t *numbers;

    pthread_mutex_t mutex;
    struct executor_settings settings;
    int64_t outfit;     /* counts changes of the thread factory */
    int64_t generation; /* counts recycles */

    struct pool_thread *threads;
    struct pool_thread *idle; /* most recently busy first, so that the others can time out */
    int64_t size, busy, leaving;
    int64_t waking; /* taken off the idle list, and yet to look for work */

    struct job *handed; /* promised to idle threads; taken before the window */
    int64_t promised;   /* how many those are, with the reserved jobs */
    struct heap window;
    bool has_backlog;

    struct job *started, *ended; /* newest first */
    enum { QUIET, NOTIFIED, NOTIFIED_URGENTLY } notice;

    pthread_cond_t thread_left;
    pthread_t last_to_leave; /* each leaving thread joins the one before it */
    bool anyone_left;
};

static void notify(struct executor *executor, bool urgent) {
    if (executor->notice < (urgent ? NOTIFIED_URGENTLY : NOTIFIED)) {
        executor->notice = urgent ? NOTIFIED_URGENTLY : NOTIFIED;
        executor->hooks->notify(executor->owner, urgent);
    }
}

static void begin_job(struct pool_thread *self, struct job *job, int64_t now) {
    struct executor *executor = self->executor;
    self->job = job;
    job->started_us = now;
    job->thread = bytes_retain(self->name);
    executor->busy++;
    LL_PREPEND2(executor->started, job, next_started);
    notify(executor, job->urgent_start || (executor->has_backlog && executor->window.count == 0));
}

static void end_job(struct executor *executor, struct job *job, int64_t now) {
    job->ended_us = now;
    LL_PREPEND2(executor->ended, job, next_ended);
    notify(executor, job->urgent_end);
}

static void leave_idle_list(struct pool_thread *thread) {
    DL_DELETE2(thread->executor->idle, thread, prev_idle, next_idle);
    thread->is_idle = false;
}

static struct pool_thread *rouse(struct pool_thread *thread) {
    leave_idle_list(thread);
    thread->executor->waking++;
    return thread;
}

static void wake_all(struct executor *executor) {
    while (executor->idle)
        sem_post(&rouse(executor->idle)->alarm);
}

/* Wakes at most one thread, which in turn wakes the next if work remains. */
static void unlock_and_wake_one(struct executor *executor) {
    bool has_work = executor->handed || executor->window.count > 0;
    struct pool_thread *thread =
        has_work && executor->waking == 0 && executor->idle ? rouse(executor->idle) : NULL;
    pthread_mutex_unlock(&executor->mutex);
    if (thread)
        sem_post(&thread->alarm);
}

static void sleep_until(struct pool_thread *self, int64_t deadline_us) {
    struct executor *executor = self->executor;
    self->is_idle = true;
    DL_PREPEND2(executor->idle, self, prev_idle, next_idle);
    pthread_mutex_unlock(&executor->mutex);
    struct timespec deadline = clock_timespec(deadline_us);
    bool posted = (deadline_us == NEVER ? sem_wait(&self->alarm)
                                        : sem_clockwait(&self->alarm, CLOCK_MONOTONIC, &deadline)) == 0;
    pthread_mutex_lock(&executor->mutex);
    if (self->is_idle) {
        leave_idle_list(self);
        return;
    }
    executor->waking--;
    /* A post is on its way, and must land before this thread can exit and free the semaphore. */
    while (!posted)
        posted = sem_wait(&self->alarm) == 0;
}

static void release_kept(struct pool_thread *self) {
    self->executor->hooks->release(self->kept);
    self->kept = NULL;
}

/* Follows a new thread factory or a recycle. Drops the mutex meanwhile, since workers can be slow to end. */
static void catch_up(struct pool_thread *self) {
    struct executor *executor = self->executor;
    struct thread_factory factory = executor->settings.factory;
    self->outfit = executor->outfit;
    self->generation = executor->generation;
    bytes_release(self->name);
    self->name = thread_factory_name(&factory, self->number);
    unlock_and_wake_one(executor);
    thread_factory_dress(&factory, self->number);
    release_kept(self);
    pthread_mutex_lock(&executor->mutex);
}

static struct job *take_handed(struct executor *executor) {
    struct job *job = executor->handed;
    DL_DELETE(executor->handed, job);
    executor->promised--;
    return job;
}

static struct job *take_job(struct pool_thread *self) {
    struct executor *executor = self->executor;
    struct job *job = self->reserved;
    if (job) {
        self->reserved = NULL;
        executor->promised--;
    } else if (executor->handed) {
        job = take_handed(executor);
    } else if (executor->window.count > 0 && executor->size <= executor->settings.max_size) {
        job = CONTAINER_OF(heap_first(&executor->window), struct job, order);
        heap_remove(&executor->window, &job->order);
    }
    return job;
}

/* Waits for the next job. False if the thread should retire instead. */
static bool find_job(struct pool_thread *self, int64_t idle_since) {
    struct executor *executor = self->executor;
    const struct executor_settings *settings = &executor->settings;
    for (int64_t now = idle_since;; now = clock_steady_us()) {
        if (self->outfit != executor->outfit || self->generation != executor->generation) {
            catch_up(self);
            continue;
        }
        struct job *job = take_job(self);
        if (job) {
            begin_job(self, job, now);
            return true;
        }
        bool may_time_out = executor->size > settings->kept_size && !executor->has_backlog;
        int64_t deadline = may_time_out ? idle_since + settings->keep_alive_ms * US_PER_MS : NEVER;
        if (executor->size > settings->max_size || now >= deadline)
            return false;
        sleep_until(self, deadline);
    }
}

static void retire(struct pool_thread *self) {
    struct executor *executor = self->executor;
    DL_DELETE(executor->threads, self);
    executor->size--;
    executor->leaving++;
    notify(executor, executor->handed || executor->window.count > 0);
    unlock_and_wake_one(executor);

    release_kept(self);
    bytes_release(self->name);
    sem_destroy(&self->alarm);
    free(self);

    pthread_mutex_lock(&executor->mutex);
    bool has_predecessor = executor->anyone_left;
    pthread_t predecessor = executor->last_to_leave;
    executor->anyone_left = true;
    executor->last_to_leave = pthread_self();
    executor->leaving--;
    notify(executor, false);
    pthread_cond_signal(&executor->thread_left);
    pthread_mutex_unlock(&executor->mutex);
    if (has_predecessor)
        pthread_join(predecessor, NULL);
}

static void *thread_main(void *argument) {
    struct pool_thread *self = argument;
    struct executor *executor = self->executor;
    pthread_mutex_lock(&executor->mutex);
    catch_up(self);
    int64_t now = clock_steady_us();
    while (self->job || find_job(self, now)) {
        struct job *job = self->job;
        bool single_use = executor->settings.single_use;
        unlock_and_wake_one(executor);
        executor->hooks->run(job, &self->kept);
        /* While it still counts, so that max_size bounds the worker processes too. */
        if (single_use)
            release_kept(self);
        now = clock_steady_us();
        pthread_mutex_lock(&executor->mutex);
        self->job = NULL;
        executor->busy--;
        end_job(executor, job, now);
        if (single_use)
            break;
    }
    retire(self);
    return NULL;
}

/* Returns 0 or an errno. */
static int start_thread(struct executor *executor, struct job *first_job) {
    struct pool_thread *thread = xcalloc(1, sizeof *thread);
    thread->executor = executor;
    thread->number = *executor->numbers + 1;
    sem_init(&thread->alarm, 0, 0);
    pthread_t handle;
    int error = thread_factory_start(&handle, thread_main, thread);
    if (error) {
        sem_destroy(&thread->alarm);
        free(thread);
        return error;
    }
    ++*executor->numbers;
    thread->name = thread_factory_name(&executor->settings.factory, thread->number);
    DL_APPEND(executor->threads, thread);
    executor->size++;
    if (first_job)
        begin_job(thread, first_job, clock_steady_us());
    return 0;
}

/* Negative if jobs are promised to threads that are busy or gone. */
static int64_t free_threads(const struct executor *executor) {
    return executor->size - executor->busy - executor->promised;
}

/* False if every thread is taken. */
static bool reserve(struct executor *executor, struct job *job) {
    struct pool_thread *thread = executor->threads;
    while (thread && (thread->job || thread->reserved))
        thread = thread->next;
    if (!thread)
        return false;
    thread->reserved = job;
    executor->promised++;
    if (thread->is_idle)
        sem_post(&rouse(thread)->alarm);
    return true;
}

/* Returns 0 or an errno. */
static int start_thread_for(struct executor *executor, struct job *job) {
    int error = start_thread(executor, job);
    if (error)
        end_job(executor, job, clock_steady_us());
    return error;
}

/* Returns 0 or an errno. */
static int place(struct executor *executor, struct job *job) {
    if (job->placement == PLACE_WINDOW) {
        heap_insert(&executor->window, &job->order);
        return 0;
    }
    /* The idle thread that the owner counted on may have timed out since. */
    bool has_idle = free_threads(executor) > 0;
    if (job->placement == PLACE_OWN_THREAD && has_idle && reserve(executor, job))
        return 0;
    if (executor->size >= executor->settings.max_size || (job->placement == PLACE_IDLE_THREAD && has_idle)) {
        DL_APPEND(executor->handed, job);
        executor->promised++;
        return 0;
    }
    return start_thread_for(executor, job);
}

struct executor_size executor_deliver(struct executor *executor, struct executor_delivery delivery) {
    pthread_mutex_lock(&executor->mutex);
    if (executor->has_backlog && !delivery.has_backlog && executor->size > executor->settings.kept_size)
        wake_all(executor);
    executor->has_backlog = delivery.has_backlog;
    int error = 0;
    struct job *job = NULL;
    struct job *following = NULL;
    DL_FOREACH_SAFE(delivery.jobs, job, following) {
        error = place(executor, job) ?: error;
    }
    for (int64_t i = 0; i < delivery.extra_threads && !error && executor->size < executor->settings.max_size;
         i++)
        error = start_thread(executor, NULL);
    struct executor_size size = {executor->size, executor->leaving, error};
    unlock_and_wake_one(executor);
    return size;
}

bool executor_withdraw(struct executor *executor, struct job *job) {
    pthread_mutex_lock(&executor->mutex);
    bool in_window = job->order.position != 0;
    heap_remove(&executor->window, &job->order);
    pthread_mutex_unlock(&executor->mutex);
    return in_window;
}

struct job *executor_head(struct executor *executor) {
    pthread_mutex_lock(&executor->mutex);
    struct heap_node *first = heap_first(&executor->window);
    pthread_mutex_unlock(&executor->mutex);
    return first ? CONTAINER_OF(first, struct job, order) : NULL;
}

struct executor_news executor_collect(struct executor *executor) {
    pthread_mutex_lock(&executor->mutex);
    /* A job that was handed to a full executor is left behind by threads that serve only once. */
    while (executor->handed && free_threads(executor) < 0 && executor->size < executor->settings.max_size)
        start_thread_for(executor, take_handed(executor));
    struct executor_news news = {.size = {executor->size, executor->leaving, 0}};
    struct job *started = executor->started;
    struct job *ended = executor->ended;
    executor->started = executor->ended = NULL;
    executor->notice = QUIET;
    pthread_mutex_unlock(&executor->mutex);

    struct job *job = NULL;
    struct job *following = NULL;
    LL_FOREACH_SAFE2(started, job, following, next_started) {
        LL_PREPEND2(news.started, job, next_started);
    }
    LL_FOREACH_SAFE2(ended, job, following, next_ended) {
        LL_PREPEND2(news.ended, job, next_ended);
    }
    return news;
}

void executor_configure(struct executor *executor, const struct executor_settings *settings) {
    pthread_mutex_lock(&executor->mutex);
    const struct thread_factory *old = &executor->settings.factory;
    executor->outfit +=
        old->nice != settings->factory.nice || strcmp(old->prefix, settings->factory.prefix) != 0;
    executor->settings = *settings;
    wake_all(executor);
    pthread_mutex_unlock(&executor->mutex);
}

void executor_recycle(struct executor *executor) {
    pthread_mutex_lock(&executor->mutex);
    executor->generation++;
    wake_all(executor);
    pthread_mutex_unlock(&executor->mutex);
}

void executor_visit_threads(struct executor *executor,
                            void (*visit)(void *context, const char *name, const struct job *job),
                            void *context) {
    pthread_mutex_lock(&executor->mutex);
    const struct pool_thread *thread = NULL;
    DL_FOREACH(executor->threads, thread) {
        visit(context, thread->name->data, thread->job);
    }
    pthread_mutex_unlock(&executor->mutex);
}

struct executor *executor_create(const struct executor_hooks *hooks, void *owner, int64_t *numbers) {
    struct executor *executor = xmalloc(sizeof *executor);
    *executor = (struct executor){.hooks = hooks,
                                  .owner = owner,
                                  .mutex = PTHREAD_MUTEX_INITIALIZER,
                                  .thread_left = PTHREAD_COND_INITIALIZER};
    executor->numbers = numbers;
    return executor;
}

void executor_destroy(struct executor *executor) {
    pthread_mutex_lock(&executor->mutex);
    executor->settings.max_size = 0;
    wake_all(executor);
    while (executor->size + executor->leaving > 0)
        pthread_cond_wait(&executor->thread_left, &executor->mutex);
    pthread_mutex_unlock(&executor->mutex);
    if (executor->anyone_left)
        pthread_join(executor->last_to_leave, NULL);
    heap_free(&executor->window);
    pthread_cond_destroy(&executor->thread_left);
    pthread_mutex_destroy(&executor->mutex);
    free(executor);
}
