/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A build makes an image, on a thread of its own. It has a record, a log and progress, and goes on
 * without its caller. It does not outlive the service.
 */
#pragma once

#include "machine/image/lines.h"
#include "machine/records/builds.h"

typedef struct CroftBuilds CroftBuilds;

typedef struct {
    CroftHost *host;
    CroftOwner owner;
    const char *kind;   /* see records/images.h */
    const char *name;   /* of the image */
    const char *source; /* or NULL */
    const char *egress; /* as in base/egress.h; NULL is open */
    GTimeSpan timeout;  /* from when it runs; 0 is the default */
    gint64 input_bytes; /* what it keeps on the host's disk while it waits */
    const char *names;  /* of a template: all that its image gets, with spaces between */
    CroftSize size;     /* of a template */
    const char *id;     /* not given to croft_build_new() */
} CroftBuild;

/* Records the image. Whatever it returns, the build's sandbox is then deleted. */
typedef gboolean (*CroftBuildFunc)(CroftBuild *build, gpointer data, GError **error);

CroftBuilds *croft_builds_new(void);
void croft_builds_free(CroftBuilds *builds);

/* At the service's start, before sandboxes are looked at: fails the builds of the last one. */
CROFT_MUST_USE gboolean croft_builds_recover(CroftHost *host, GError **error);

/* Fails the builds that were not started within an hour, and deletes old records. */
CROFT_MUST_USE gboolean croft_builds_collect(CroftHost *host, GError **error);

/* Checks its name, and records it as waiting. */
CroftBuild *croft_build_new(const CroftBuild *spec, GError **error);

/* Queues it, once. It takes @data, also when it fails. */
CROFT_MUST_USE gboolean croft_build_start(CroftBuild *build, CroftBuildFunc func, gpointer data,
                                          GDestroyNotify free_data, GError **error);

void croft_build_unref(CroftBuild *build);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftBuild, croft_build_unref)

/* These two find one that has not ended, or NULL. The second is a pull of @name under that name. */
CroftBuild *croft_builds_find(CroftHost *host, const CroftOwner *owner, const char *id);
CroftBuild *croft_builds_find_pull(CroftHost *host, const CroftOwner *owner, const char *name);

/* The sum of input_bytes, of those of an owner's that have not ended. */
gint64 croft_builds_sum_input(CroftHost *host, gint64 owner);

/* Whether another of the owner's builds has a sandbox, and so will make room when it ends. */
gboolean croft_build_has_rival(CroftBuild *build);

CROFT_MUST_USE gboolean croft_build_cancel(CroftBuild *build, GError **error);

/* A number that rises with each line, each progress, and at the end. */
guint64 croft_build_get_version(CroftBuild *build);

/* These two fail if the caller or the service leaves. @deadline is monotonic, and no failure. */
CROFT_MUST_USE gboolean croft_build_await_change(CroftBuild *build, guint64 version,
                                                 gint64 deadline, GError **error);
CROFT_MUST_USE gboolean croft_build_await_end(CroftBuild *build, GError **error);

/* The rest is for the build's own thread. */

/* Fails if it is cancelled or late, or the service is leaving. Call it in every wait. */
CROFT_MUST_USE gboolean croft_build_check(CroftBuild *build, GError **error);

/* Any text, a piece of a guest's output, or lines that croft_lines_feed() gave. */
void croft_build_log(CroftBuild *build, const char *format, ...) G_GNUC_PRINTF(2, 3);
void croft_build_log_output(CroftBuild *build, CroftLines *unfinished, const void *bytes,
                            gsize length, gboolean at_end);
void croft_build_log_lines(CroftBuild *build, GPtrArray *lines);

void croft_build_set_progress(CroftBuild *build, const CroftBuildProgress *progress);

/* Makes @step the progress, and a line of the log. */
void croft_build_begin_step(CroftBuild *build, const char *step);
