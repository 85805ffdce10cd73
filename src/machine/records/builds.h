/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A build's record, and its log. */
#pragma once

#include "machine/records/owners.h"

#define CROFT_BUILD_WAITING "waiting"
#define CROFT_BUILD_RUNNING "running"
#define CROFT_BUILD_READY "ready"
#define CROFT_BUILD_FAILED "failed"
#define CROFT_BUILD_CANCELLED "cancelled"

typedef struct {
    const char *step; /* NULL leaves it as it is */
    const char *unit; /* "bytes" or "steps"; NULL if the next two are not known */
    gint64 done;
    gint64 total;
} CroftBuildProgress;

typedef struct {
    const char *id;
    gint64 owner;
    const char *maker;
    const char *kind;
    const char *name;
    const char *source; /* or NULL */
    const char *state;
    CroftBuildProgress progress;
    const char *error; /* a code; these two are NULL unless it failed or was cancelled */
    const char *message;
    gint64 created_at;
    gint64 ended_at; /* or 0 */
} CroftBuildRecord;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftBuildRecord, g_free)

typedef struct {
    gint64 number;
    gint64 time;
    const char *text;
} CroftBuildLine;

/* As waiting. It also deletes the owner's oldest, past CROFT_BUILDS_MAX that have ended. */
CROFT_MUST_USE gboolean croft_records_add_build(CroftHost *host, const CroftBuildRecord *build,
                                                GError **error);

/* What @owner may not see is not found. */
CroftBuildRecord *croft_records_find_build(CroftHost *host, const CroftOwner *owner, const char *id,
                                           GError **error);
gboolean croft_records_has_build(CroftHost *host, const char *id);
GPtrArray *croft_records_list_builds(CroftHost *host, gint64 owner, GError **error);

/* It is running from then on. */
CROFT_MUST_USE gboolean croft_records_set_progress(CroftHost *host, const char *id,
                                                   const CroftBuildProgress *progress,
                                                   GError **error);

/* Durably. @cause is NULL for one that is ready. */
CROFT_MUST_USE gboolean croft_records_end_build(CroftHost *host, const char *id, const char *state,
                                                const GError *cause, GError **error);

/* At the start: fails those that have not ended with @cause, and deletes their sandboxes. */
CROFT_MUST_USE gboolean croft_records_fail_builds(CroftHost *host, const GError *cause,
                                                  GError **error);

CROFT_MUST_USE gboolean croft_records_prune_builds(CroftHost *host, gint64 ended_before,
                                                   GError **error);

/* Numbers the strings in @lines from @first, and keeps only the last CROFT_BUILD_LINES_MAX. */
CROFT_MUST_USE gboolean croft_records_add_lines(CroftHost *host, const char *id, gint64 first,
                                                GPtrArray *lines, GError **error);

/* Up to @limit CroftBuildLine. */
GPtrArray *croft_records_get_lines(CroftHost *host, const char *id, gint64 after, gint64 limit,
                                   GError **error);
