/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/cluster/envelope.h"

#include <glib/gi18n.h>
#include <unistd.h>

#include "common/vardict.h"

void croft_envelope_clear(CroftEnvelope *envelope)
{
    g_free(envelope->operation);
    g_free(envelope->token);
    g_clear_pointer(&envelope->body, g_variant_unref);
}

gboolean croft_envelope_pack(const CroftEnvelope *envelope, GDBusMessage *message, GError **error)
{
    GVariantBuilder fields = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    croft_vardict_add_text(&fields, "operation", envelope->operation);
    croft_vardict_add_text(&fields, "token", envelope->token);
    croft_vardict_add_text(&fields, "key", envelope->actor.key);
    croft_vardict_add_text(&fields, "guest", envelope->actor.guest);
    croft_vardict_add_text(&fields, "requestId", envelope->actor.request_id);
    if (envelope->body != NULL)
        g_variant_builder_add(&fields, "{sv}", "body", envelope->body);

    g_autoptr(GVariant) whole = g_variant_ref_sink(g_variant_builder_end(&fields));
    if (g_variant_get_size(whole) > CROFT_ENVELOPE_BYTES_MAX)
        return croft_fail(error, CROFT_ERROR_TOO_LARGE,
                          _("A call between hosts may have at most %d MiB"),
                          CROFT_ENVELOPE_BYTES_MAX >> 20);

    g_autoptr(GBytes) bytes = g_variant_get_data_as_bytes(whole);
    g_dbus_message_set_body(
        message,
        g_variant_new("(@ay)", g_variant_new_from_bytes(G_VARIANT_TYPE_BYTESTRING, bytes, TRUE)));
    return TRUE;
}

static void read_text(GVariant *fields, const char *name, char *text, gsize size)
{
    const char *given = croft_vardict_text(fields, name);

    g_strlcpy(text, given != NULL ? given : "", size);
}

gboolean croft_envelope_unpack(CroftEnvelope *envelope, GDBusMessage *message, GError **error)
{
    GVariant *body = g_dbus_message_get_body(message);

    if (body == NULL || !g_variant_is_of_type(body, G_VARIANT_TYPE("(ay)")))
        return croft_fail(error, CROFT_ERROR_INTERNAL, "Another host sent a malformed message");

    g_autoptr(GVariant) array = g_variant_get_child_value(body, 0);
    g_autoptr(GBytes) bytes = g_variant_get_data_as_bytes(array);
    g_autoptr(GVariant) fields =
        g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE_VARDICT, bytes, FALSE));
    CroftActor *actor = &envelope->actor;

    /* This marks it as checked, so that each later access need not. */
    if (!g_variant_is_normal_form(fields))
        return croft_fail(error, CROFT_ERROR_INTERNAL, "Another host sent a malformed message");
    envelope->operation = g_strdup(croft_vardict_text(fields, "operation"));
    envelope->token = g_strdup(croft_vardict_text(fields, "token"));
    envelope->body = g_variant_lookup_value(fields, "body", G_VARIANT_TYPE_VARDICT);
    if (envelope->body == NULL)
        envelope->body = g_variant_ref_sink(g_variant_new("a{sv}", NULL));
    read_text(fields, "key", actor->key, sizeof actor->key);
    read_text(fields, "guest", actor->guest, sizeof actor->guest);
    read_text(fields, "requestId", actor->request_id, sizeof actor->request_id);
    return TRUE;
}

GDBusConnection *croft_envelope_connect(int socket, GError **error)
{
    g_autoptr(GSocket) wrapped = g_socket_new_from_fd(socket, error);

    if (wrapped == NULL) {
        close(socket);
        return NULL;
    }

    g_autoptr(GSocketConnection) stream = g_socket_connection_factory_create_connection(wrapped);
    return g_dbus_connection_new_sync(G_IO_STREAM(stream), NULL,
                                      G_DBUS_CONNECTION_FLAGS_DELAY_MESSAGE_PROCESSING, NULL, NULL,
                                      error);
}
