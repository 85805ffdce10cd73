/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Makes one list of those of all hosts. */
#pragma once

#include "machine/bus/cluster/route.h"

typedef struct {
    GVariant *fields; /* a{sv} */
    char *host;       /* that listed it */
    char *order;      /* by its cursor, or else by its createdAt and its id. It may be replaced */
} CroftListRow;

/* An array of CroftListRow. */
GPtrArray *croft_merge_new(void);

/* A floating @fields is consumed. */
void croft_merge_add(GPtrArray *rows, const char *host, GVariant *fields);

/*
 * Has every host answer a method whose reply is one aa{sv}, and adds their rows. Returns the names
 * of the hosts that did not answer. It fails only if this host does.
 */
GStrv croft_merge_gather(CroftBusRequest *request, GPtrArray *rows, GError **error);

/* The reply: the first @limit in their order or, for 0, all. */
GVariant *croft_merge_reply(GPtrArray *rows, gboolean descending, gint64 limit);
