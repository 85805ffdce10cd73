/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* POST exec: runs a command to its end, and returns its output in the response. */
#include <glib/gi18n.h>

#include "gateway/backend/idempotent-command.h"
#include "gateway/http/memory.h"
#include "gateway/http/params.h"
#include "gateway/rest/routes.h"

static gboolean is_text(const char *at, gsize size)
{
    const char *end = at + size;

    /* JSON can hold a NUL, at which GLib's check stops. */
    while (!g_utf8_validate_len(at, end - at, &at)) {
        if (*at++ != '\0')
            return FALSE;
    }
    return TRUE;
}

static void add_output(GVariantBuilder *answer, GVariant *outcome, const char *name,
                       gboolean as_base64)
{
    g_autoptr(GVariant) kept = g_variant_lookup_value(outcome, name, G_VARIANT_TYPE_BYTESTRING);
    gsize size = kept != NULL ? g_variant_get_size(kept) : 0;
    const char *bytes = size > 0 ? g_variant_get_data(kept) : "";
    g_autofree char *exact_name = g_strconcat(name, "Base64", NULL);

    if (!as_base64)
        g_variant_builder_add(answer, "{sv}", name, size > 0 ? kept : g_variant_new_string(""));
    /* Output that is not UTF-8 also comes as base64, since the command cannot be run again. */
    if (as_base64 || !is_text(bytes, size))
        g_variant_builder_add(
            answer, "{sv}", as_base64 ? name : exact_name,
            g_variant_new_take_string(g_base64_encode((const guchar *)bytes, size)));
}

/* What the outcome lacks is null. */
static void add_member(GVariantBuilder *answer, GVariant *outcome, const char *name)
{
    g_autoptr(GVariant) value = g_variant_lookup_value(outcome, name, NULL);

    g_variant_builder_add(answer, "{sv}", name,
                          value != NULL ? value
                                        : g_variant_new_maybe(G_VARIANT_TYPE_VARIANT, NULL));
}

static GVariant *describe(GVariant *outcome, gboolean as_base64)
{
    GVariantBuilder answer = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    if (g_variant_lookup(outcome, "pid", "x", NULL)) {
        add_member(&answer, outcome, "pid");
        return g_variant_builder_end(&answer);
    }
    add_member(&answer, outcome, "exitCode");
    add_member(&answer, outcome, "signal");
    add_member(&answer, outcome, "timedOut");
    add_member(&answer, outcome, "outOfMemory");
    add_output(&answer, outcome, "stdout", as_base64);
    add_output(&answer, outcome, "stderr", as_base64);
    g_variant_builder_add(&answer, "{sv}", "encoding",
                          g_variant_new_string(as_base64 ? "base64" : "utf8"));
    add_member(&answer, outcome, "truncated");
    return g_variant_builder_end(&answer);
}

static gboolean take_stdin(CroftHttpRequest *request, gboolean detached, GBytes **input,
                           GError **error)
{
    g_autoptr(GVariant) given = croft_params_take(request->fields, "stdin");
    gboolean is_base64;

    if (!croft_params_take_encoding(request->fields, "stdinEncoding", &is_base64, error))
        return FALSE;
    if (given == NULL) {
        g_variant_dict_insert(request->fields, "noStdin", "b", TRUE);
        return TRUE;
    }
    if (detached)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("A detached command has no \"stdin\": give \"keepStdin\", and send it "
                            "to .../processes/PID/input"));
    *input = croft_guest_command_decode("stdin", given, is_base64, error);
    return *input != NULL;
}

gboolean croft_route_exec(CroftHttpRequest *request, GError **error)
{
    const char *key;
    g_autoptr(GBytes) input = NULL;
    gboolean as_base64, detached = FALSE;

    g_variant_dict_lookup(request->fields, "detach", "b", &detached);
    if (!croft_http_request_idempotency_key(request, &key, error) ||
        !croft_params_take_encoding(request->fields, "encoding", &as_base64, error) ||
        !take_stdin(request, detached, &input, error))
        return FALSE;

    g_autoptr(GVariant) outcome = key != NULL
                                      ? croft_idempotent_command_run(request, key, input, error)
                                      : croft_guest_command_run(request, input, error);
    if (outcome == NULL || !croft_memory_charge_value(request, outcome, error))
        return FALSE;
    croft_http_request_reply(request, SOUP_STATUS_OK, describe(outcome, as_base64));
    return TRUE;
}
