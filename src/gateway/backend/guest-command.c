/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/backend/guest-command.h"

#include <glib/gi18n.h>

#include "gateway/http/memory.h"
#include "gateway/http/params.h"

#define BASE64_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
#define EXIT_CODE_MAX 255
#define REVOCATION_CHECK_MS 500
#define KILL_TIMEOUT (5 * G_TIME_SPAN_SECOND)

/* GLib's decoder skips invalid characters, which would silently change the bytes. */
static gboolean is_base64_text(const char *text)
{
    gsize digits = 0, padding = 0;

    for (; *text != '\0'; text += strspn(text, "\r\n")) {
        gsize run = padding == 0 ? strspn(text, BASE64_DIGITS) : 0;
        gsize signs = strspn(text + run, "=");

        digits += run;
        padding += signs;
        text += run + signs;
        if (*text != '\0' && *text != '\r' && *text != '\n')
            return FALSE;
    }
    return padding <= 2 && (digits + padding) % 4 == 0;
}

GBytes *croft_guest_command_decode(const char *name, GVariant *value, gboolean is_base64,
                                   GError **error)
{
    gsize size;

    if (!is_base64 && g_variant_is_of_type(value, G_VARIANT_TYPE_BYTESTRING))
        return g_variant_get_data_as_bytes(value);
    if (!g_variant_is_of_type(value, G_VARIANT_TYPE_STRING)) {
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("\"%s\" must be a string"), name);
        return NULL;
    }

    const char *text = g_variant_get_string(value, &size);
    if (!is_base64)
        return g_bytes_new(text, size);
    if (!is_base64_text(text)) {
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("\"%s\" must be padded base64"), name);
        return NULL;
    }

    guchar *bytes = g_base64_decode(text, &size);
    return g_bytes_new_take(bytes, size);
}

static gboolean add_argument(GVariantBuilder *argv, GVariant *word, gboolean is_base64,
                             GError **error)
{
    g_autoptr(GBytes) bytes = croft_guest_command_decode("command", word, is_base64, error);

    if (bytes == NULL)
        return FALSE;

    gsize size = g_bytes_get_size(bytes);
    g_autofree char *text = g_strndup(size > 0 ? g_bytes_get_data(bytes, NULL) : "", size);
    if (strlen(text) != size)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("\"command\" cannot hold a NUL"));
    g_variant_builder_add_value(argv, g_variant_new_bytestring(text));
    return TRUE;
}

static gboolean add_arguments(GVariantBuilder *argv, GVariant *command, gboolean is_base64,
                              GError **error)
{
    if (command != NULL && g_variant_is_of_type(command, G_VARIANT_TYPE_STRING))
        return add_argument(argv, command, is_base64, error);
    if (command == NULL || !g_variant_is_of_type(command, G_VARIANT_TYPE_STRING_ARRAY) ||
        g_variant_n_children(command) == 0)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("\"command\" must be a shell command, or an array of arguments"));

    for (gsize i = 0; i < g_variant_n_children(command); i++) {
        g_autoptr(GVariant) word = g_variant_get_child_value(command, i);

        if (!add_argument(argv, word, is_base64, error))
            return FALSE;
    }
    return TRUE;
}

CroftGuestStream *croft_guest_command_start(CroftHttpRequest *request, GError **error)
{
    g_auto(GVariantBuilder) argv = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_BYTESTRING_ARRAY);
    g_autoptr(GVariant) command = croft_params_take(request->fields, "command");
    gboolean is_base64;

    if (!croft_params_take_encoding(request->fields, "commandEncoding", &is_base64, error) ||
        !add_arguments(&argv, command, is_base64, error))
        return NULL;
    if (g_variant_is_of_type(command, G_VARIANT_TYPE_STRING))
        g_variant_dict_insert(request->fields, "shell", "b", TRUE);
    return croft_guest_stream_exec(request, g_variant_builder_end(&argv), error);
}

gboolean croft_guest_command_check_end(const CroftRecord *end, gboolean detached, GError **error)
{
    gint64 exit_code = croft_fields_get_number(end->fields, "exitCode", -1);

    if ((exit_code >= 0 && exit_code <= EXIT_CODE_MAX) ||
        (detached && croft_fields_get_number(end->fields, "pid", 0) > 0))
        return TRUE;
    return croft_fail(error, CROFT_ERROR_INTERRUPTED,
                      _("The sandbox did not say how the command ended"));
}

static GVariant *bytes_of(GByteArray *output)
{
    return g_variant_new_from_data(G_VARIANT_TYPE_BYTESTRING, output->data, output->len, TRUE,
                                   (GDestroyNotify)g_byte_array_unref, g_byte_array_ref(output));
}

