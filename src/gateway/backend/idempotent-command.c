/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/backend/idempotent-command.h"

#include <glib/gi18n.h>
#include <poll.h>

#include "common/names.h"
#include "gateway/backend/backend.h"
#include "gateway/http/params.h"

#define CLAIM_DIGITS 32
#define PAUSE_MIN_MS 20
#define PAUSE_MAX_MS 500
/* How long a client is kept waiting for croft-machined to restart. */
#define BEGIN_TIMEOUT (10 * G_TIME_SPAN_SECOND)
/* Retries block while a claim is unfinished, so we keep trying until the key would expire. */
#define FINISH_TIMEOUT G_TIME_SPAN_DAY
#define FINISH_PAUSE_MS 1000
/* Longer, since each such failure is logged. */
#define FINISH_FAULT_PAUSE_MS 10000

typedef struct {
    char *claim;
    GVariant *outcome; /* for FinishExec; empty if there is none */
} Attempt;

static void attempt_free(gpointer data)
{
    Attempt *attempt = data;

    g_free(attempt->claim);
    g_clear_pointer(&attempt->outcome, g_variant_unref);
    g_free(attempt);
}

/* Returns the pause before another try, or 0 if none is needed. */
static int try_to_finish(CroftHttpRequest *request)
{
    Attempt *attempt = request->state;
    CroftBusCall call = {CROFT_MANAGER_PATH,
                         "FinishExec",
                         {g_variant_new_string(attempt->claim), attempt->outcome},
                         .is_fleet = TRUE,
                         .is_own = TRUE};
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) reply = croft_backend_call(request, &call, NULL, &error);

    if (reply != NULL)
        return 0;
    if (croft_backend_may_recover(request->backend, error))
        return FINISH_PAUSE_MS;
    return error->code == CROFT_ERROR_INTERNAL ? FINISH_FAULT_PAUSE_MS : 0;
}

static void retry_finish(CroftHttpRequest *request)
{
    gint64 deadline = g_get_monotonic_time() + FINISH_TIMEOUT;
    struct pollfd stop = {croft_backend_stop_fd(request->backend), POLLIN};
    int pause_ms;

    do
        pause_ms = try_to_finish(request);
    while (pause_ms > 0 && g_get_monotonic_time() < deadline && poll(&stop, 1, pause_ms) <= 0);
}

/* Stores @outcome in the idempotency record. NULL releases the claim instead. */
static void finish(CroftHttpRequest *request, GVariant *outcome)
{
    Attempt *attempt = request->state;

    attempt->outcome = g_variant_ref_sink(outcome != NULL ? outcome : g_variant_new("a{sv}", NULL));
    if (try_to_finish(request) > 0)
        request->after_reply = retry_finish;
}

static int compare_names(gconstpointer a, gconstpointer b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Identifies the command, whatever the order of its fields and variables. */
static GVariant *make_fingerprint(GVariant *fields, GBytes *input)
{
    g_autoptr(GVariantDict) fingerprint = g_variant_dict_new(fields);
    g_autoptr(GVariant) variables = g_variant_lookup_value(fields, "env", G_VARIANT_TYPE("a{ss}"));

    if (variables != NULL) {
        g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(g_free);

        for (gsize i = 0; i < g_variant_n_children(variables); i++) {
            g_autoptr(GVariant) pair = g_variant_get_child_value(variables, i);

            g_ptr_array_add(lines, g_variant_print(pair, FALSE));
        }
        g_ptr_array_sort(lines, compare_names);
        g_variant_dict_insert_value(
            fingerprint, "env", g_variant_new_strv((const char *const *)lines->pdata, lines->len));
    }
    if (input != NULL)
        g_variant_dict_insert_value(
            fingerprint, "stdin",
            g_variant_new_take_string(g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, input)));
    return croft_params_take_all(fingerprint);
}

