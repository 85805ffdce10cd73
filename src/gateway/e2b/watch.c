/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Watching a folder: as a stream, or with a watcher in the guest that the SDK polls. */
#include "gateway/e2b/envelope.h"
#include "gateway/e2b/filesystem.h"
#include "gateway/e2b/handlers.h"
#include "gateway/e2b/stream.h"

/* A floating FilesystemEvent, or NULL if @record is none. */
static GVariant *describe_event(const CroftRecord *record)
{
    static const char *const events[] = {"create", "write", "remove", "rename", "chmod", NULL};
    const char *event = croft_fields_get(record->fields, "event");
    GVariantBuilder members = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    if (record->type != CROFT_RECORD_INFO || event == NULL || !g_strv_contains(events, event))
        return NULL;

    g_autofree char *upper = g_ascii_strup(event, -1);
    g_variant_builder_add(&members, "{sv}", "name", croft_e2b_field(record, "name"));
    g_variant_builder_add(&members, "{sv}", "type", g_variant_new_printf("EVENT_TYPE_%s", upper));
    if (croft_fields_get(record->fields, "path") != NULL)
        g_variant_builder_add(&members, "{sv}", "entry", croft_e2b_describe_entry(record));
    return g_variant_builder_end(&members);
}

static gboolean add_watch_fields(CroftE2bCall *call, GError **error)
{
    GVariantDict *fields = call->request->fields;
    CroftMembers *read = &call->read;

    g_variant_dict_insert(fields, "recursive", "b",
                          croft_members_flag(read, call->body, "recursive", FALSE));
    g_variant_dict_insert(fields, "entries", "b",
                          croft_members_flag(read, call->body, "includeEntry", FALSE));
    g_variant_dict_insert(fields, "localOnly", "b",
                          !croft_members_flag(read, call->body, "allowNetworkMounts", FALSE));
    return croft_e2b_add_path(call, "path", "path", error);
}

static gboolean translate(CroftE2bCall *call, const CroftRecord *record, GString *frames,
                          GError **error)
{
    GVariant *event = describe_event(record);

    if (event != NULL)
        croft_envelope_append(frames, CROFT_ENVELOPE_MESSAGE,
                              g_variant_new_parsed("{'filesystem': %v}", event));
    return TRUE;
}

gboolean croft_e2b_watch_dir(CroftE2bCall *call, GError **error)
{
    static const CroftE2bStream stream = {"{\"keepalive\":{}}", translate};

    if (!add_watch_fields(call, error) || !croft_e2b_stream_read_deadline(call, error) ||
        !croft_e2b_open(call, "file.watch", NULL, error))
        return FALSE;

    g_autoptr(CroftRecord) ready = croft_guest_stream_expect_info(call->guest, error);
    return ready != NULL &&
           croft_e2b_stream_reply(call, &stream, g_variant_new_parsed("{'start': @a{sv} {}}"));
}

gboolean croft_e2b_create_watcher(CroftE2bCall *call, GError **error)
{
    g_autoptr(CroftRecord) end =
        add_watch_fields(call, error) ? croft_e2b_perform(call, "watcher.create", error) : NULL;

    if (end != NULL)
        croft_http_request_reply_named(call->request, SOUP_STATUS_OK, "watcherId",
                                       croft_e2b_field(end, "watcher"));
    return end != NULL;
}

static gboolean open_watcher(CroftE2bCall *call, const char *operation, GError **error)
{
    const char *id = croft_members_need_text(&call->read, call->body, "watcherId");

    if (!croft_members_check(&call->read, error))
        return FALSE;
    g_variant_dict_insert(call->request->fields, "watcher", "s", id);
    return croft_e2b_add_file_user(call, error) && croft_e2b_open(call, operation, NULL, error);
}

gboolean croft_e2b_get_watcher_events(CroftE2bCall *call, GError **error)
{
    return open_watcher(call, "watcher.read", error) &&
           croft_e2b_reply_records(call, "events", describe_event, error);
}

gboolean croft_e2b_remove_watcher(CroftE2bCall *call, GError **error)
{
    return open_watcher(call, "watcher.remove", error) && croft_e2b_reply_when_done(call, error);
}