static GVariant *outcome_of(const CroftRecord *end, GByteArray *out, GByteArray *err,
                            gboolean truncated)
{
    g_autoptr(GVariantDict) outcome = g_variant_dict_new(NULL);
    gint64 signal = croft_fields_get_number(end->fields, "signal", -1);

    g_variant_dict_insert(outcome, "exitCode", "x",
                          croft_fields_get_number(end->fields, "exitCode", -1));
    if (signal >= 0)
        g_variant_dict_insert(outcome, "signal", "x", signal);
    g_variant_dict_insert(outcome, "timedOut", "b", croft_fields_get_flag(end->fields, "timedOut"));
    g_variant_dict_insert(outcome, "outOfMemory", "b",
                          croft_fields_get_flag(end->fields, "outOfMemory"));
    g_variant_dict_insert(outcome, "truncated", "b", truncated);
    g_variant_dict_insert_value(outcome, "stdout", bytes_of(out));
    g_variant_dict_insert_value(outcome, "stderr", bytes_of(err));
    return croft_params_take_all(outcome);
}

/* An idempotent command survives the closing of its stream, so it must be killed. */
static void kill_command(CroftGuestStream *guest)
{
    g_autoptr(GByteArray) payload = g_byte_array_new();
    gint64 deadline = g_get_monotonic_time() + KILL_TIMEOUT;

    croft_fields_add_number(payload, "signal", SIGKILL);
    croft_guest_stream_queue(guest, CROFT_RECORD_SIGNAL, payload->data, payload->len);
    while (g_get_monotonic_time() < deadline) {
        g_autoptr(CroftRecord) record = NULL;

        if (!croft_guest_stream_poll(guest, REVOCATION_CHECK_MS, &record, NULL) ||
            (record != NULL && record->type == CROFT_RECORD_END))
            return;
    }
}

static CroftRecord *next_record(CroftGuestStream *guest, GError **error)
{
    CroftRecord *record = NULL;

    if (guest->revoked == NULL)
        return croft_guest_stream_next(guest, error);
    while (!g_atomic_int_get(guest->revoked)) {
        if (!croft_guest_stream_poll(guest, REVOCATION_CHECK_MS, &record, error) || record != NULL)
            return record;
    }
    kill_command(guest);
    croft_fail(error, CROFT_ERROR_INTERRUPTED,
               _("The command was killed, because its key was revoked or has expired"));
    return NULL;
}

GVariant *croft_guest_command_collect(CroftGuestStream *guest, GBytes *input, gboolean detached,
                                      gboolean *started, GError **error)
{
    g_autoptr(GByteArray) out = g_byte_array_sized_new(1), err = g_byte_array_sized_new(1);
    gboolean truncated = FALSE;

    if (input != NULL) {
        if (g_bytes_get_size(input) > 0)
            croft_guest_stream_queue(guest, CROFT_RECORD_DATA, g_bytes_get_data(input, NULL),
                                     g_bytes_get_size(input));
        croft_guest_stream_queue(guest, CROFT_RECORD_EOF, NULL, 0);
    }
    for (;;) {
        g_autoptr(CroftRecord) record = next_record(guest, error);

        if (record == NULL)
            return NULL;
        *started = TRUE;
        if (record->type == CROFT_RECORD_END) {
            gint64 pid = detached ? croft_fields_get_number(record->fields, "pid", 0) : 0;

            if (!croft_guest_command_check_end(record, detached, error))
                return NULL;
            return pid > 0 ? g_variant_ref_sink(g_variant_new_parsed("{'pid': <%x>}", pid))
                           : outcome_of(record, out, err, truncated);
        }
        if (record->type != CROFT_RECORD_DATA && record->type != CROFT_RECORD_STDERR)
            continue;

        GByteArray *kept = record->type == CROFT_RECORD_DATA ? out : err;
        gsize size = MIN(record->fields.size, (gsize)CROFT_COMMAND_OUTPUT_MAX - kept->len);
        if (!croft_memory_charge(guest->request, CROFT_MEMORY_OUTPUT, out->len + err->len + size,
                                 error))
            return NULL;
        g_byte_array_append(kept, record->fields.data, size);
        truncated |= size < record->fields.size;
    }
}

GVariant *croft_guest_command_run(CroftHttpRequest *request, GBytes *input, GError **error)
{
    gboolean detached = FALSE, started;

    g_variant_dict_lookup(request->fields, "detach", "b", &detached);

    g_autoptr(CroftGuestStream) guest = croft_guest_command_start(request, error);
    return guest != NULL ? croft_guest_command_collect(guest, input, detached, &started, error)
                         : NULL;
}