/* Polls BeginExec until its state is other than "pending". */
static GVariant *begin(CroftHttpRequest *request, const char *key, GVariant *fingerprint,
                       GError **error)
{
    Attempt *attempt = request->state;
    gint64 answered_at = g_get_monotonic_time();
    gboolean in_doubt = FALSE; /* a call without a reply may have made the claim */

    for (int pause_ms = PAUSE_MIN_MS;; pause_ms = MIN(2 * pause_ms, PAUSE_MAX_MS)) {
        CroftBusCall call = {
            CROFT_MANAGER_PATH,
            "BeginExec",
            {g_variant_new_string(request->captures[0]), fingerprint},
            g_variant_new_parsed("{'idempotencyKey': <%s>, 'claim': <%s>}", key, attempt->claim),
            .is_fleet = TRUE,
        };
        g_autoptr(GError) cause = NULL;
        g_autoptr(GVariant) answer = croft_backend_call(request, &call, NULL, &cause);
        const char *state = "";

        if (answer != NULL) {
            g_variant_lookup(answer, "state", "&s", &state);
            if (!g_str_equal(state, "pending"))
                return g_steal_pointer(&answer);
            answered_at = g_get_monotonic_time();
            in_doubt = FALSE;
        } else {
            in_doubt |= cause->code == CROFT_ERROR_INTERRUPTED;
            if (in_doubt && croft_backend_may_recover(request->backend, cause) &&
                g_get_monotonic_time() < answered_at + BEGIN_TIMEOUT)
                g_clear_error(&cause);
        }
        if (cause == NULL &&
            poll(&(struct pollfd){request->socket, request->hangup_events}, 1, pause_ms) > 0)
            croft_http_request_fail_client_left(&cause);
        if (cause != NULL) {
            if (in_doubt)
                finish(request, NULL);
            g_propagate_error(error, g_steal_pointer(&cause));
            return NULL;
        }
    }
}

static GVariant *collect(CroftHttpRequest *request, CroftGuestStream *guest, GBytes *input,
                         gboolean detached, gboolean *started, GError **error)
{
    /* From here on only the gateway's stop or the key's revocation interrupts the wait. */
    request->outlives_client = TRUE;
    guest->revoked = &request->revoked;
    guest->client = croft_backend_stop_fd(request->backend);
    guest->hangup_events = POLLIN;
    return croft_guest_command_collect(guest, input, detached, started, error);
}

static gboolean fail_lost(GError **error)
{
    return croft_fail(error, CROFT_ERROR_INTERRUPTED,
                      _("A service stopped, and the command's outcome was lost: it may have run, "
                        "and will not run again under this key"));
}

/* Fails with INTERRUPTED if the outcome is gone for good. */
static GVariant *reattach(CroftHttpRequest *request, const char *command_id, GError **error)
{
    g_autoptr(GVariant) unused = croft_params_take_all(request->fields);
    g_autoptr(GError) cause = NULL;
    gboolean started;

    g_variant_dict_insert(request->fields, "errand", "s", command_id);

    g_autoptr(CroftGuestStream) guest = croft_guest_stream_open(request, "process.rejoin", &cause);
    GVariant *outcome =
        guest != NULL ? collect(request, guest, NULL, FALSE, &started, &cause) : NULL;
    if (outcome != NULL)
        return outcome;
    if (cause->code == CROFT_ERROR_NOT_FOUND)
        fail_lost(error);
    else if (guest == NULL && cause->code == CROFT_ERROR_INTERRUPTED)
        croft_fail(error, CROFT_ERROR_UNAVAILABLE, "%s", cause->message);
    else
        g_propagate_error(error, g_steal_pointer(&cause));
    return NULL;
}

