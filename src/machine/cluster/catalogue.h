/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Which image each name means in a cluster, and which hosts have it. Reading uses a watched copy.
 * An @owner of 0 is the administrator.
 */
#pragma once

#include "machine/cluster/remote.h"
#include "machine/records/images.h"

/* @on_change must not block. */
void croft_catalogue_start(CroftHost *host, CroftJobFunc on_change);
/* The copy can still be read, until it is cleared. */
void croft_catalogue_stop(void);
void croft_catalogue_clear(void);

/* From the start until it is cleared. Otherwise this host's own records are what names mean. */
gboolean croft_catalogue_is_used(void);

/* Whether the copy has that change. */
gboolean croft_catalogue_has_seen(gint64 revision);

/* Fails with NOT_FOUND. */
CroftImage *croft_catalogue_find(CroftHost *host, gint64 owner, const char *key, GError **error);
GPtrArray *croft_catalogue_list(CroftHost *host, gint64 owner, GError **error);

/* The same from etcd itself, so also before the start. */
CroftImage *croft_catalogue_read(CroftHost *host, gint64 owner, const char *key, GError **error);

/*
 * Gives its name to an image that this host keeps, and records that. Unless it @replaces, a name
 * that is in use is NAME_TAKEN.
 */
CROFT_MUST_USE gboolean croft_catalogue_put(CroftHost *host, const CroftImage *image,
                                            gboolean replaces, GError **error);
CROFT_MUST_USE gboolean croft_catalogue_remove(CroftHost *host, gint64 owner, const char *key,
                                               GError **error);

/* Calls the start's on_change, when the catalogue is yet to hear of something. */
void croft_catalogue_note_backlog(CroftHost *host);

/* A put and a removal wait until every host that answers has seen the change. This is that host's
 * side. */
#define CROFT_CATALOGUE_AWAIT "images.await"
GVariant *croft_catalogue_serve_await(CroftRemoteCall *call, GError **error);

typedef enum {
    CROFT_HAS_NONE,
    CROFT_HAS_COPY, /* which it may give up */
    CROFT_HAS_ORIGINAL,
} CroftPossession;

/* The names of the members that have at least that of the image with @disk_item, sorted. */
GStrv croft_catalogue_list_hosts(CroftHost *host, const char *disk_item, CroftPossession least);

/* From disk item to CroftPossession: what the catalogue says that this host has. */
GHashTable *croft_catalogue_get_own(CroftHost *host);

/* Makes it say @wanted, a table of the same kind, in place of @said. */
CROFT_MUST_USE gboolean croft_catalogue_set_own(CroftHost *host, GHashTable *said,
                                                GHashTable *wanted, GError **error);

/* Forgets what the host @name has, and the names of what no other has. */
CROFT_MUST_USE gboolean croft_catalogue_drop_host(CroftHost *host, const char *name,
                                                  GPtrArray *notes, GError **error);
