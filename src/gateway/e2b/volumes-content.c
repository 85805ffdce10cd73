/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* /volumecontent: a volume's files, which need no sandbox. */
#include <glib/gi18n.h>

#include "api/limits.h"
#include "common/quantity.h"
#include "gateway/backend/volume-stream.h"
#include "gateway/e2b/filesystem.h"
#include "gateway/e2b/handlers.h"

static const char *const attributes[] = {"uid", "gid", "mode"};

static const char *type_of(const CroftRecord *record)
{
    const char *type = croft_fields_get(record->fields, "type");

    if (croft_fields_get(record->fields, "target") != NULL)
        return "symlink";
    return g_strcmp0(type, "file") == 0 || g_strcmp0(type, "directory") == 0 ? type : "unknown";
}

static void add_number(GVariantDict *entry, const char *name, const CroftRecord *record,
                       const char *field)
{
    g_variant_dict_insert(entry, name, "x", croft_fields_get_number(record->fields, field, 0));
}

/* A guest can give a file any time, and the SDKs need one that they can read. */
static void add_time(GVariantDict *entry, const char *name, const CroftRecord *record,
                     const char *field)
{
    gint64 time = croft_fields_get_number(record->fields, field, 0);
    g_autoptr(GDateTime) date = g_date_time_new_from_unix_utc(time / G_USEC_PER_SEC);
    g_autofree char *text = croft_time_format(time > 0 && date != NULL ? time : 0);

    g_variant_dict_insert(entry, name, "s", text);
}

static GVariant *describe(const CroftRecord *record)
{
    GVariantDict entry;

    g_variant_dict_init(&entry, NULL);
    g_variant_dict_insert_value(&entry, "name", croft_e2b_field(record, "name"));
    g_variant_dict_insert_value(&entry, "path", croft_e2b_field(record, "path"));
    g_variant_dict_insert(&entry, "type", "s", type_of(record));
    if (croft_fields_get(record->fields, "target") != NULL)
        g_variant_dict_insert_value(&entry, "target", croft_e2b_field(record, "target"));
    add_number(&entry, "size", record, "size");
    add_number(&entry, "mode", record, "mode");
    add_number(&entry, "uid", record, "owner");
    add_number(&entry, "gid", record, "group");
    /* A volume keeps no time of access. */
    add_time(&entry, "atime", record, "modifiedAt");
    add_time(&entry, "mtime", record, "modifiedAt");
    add_time(&entry, "ctime", record, "changedAt");
    return g_variant_dict_end(&entry);
}

static gboolean open_path(CroftE2bCall *call, const char *operation, GError **error)
{
    const char *path = croft_e2b_query(call, "path");

    if (path == NULL)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("\"path\" is required: add ?path=... to the URL"));
    g_variant_dict_insert(call->request->fields, "path", "s", path);
    call->guest = croft_volume_stream_open(call->request, operation, error);
    return call->guest != NULL;
}

static gboolean reply_entry(CroftE2bCall *call, const char *operation, guint status, GError **error)
{
    g_autoptr(CroftRecord) end =
        open_path(call, operation, error) ? croft_guest_stream_finish(call->guest, error) : NULL;

    return end != NULL && croft_e2b_reply(call, status, describe(end));
}

/* Without "force", the path must be new, and its folder must exist. */
static gboolean add_creation_fields(CroftE2bCall *call, GError **error)
{
    const char *force = croft_e2b_query(call, "force");
    gboolean is_forced = g_strcmp0(force, "true") == 0;

    if (force != NULL && !is_forced && !g_str_equal(force, "false"))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("\"%s\" must be %s"), "force",
                          _("true or false"));
    g_variant_dict_insert(call->request->fields, "exclusive", "b", !is_forced);
    g_variant_dict_insert(call->request->fields, "noParents", "b", !is_forced);
    for (gsize i = 0; i < G_N_ELEMENTS(attributes); i++) {
        gint64 number = -1;

        if (!croft_e2b_query_number(call, attributes[i], 0, G_MAXUINT32, &number, error))
            return FALSE;
        if (number >= 0)
            g_variant_dict_insert(call->request->fields, attributes[i], "x", number);
    }
    return TRUE;
}

gboolean croft_e2b_volume_stat(CroftE2bCall *call, GError **error)
{
    return reply_entry(call, "file.stat", SOUP_STATUS_OK, error);
}

gboolean croft_e2b_volume_change(CroftE2bCall *call, GError **error)
{
    for (gsize i = 0; i < G_N_ELEMENTS(attributes); i++) {
        gint64 number =
            croft_members_integer(&call->read, call->body, attributes[i], 0, G_MAXUINT32, -1);

        if (number >= 0)
            g_variant_dict_insert(call->request->fields, attributes[i], "x", number);
    }
    return croft_members_check(&call->read, error) &&
           reply_entry(call, "file.change", SOUP_STATUS_OK, error);
}

gboolean croft_e2b_volume_remove(CroftE2bCall *call, GError **error)
{
    g_variant_dict_insert(call->request->fields, "recursive", "b", TRUE);

    g_autoptr(CroftRecord) end = open_path(call, "file.remove", error)
                                     ? croft_guest_stream_finish(call->guest, error)
                                     : NULL;
    return end != NULL && croft_e2b_reply_empty(call);
}

gboolean croft_e2b_volume_list_dir(CroftE2bCall *call, GError **error)
{
    gint64 depth = 1;

    if (!croft_e2b_query_number(call, "depth", 1, CROFT_LIST_DEPTH_MAX, &depth, error))
        return FALSE;
    g_variant_dict_insert(call->request->fields, "depth", "x", depth);
    return open_path(call, "file.list", error) &&
           croft_e2b_reply_records(call, NULL, describe, error);
}

gboolean croft_e2b_volume_make_dir(CroftE2bCall *call, GError **error)
{
    return add_creation_fields(call, error) &&
           reply_entry(call, "file.mkdir", SOUP_STATUS_CREATED, error);
}

gboolean croft_e2b_volume_read(CroftE2bCall *call, GError **error)
{
    return open_path(call, "file.read", error) && croft_e2b_reply_file(call, error);
}

static gboolean consume(CroftHttpRequest *request, GBytes *chunk, GError **error)
{
    return croft_guest_stream_write(((CroftE2bCall *)request->state)->guest,
                                    g_bytes_get_data(chunk, NULL), g_bytes_get_size(chunk), error);
}

static gboolean finish(CroftHttpRequest *request, GError **error)
{
    CroftE2bCall *call = request->state;
    g_autoptr(CroftRecord) end = croft_guest_stream_end_writing(call->guest, error);

    return end != NULL && croft_e2b_reply(call, SOUP_STATUS_CREATED, describe(end));
}

gboolean croft_e2b_volume_write(CroftE2bCall *call, GError **error)
{
    const char *coding = croft_http_request_header(call->request, "Content-Encoding");

    if (coding != NULL && g_ascii_strcasecmp(coding, "identity") != 0)
        return croft_e2b_fail_unsupported(error, _("compressed uploads to a volume"),
                                          _("send the bytes as they are"));
    call->request->consume = consume;
    call->request->finish = finish;
    return add_creation_fields(call, error) && open_path(call, "file.write", error);
}