/* Sets @may_have_run unless the command is known not to have started. */
static GVariant *run(CroftHttpRequest *request, GBytes *input, gboolean *may_have_run,
                     GError **error)
{
    Attempt *attempt = request->state;
    g_autoptr(GError) cause = NULL;
    gboolean detached = FALSE;

    g_variant_dict_lookup(request->fields, "detach", "b", &detached);
    if (!detached)
        g_variant_dict_insert(request->fields, "errand", "s", attempt->claim);

    g_autoptr(CroftGuestStream) guest = croft_guest_command_start(request, &cause);
    GVariant *outcome =
        guest != NULL ? collect(request, guest, input, detached, may_have_run, &cause) : NULL;
    if (outcome != NULL)
        return outcome;
    *may_have_run |= cause->code == CROFT_ERROR_INTERRUPTED;

    /* croft-machined may have passed the command on before it died. */
    if (guest == NULL && *may_have_run && !detached &&
        (outcome = reattach(request, attempt->claim, NULL)) != NULL)
        return outcome;
    g_propagate_error(error, g_steal_pointer(&cause));
    return NULL;
}

static GVariant *replay(CroftHttpRequest *request, GVariant *answer, GError **error)
{
    g_autoptr(GVariant) outcome = g_variant_lookup_value(answer, "result", G_VARIANT_TYPE_VARDICT);
    const char *code, *message = "";

    croft_http_request_set_header(request, CROFT_HTTP_REPLAYED_HEADER, "true");
    if (outcome == NULL) {
        fail_lost(error);
        return NULL;
    }
    if (!g_variant_lookup(outcome, "error", "&s", &code))
        return g_steal_pointer(&outcome);
    g_variant_lookup(outcome, "message", "&s", &message);
    croft_fail(error, croft_error_from_code(code), "%s", message);
    return NULL;
}

GVariant *croft_idempotent_command_run(CroftHttpRequest *request, const char *key, GBytes *input,
                                       GError **error)
{
    Attempt *attempt = croft_http_request_set_state(request, g_new0(Attempt, 1), attempt_free);
    g_autoptr(GVariant) fields = croft_params_peek_all(request->fields);
    g_autoptr(GVariant) variables = g_variant_lookup_value(fields, "env", G_VARIANT_TYPE("a{ss}"));
    const char *state = "", *command_id = "", *id;

    /*
     * In the fingerprint they can be six times as long, and the bus disconnects a sender of too
     * much.
     */
    if (variables != NULL && !croft_variables_check(variables, error))
        return NULL;

    g_autoptr(GVariant) fingerprint = make_fingerprint(fields, input);
    attempt->claim = croft_random_hex(CLAIM_DIGITS);

    g_autoptr(GVariant) answer = begin(request, key, fingerprint, error);
    if (answer == NULL)
        return NULL;
    g_variant_lookup(answer, "state", "&s", &state);
    if (g_str_equal(state, "done"))
        return replay(request, answer, error);
    if (g_variant_lookup(answer, "sandbox", "&s", &id)) {
        g_free(request->captures[0]);
        request->captures[0] = g_strdup(id);
    }

    g_autoptr(GError) cause = NULL;
    gboolean may_have_run = FALSE;
    GVariant *outcome;
    if (g_str_equal(state, "run")) {
        outcome = run(request, input, &may_have_run, &cause);
    } else {
        g_variant_lookup(answer, "errand", "&s", &command_id);
        croft_http_request_set_header(request, CROFT_HTTP_REPLAYED_HEADER, "true");
        outcome = reattach(request, command_id, &cause);
        may_have_run = g_error_matches(cause, CROFT_ERROR, CROFT_ERROR_INTERRUPTED);
    }

    /* This fails if the gateway is stopping, which leaves the claim for a retry to take over. */
    if (outcome != NULL || !may_have_run)
        finish(request, outcome);
    else
        finish(request, g_variant_new_parsed("{'error': <%s>, 'message': <%s>}",
                                             croft_error_info(cause)->code, cause->message));
    if (outcome == NULL)
        g_propagate_error(error, g_steal_pointer(&cause));
    return outcome;
}
