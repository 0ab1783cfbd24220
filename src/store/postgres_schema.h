/* postgres_schema.h - finds or makes the tables, in the schema `taskpoold`. Private to this folder. */
#ifndef STORE_POSTGRES_SCHEMA_H
#define STORE_POSTGRES_SCHEMA_H

#include "store/postgres_link.h"

/* Refuses, untouched, a schema that is not ours or has a newer format. Nodes may call it together. */
bool postgres_schema_open(struct postgres_link *link, enum store_access access, struct fault *fault);

#endif
