/* sqlite_file.h - opens the SQLite file, and looks after the two files beside it. Private to this folder.
 *
 * PATH-lock keeps a second daemon out. It is a file of its own because closing any descriptor of the
 * database would drop SQLite's locks. PATH-reserve holds disk space, which is given back when the disk
 * fills so that running tasks can still be finished and old ones deleted. */
#ifndef STORE_SQLITE_FILE_H
#define STORE_SQLITE_FILE_H

#include "store/store.h"

#include <sqlite3.h>

struct sqlite_file {
    sqlite3 *db;
    char *path; /* NULL in memory */
    int lock_fd, reserve_fd;
    bool has_reserve;
};

/* Refuses, untouched, a file that is not ours or has a newer format. Close it even after a failure. */
bool sqlite_file_open(struct sqlite_file *file, const char *location, enum store_access access,
                      struct fault *fault);
void sqlite_file_close(struct sqlite_file *file);

void sqlite_file_spend_reserve(struct sqlite_file *file);
/* Sets the space aside again if it was spent. False if the disk is still too full. */
bool sqlite_file_keep_reserve(struct sqlite_file *file);

int64_t sqlite_file_size(const struct sqlite_file *file);

#endif
