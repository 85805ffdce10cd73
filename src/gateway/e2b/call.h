/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* One request of E2B's SDK, and what its handlers share. docs/e2b.md describes the translation. */
#pragma once

#include "common/names.h"
#include "gateway/backend/guest-stream.h"
#include "gateway/e2b/rules.h"

/* The SDKs enable features by it. This is the first that has all those which they know. */
#define CROFT_E2B_ENVD_VERSION "0.6.4"
#define CROFT_E2B_PAGE_MAX 100
#define CROFT_E2B_NEXT_HEADER "X-Next-Token"
#define CROFT_E2B_PORT_MARK "${PORT}" /* in maskRequestHost */
#define CROFT_E2B_KEEPALIVE_SECONDS 15

/* Properties of a sandbox or a snapshot that only E2B has are kept in labels. */
#define CROFT_E2B_LABEL_PREFIX "e2b."
#define CROFT_E2B_LABEL_FORMAT "e2b.format" /* on everything made through this API */
#define CROFT_E2B_FORMAT "1"
#define CROFT_E2B_LABEL_ON_TIMEOUT "e2b.onTimeout"

typedef struct CroftE2bStream CroftE2bStream;

typedef struct {
    CroftHttpRequest *request;
    CroftMembers read; /* holds every variant that the functions below return */
    GVariant *body;    /* NULL if there is none */
    GHashTable *query;

    CroftGuestStream *guest;
    gpointer state; /* private to the handler */
    GDestroyNotify state_free;

    const CroftE2bStream *stream;
    GVariant *first; /* its first message, until that is sent */
    gint64 deadline; /* in monotonic time */
    gboolean ended;
} CroftE2bCall;

typedef gboolean (*CroftE2bFunc)(CroftE2bCall *call, GError **error);

void croft_e2b_call_free(gpointer call);

/* @query may be NULL. */
GHashTable *croft_e2b_parse_query(const char *query, GError **error);
/* NULL if it is absent or empty. */
const char *croft_e2b_query(const CroftE2bCall *call, const char *name);
CROFT_MUST_USE gboolean croft_e2b_query_number(const CroftE2bCall *call, const char *name,
                                               gint64 min, gint64 max, gint64 *number,
                                               GError **error);

/* A member of a body or an answer, or NULL. The second gives a whole number or 0. */
const char *croft_e2b_text(CroftE2bCall *call, GVariant *object, const char *name);
gint64 croft_e2b_number(CroftE2bCall *call, GVariant *object, const char *name);

/* A JSON object. The result is not floating. */
GVariant *croft_e2b_parse_message(const char *text, gsize length, GError **error);

/* Calls to croft-machined. @argument and @options may be NULL; floating options are consumed. */
GVariant *croft_e2b_call_manager(CroftE2bCall *call, const char *method, const char *argument,
                                 GVariant *options, GError **error);
GVariant *croft_e2b_call_fleet(CroftE2bCall *call, const char *method, const char *argument,
                               GVariant *options, GError **error);
GVariant *croft_e2b_call_sandbox(CroftE2bCall *call, const char *id, const char *method,
                                 GVariant *options, GError **error);

/* Describes the sandbox that the URL names. One that was not made through this API is not found. */
GVariant *croft_e2b_describe(CroftE2bCall *call, GError **error);
const char *croft_e2b_label(CroftE2bCall *call, GVariant *described, const char *name);
gboolean croft_e2b_is_paused(CroftE2bCall *call, GVariant *sandbox);

gboolean croft_e2b_reply_empty(CroftE2bCall *call);
gboolean croft_e2b_reply(CroftE2bCall *call, guint status, GVariant *body);

/*
 * These replace call->guest, and pass on the request's fields. The first runs @argv if it is given.
 * The second waits for the operation's END.
 */
CROFT_MUST_USE gboolean croft_e2b_open(CroftE2bCall *call, const char *operation, GVariant *argv,
                                       GError **error);
CroftRecord *croft_e2b_perform(CroftE2bCall *call, const char *operation, GError **error);

/* Waits for call->guest's END, and answers with an empty message. */
gboolean croft_e2b_reply_when_done(CroftE2bCall *call, GError **error);

/* Adds the field "user" if Basic authentication or the query names one. */
CROFT_MUST_USE gboolean croft_e2b_add_user(CroftE2bCall *call, GError **error);
/* The same for a file operation. E2B's have root's rights, and the user only owns what they make.
 */
CROFT_MUST_USE gboolean croft_e2b_add_file_user(CroftE2bCall *call, GError **error);

/*
 * After a look-up whose refusal means that there is nothing: clears @error, unless a service or a
 * host gave no answer.
 */
CROFT_MUST_USE gboolean croft_e2b_check_answered(GError **error);

/* Makes the SDK take the error for a sandbox that is gone or paused, and not for a missing file. */
void croft_e2b_mark_sandbox_error(GError **error);

/* A field of a guest's record as a floating value that JSON shows as a string, "" if absent. */
GVariant *croft_e2b_field(const CroftRecord *record, const char *name);
