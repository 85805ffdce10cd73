/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Entries in a guest's file system: stat, list, mkdir, move and watch. */
#include <glib/gi18n.h>

#include "gateway/backend/record-json.h"
#include "gateway/http/event-stream.h"
#include "gateway/rest/files.h"
#include "gateway/rest/pager.h"
#include "gateway/rest/routes.h"

/* Our agent stays below these, but the guest may have replaced it. */
#define ENTRIES_MAX (1000 * 1000)
#define ENTRY_BYTES_MAX (32 * 1024)

/* Adds FIELDBase64 with the exact bytes too, if the name is not UTF-8. */
static void add_name(GVariantBuilder *object, const CroftRecord *record, const char *field)
{
    const char *name = croft_fields_get(record->fields, field);

    if (name == NULL)
        return;
    g_variant_builder_add(object, "{sv}", field,
                          g_variant_new_take_string(g_utf8_make_valid(name, -1)));
    if (!g_utf8_validate(name, -1, NULL)) {
        g_autofree char *exact = g_strconcat(field, "Base64", NULL);

        g_variant_builder_add(
            object, "{sv}", exact,
            g_variant_new_take_string(g_base64_encode((const guchar *)name, strlen(name))));
    }
}

static void add_entry(GVariantBuilder *entry, const CroftRecord *record)
{
    const char *type = croft_fields_get(record->fields, "type");

    if (g_strcmp0(type, "file") != 0 && g_strcmp0(type, "directory") != 0)
        type = "other";
    add_name(entry, record, "name");
    add_name(entry, record, "path");
    g_variant_builder_add(entry, "{sv}", "type", g_variant_new_string(type));
    croft_record_json_add_number(entry, record, "size");
    g_variant_builder_add(entry, "{sv}", "mode",
                          g_variant_new_take_string(croft_files_format_mode(record)));
    croft_record_json_add_time(entry, record, "modifiedAt");
    croft_record_json_add_text(entry, record, "owner");
    croft_record_json_add_text(entry, record, "group");
    add_name(entry, record, "target");
}

gboolean croft_route_file_entry(CroftHttpRequest *request, GError **error)
{
    const char *operation = request->route->bus_method;
    g_autoptr(CroftGuestStream) guest = croft_files_open(request, operation, error);
    g_autoptr(CroftRecord) end = guest != NULL ? croft_guest_stream_finish(guest, error) : NULL;

    if (end == NULL)
        return FALSE;

    GVariantBuilder entry = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
    add_entry(&entry, end);
    if (croft_fields_get(end->fields, "version") != NULL)
        croft_record_json_add_text(&entry, end, "version");
    if (g_str_equal(operation, "file.mkdir"))
        g_variant_builder_add(&entry, "{sv}", "existed",
                              g_variant_new_boolean(croft_fields_get_flag(end->fields, "existed")));
    croft_http_request_reply(request, SOUP_STATUS_OK, g_variant_builder_end(&entry));
    return TRUE;
}

static gboolean offer_entry(CroftPager *pager, const CroftRecord *record, const char *path,
                            GError **error)
{
    GVariantBuilder entry = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
    g_autoptr(GString) sort_key = g_string_new(NULL);

    /* A slash sorts first, so that a folder's contents follow it. */
    for (; *path != '\0'; path++) {
        if (*path == '/' || *path == '\1')
            g_string_append(sort_key, *path == '/' ? "\1\1" : "\1\2");
        else
            g_string_append_c(sort_key, *path);
    }
    add_entry(&entry, record);
    return croft_pager_add(pager, sort_key->str, g_variant_builder_end(&entry), error);
}

gboolean croft_route_file_list(CroftHttpRequest *request, GError **error)
{
    g_autoptr(CroftPager) pager = croft_pager_new(request, error);
    g_autoptr(CroftGuestStream) guest =
        pager != NULL ? croft_files_open(request, "file.list", error) : NULL;

    if (guest == NULL)
        return FALSE;
    for (int count = 0; count < ENTRIES_MAX; count++) {
        g_autoptr(CroftRecord) record = croft_guest_stream_next(guest, error);

        if (record == NULL)
            return FALSE;
        if (record->type == CROFT_RECORD_END) {
            croft_pager_reply(pager, request);
            return TRUE;
        }
        if (record->type != CROFT_RECORD_INFO)
            continue;

        const char *path = croft_fields_get(record->fields, "path");
        if (path == NULL || record->fields.size > ENTRY_BYTES_MAX)
            break;
        if (!offer_entry(pager, record, path, error))
            return FALSE;
    }
    return croft_fail(error, CROFT_ERROR_TOO_LARGE,
                      _("The folder has too many entries, or too long ones: list a part of it"));
}

static gboolean next_change(CroftHttpRequest *request, GString *events, GError **error)
{
    g_autoptr(CroftRecord) record = NULL;

    if (!croft_guest_stream_poll(request->state, CROFT_EVENT_STREAM_HEARTBEAT_MS, &record, error))
        return FALSE;
    if (record != NULL && record->type == CROFT_RECORD_END)
        return croft_fail(error, CROFT_ERROR_INTERRUPTED, _("The sandbox ended the watch"));
    if (record != NULL && record->type == CROFT_RECORD_INFO) {
        GVariantBuilder change = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

        croft_record_json_add_text(&change, record, "event");
        add_name(&change, record, "name");
        croft_event_stream_append(events, -1, NULL, g_variant_builder_end(&change));
    }
    return TRUE;
}

static GBytes *produce_changes(CroftHttpRequest *request, GError **unused)
{
    return croft_event_stream_produce(request, next_change);
}

gboolean croft_route_file_watch(CroftHttpRequest *request, GError **error)
{
    CroftGuestStream *guest =
        croft_http_request_set_state(request, croft_files_open(request, "file.watch", error),
                                     (GDestroyNotify)croft_guest_stream_free);
    g_autoptr(CroftRecord) info =
        guest != NULL ? croft_guest_stream_expect_info(guest, error) : NULL;

    if (info != NULL)
        croft_event_stream_begin(request, produce_changes);
    return info != NULL;
}
