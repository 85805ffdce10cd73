/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* POST exec: a command from start to end, with its output in the answer. */
#include <glib/gi18n.h>

#include "gateway/command.h"
#include "gateway/params.h"
#include "gateway/routes.h"

/* Of stdout and of stderr. The command goes on, and the rest is dropped. */
#define OUTPUT_MAX (10 * 1024 * 1024)

typedef struct {
    GString *out, *err;
    gboolean truncated;
} Output;

static void output_clear(Output *output)
{
    g_string_free(output->out, TRUE);
    g_string_free(output->err, TRUE);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Output, output_clear)

/* Returns the END. */
static CroftRecord *collect(CroftGuest *guest, Output *output, GError **error)
{
    for (;;) {
        g_autoptr(CroftRecord) record = croft_guest_next(guest, error);

        if (record == NULL || record->type == CROFT_RECORD_END)
            return g_steal_pointer(&record);
        if (record->type != CROFT_RECORD_DATA && record->type != CROFT_RECORD_STDERR)
            continue;

        GString *kept = record->type == CROFT_RECORD_DATA ? output->out : output->err;
        gsize size = MIN(record->fields.size, OUTPUT_MAX - kept->len);
        g_string_append_len(kept, (const char *)record->fields.data, (gssize)size);
        output->truncated |= size < record->fields.size;
    }
}

static gboolean is_text(const GString *bytes)
{
    const char *at = bytes->str, *end = bytes->str + bytes->len;

    /* JSON can hold a NUL, at which GLib's check stops. */
    while (!g_utf8_validate_len(at, end - at, &at)) {
        if (*at++ != '\0')
            return FALSE;
    }
    return TRUE;
}

static GVariant *base64_of(const GString *bytes)
{
    return g_variant_new_take_string(g_base64_encode((const guchar *)bytes->str, bytes->len));
}

static void add_output(GVariantBuilder *answer, const char *name, const GString *bytes,
                       gboolean as_base64)
{
    if (as_base64) {
        g_variant_builder_add(answer, "{sv}", name, base64_of(bytes));
        return;
    }
    g_variant_builder_add(
        answer, "{sv}", name,
        g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, bytes->str, bytes->len, 1));

    /* The command cannot be run again to get the bytes that the text has lost. */
    if (!is_text(bytes)) {
        g_autofree char *exact_name = g_strconcat(name, "Base64", NULL);
        g_variant_builder_add(answer, "{sv}", exact_name, base64_of(bytes));
    }
}

static gboolean take_stdin(CroftRequest *request, gboolean detached, GBytes **input, GError **error)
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
                          _("A detached command has no \"stdin\": put its input in a file"));
    *input = croft_command_decode("stdin", given, is_base64, error);
    return *input != NULL;
}

gboolean croft_route_exec(CroftRequest *request, GError **error)
{
    g_auto(Output) output = {g_string_new(NULL), g_string_new(NULL)};
    g_autoptr(GBytes) input = NULL;
    gboolean as_base64, detached = FALSE;

    g_variant_dict_lookup(request->fields, "detach", "b", &detached);
    if (!croft_params_take_encoding(request->fields, "encoding", &as_base64, error) ||
        !take_stdin(request, detached, &input, error))
        return FALSE;

    g_autoptr(CroftGuest) guest = croft_command_start(request, error);
    if (guest == NULL)
        return FALSE;
    if (input != NULL) {
        if (g_bytes_get_size(input) > 0)
            croft_guest_queue(guest, CROFT_RECORD_DATA, g_bytes_get_data(input, NULL),
                              g_bytes_get_size(input));
        croft_guest_queue(guest, CROFT_RECORD_EOF, NULL, 0);
    }

    g_autoptr(CroftRecord) end = collect(guest, &output, error);
    if (end == NULL || !croft_command_check_end(end, detached, error))
        return FALSE;

    GVariantBuilder answer;
    g_variant_builder_init(&answer, G_VARIANT_TYPE_VARDICT);
    if (detached && croft_fields_get(end->fields, "pid") != NULL) {
        croft_guest_add_number(&answer, end, "pid");
    } else {
        croft_guest_add_result(&answer, end);
        add_output(&answer, "stdout", output.out, as_base64);
        add_output(&answer, "stderr", output.err, as_base64);
        g_variant_builder_add(&answer, "{sv}", "encoding",
                              g_variant_new_string(as_base64 ? "base64" : "utf8"));
        g_variant_builder_add(&answer, "{sv}", "truncated",
                              g_variant_new_boolean(output.truncated));
    }
    croft_request_reply(request, SOUP_STATUS_OK, g_variant_builder_end(&answer));
    return TRUE;
}
