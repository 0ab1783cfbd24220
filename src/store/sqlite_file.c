#include "store/sqlite_file.h"

#include "store/driver.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { APPLICATION_ID = 0x74706f6c /* "tpol" */ };

/* Enough to fold a full WAL, which is 4 MiB and a turn, into the file: until then nothing can be deleted. */
enum { RESERVE_BYTES = 8 * MIB };

static int open_beside(const struct sqlite_file *file, const char *suffix) {
    char *path = xasprintf("%s%s", file->path, suffix);
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    free(path);
    return fd;
}

static bool refuse(const struct sqlite_file *file, struct fault *fault) {
    if (sqlite3_errcode(file->db) == SQLITE_NOTADB)
        return fault_set(fault, NULL, "%s is not a taskpoold store; name another file", file->path);
    return fault_set(fault, NULL, "cannot open the store %s: %s", file->path ?: "in memory",
                     sqlite3_errmsg(file->db));
}

static bool run(const struct sqlite_file *file, const char *sql, struct fault *fault) {
    return sqlite3_exec(file->db, sql, NULL, NULL, NULL) == SQLITE_OK || refuse(file, fault);
}

static bool check_format(const struct sqlite_file *file, bool *is_empty, struct fault *fault) {
    sqlite3_stmt *query = NULL;
    sqlite3_prepare_v2(file->db,
                       "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)"
                       " FROM pragma_application_id, pragma_user_version",
                       -1, &query, NULL);
    bool readable = (query && sqlite3_step(query) == SQLITE_ROW) || refuse(file, fault);
    int application = sqlite3_column_int(query, 0);
    int format = sqlite3_column_int(query, 1);
    *is_empty = application == 0 && format == 0 && sqlite3_column_int(query, 2) == 0;
    sqlite3_finalize(query);
    if (!readable || *is_empty)
        return readable;
    if (application != APPLICATION_ID)
        return fault_set(fault, NULL,
                         "%s is not a taskpoold store but another program's database; name another file",
                         file->path);
    return format <= STORE_FORMAT ||
           fault_set(fault, NULL,
                     "%s has format version %d, newer than the %d that this taskpoold knows; upgrade it",
                     file->path, format, STORE_FORMAT);
}

static bool create_schema(const struct sqlite_file *file, struct fault *fault) {
    struct buffer sql = {0};
    buffer_printf(&sql, "BEGIN; PRAGMA application_id = %d; PRAGMA user_version = %d;", APPLICATION_ID,
                  STORE_FORMAT);
    statements_append_schema(&sql, (struct dialect){{"INTEGER", "TEXT", "BLOB"}, ""});
    buffer_append_text(&sql, "CREATE TABLE recent (page INTEGER PRIMARY KEY, bytes BLOB); COMMIT");
    bool created = run(file, sql.data, fault);
    buffer_free(&sql);
    return created;
}

static bool claim(struct sqlite_file *file, struct fault *fault) {
    file->lock_fd = open_beside(file, "-lock");
    if (file->lock_fd >= 0 && flock(file->lock_fd, LOCK_EX | LOCK_NB) == 0)
        return true;
    if (errno == EWOULDBLOCK)
        return fault_set(fault, NULL,
                         "the store %s is in use by another taskpoold; stop it or name another file",
                         file->path);
    return fault_set(fault, NULL, "cannot lock the store %s: %m; its folder must be writable", file->path);
}

/* Creates the file for its owner alone, since tasks' inputs are private, and finds its one true name. */
static bool locate(struct sqlite_file *file, const char *location, enum store_access access,
                   struct fault *fault) {
    int fd = open(location, O_RDWR | O_CLOEXEC | (access == STORE_SERVE ? O_CREAT : 0), 0600);
    if (fd < 0)
        return fault_set(fault, NULL, "cannot open the store %s: %m", location);
    close(fd);
    file->path = realpath(location, NULL);
    return file->path || fault_set(fault, NULL, "cannot find the store %s: %m", location);
}

bool sqlite_file_open(struct sqlite_file *file, const char *location, enum store_access access,
                      struct fault *fault) {
    *file = (struct sqlite_file){.lock_fd = -1, .reserve_fd = -1};
    bool in_memory = strcmp(location, "memory") == 0;
    if (!in_memory && !locate(file, location, access, fault))
        return false;
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0); /* spares a mutex on every allocation */
    if (sqlite3_open_v2(file->path ?: ":memory:", &file->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                        NULL))
        return refuse(file, fault);
    sqlite3_busy_timeout(file->db, 1000);

    /* Closing would otherwise fold the log into a file that is about to be refused. */
    sqlite3_db_config(file->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    bool is_empty = false;
    if (!check_format(file, &is_empty, fault))
        return false;
    if (access == STORE_READ)
        return !is_empty || fault_set(fault, NULL, "the store %s is empty", location);
    if (!in_memory && !claim(file, fault))
        return false;
    sqlite3_db_config(file->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);

    return run(file,
               "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF;"
               "PRAGMA temp_store = MEMORY; PRAGMA cache_size = -8192; PRAGMA journal_size_limit = 16777216",
               fault) &&
           (!is_empty || create_schema(file, fault));
}

void sqlite_file_close(struct sqlite_file *file) {
    sqlite3_close(file->db);
    if (file->reserve_fd >= 0) {
        char *reserve = xasprintf("%s-reserve", file->path);
        unlink(reserve);
        free(reserve);
        close(file->reserve_fd);
    }
    if (file->lock_fd >= 0)
        close(file->lock_fd);
    free(file->path);
}

void sqlite_file_spend_reserve(struct sqlite_file *file) {
    if (file->reserve_fd >= 0 && ftruncate(file->reserve_fd, 0) == 0)
        file->has_reserve = false;
}

/* The file never shrinks, so what retention frees is room only inside it. */
static bool has_free_pages(const struct sqlite_file *file) {
    sqlite3_stmt *query = NULL;
    sqlite3_prepare_v2(file->db,
                       "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size", -1,
                       &query, NULL);
    bool has_enough = sqlite3_step(query) == SQLITE_ROW && sqlite3_column_int64(query, 0) >= RESERVE_BYTES;
    sqlite3_finalize(query);
    return has_enough;
}

bool sqlite_file_keep_reserve(struct sqlite_file *file) {
    if (file->has_reserve || !file->path)
        return true;
    if (file->reserve_fd < 0)
        file->reserve_fd = open_beside(file, "-reserve");
    /* Twice over, or it would merely take back the space that it has just given up. */
    int error = posix_fallocate(file->reserve_fd, 0, 2 * (off_t)RESERVE_BYTES);
    file->has_reserve = error != ENOSPC && error != EDQUOT;
    if (!file->has_reserve || (!error && ftruncate(file->reserve_fd, RESERVE_BYTES) != 0))
        sqlite_file_spend_reserve(file);
    return file->has_reserve || has_free_pages(file);
}

int64_t sqlite_file_size(const struct sqlite_file *file) {
    struct stat status;
    return file->path && stat(file->path, &status) == 0 ? status.st_size : 0;
}
