/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * This host's copy of the events of its cluster: see cluster/event-log.h. Between hosts, events are
 * a JSON array of arrays, to whose end alone a release may add.
 */
#pragma once

#include "machine/records/events.h"

/* The oldest go first, however young they are. */
#define CROFT_CLUSTER_EVENTS_MAX 5000000

typedef struct {
    gint64 revision;             /* of etcd: all batches up to it are here */
    gint64 last_id;              /* an event above it is not to be read yet */
    gint64 published;            /* the last of this host's own ids that is in a batch */
    gint64 alone_from, alone_to; /* its own ids from when it was last alone */
    gint64 expired;              /* the highest id that is no longer kept */
} CroftEventLogState;

typedef struct {
    const char *events;
    gint64 count;
    gint64 last; /* the id of the last, or 0 */
} CroftEventBatch;

CroftEventLogState *croft_records_get_event_log(CroftHost *host, GError **error);

/* In a transaction. It stores revision, last_id and published. */
CROFT_MUST_USE gboolean croft_records_set_event_log(CroftHost *host,
                                                    const CroftEventLogState *state,
                                                    GError **error);

/* The first @limit of this host's own events whose ids are above @after, and up to @last. */
CroftEventBatch *croft_records_pack_own_events(CroftHost *host, gint64 after, gint64 last,
                                               int limit, GError **error);
/* In a transaction. They get the ids from @first on. */
CROFT_MUST_USE gboolean croft_records_add_event_batch(CroftHost *host, const char *origin,
                                                      const char *events, gint64 first,
                                                      GError **error);

/* The same two for a host that catches up with another's copy. These events keep their ids. */
CroftEventBatch *croft_records_pack_cluster_events(CroftHost *host, gint64 after, gint64 last,
                                                   int limit, GError **error);
CROFT_MUST_USE gboolean croft_records_add_cluster_events(CroftHost *host, const char *events,
                                                         GError **error);

/* Tells every follower who is behind @id that events are missing. */
CROFT_MUST_USE gboolean croft_records_note_lost_events(CroftHost *host, gint64 id, GError **error);

CROFT_MUST_USE gboolean croft_records_prune_cluster_events(CroftHost *host, int most,
                                                           GError **error);

CROFT_MUST_USE gboolean croft_records_join_event_log(CroftHost *host, GError **error);
/* Drops the copy. Later ids follow the cluster's, and every follower gets events.expired. */
CROFT_MUST_USE gboolean croft_records_leave_event_log(CroftHost *host, GError **error);

/* The id that follows the same events of the host @name as its own id @local_id; or -1. */
gint64 croft_records_translate_event_id(CroftHost *host, const char *name, gint64 local_id,
                                        GError **error);

/* These three are as their likes in events.h. */
GPtrArray *croft_records_list_cluster_events(CroftHost *host, const CroftEventsQuery *query,
                                             const char *sandbox, gint64 last, GError **error);
GPtrArray *croft_records_list_expired_cluster_events(CroftHost *host, const CroftEventsQuery *query,
                                                     GError **error);
char *croft_records_find_in_cluster_events(CroftHost *host, const CroftOwner *owner,
                                           const char *name, GError **error);
