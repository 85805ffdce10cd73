/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* filesystem.Filesystem: file operations other than transfers and watches, and their answers. */
#include "gateway/e2b/filesystem.h"

#include <glib/gi18n.h>

#include "api/limits.h"
#include "common/json.h"
#include "common/quantity.h"
#include "gateway/backend/record-json.h"
#include "gateway/e2b/handlers.h"
#include "gateway/http/memory.h"

#define LIST_BYTES_MAX (32 * 1024 * 1024)

static char *format_permissions(char kind, guint mode)
{
    char *text = g_strdup("-rwxrwxrwx");

    text[0] = kind;
    for (guint i = 1; text[i] != '\0'; i++) {
        if ((mode & (01000U >> i)) == 0)
            text[i] = '-';
    }
    return text;
}

GVariant *croft_e2b_describe_metadata(const CroftRecord *record)
{
    GVariantDict metadata;
    CroftFields rest = record->fields;
    CroftField field;

    g_variant_dict_init(&metadata, NULL);
    while (croft_fields_next(&rest, &field)) {
        g_autofree char *key =
            g_str_equal(field.name, "metadata") ? g_utf8_make_valid(field.value, -1) : NULL;
        char *equals = key != NULL ? strchr(key, '=') : NULL;

        if (equals != NULL) {
            *equals = '\0';
            g_variant_dict_insert(&metadata, key, "s", equals + 1);
        }
    }
    return g_variant_dict_end(&metadata);
}

GVariant *croft_e2b_describe_entry(const CroftRecord *record)
{
    g_autoptr(GVariant) path = g_variant_ref_sink(croft_e2b_field(record, "path"));
    g_autofree char *name = g_path_get_basename(g_variant_get_string(path, NULL));
    const char *type = croft_fields_get(record->fields, "type");
    gboolean is_link = croft_fields_get(record->fields, "target") != NULL;
    gboolean is_folder = g_strcmp0(type, "directory") == 0;
    guint mode = (guint)(croft_fields_get_number(record->fields, "mode", 0) & 0777);
    const char *entry_type = is_folder ? "FILE_TYPE_DIRECTORY" : "FILE_TYPE_FILE";
    char kind = is_folder ? 'd' : '-';
    GVariantBuilder entry = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    if (is_link) {
        gboolean leads_on = croft_fields_get(record->fields, "resolved") != NULL;

        kind = 'L';
        if (g_strcmp0(type, "other") == 0)
            entry_type = "FILE_TYPE_SYMLINK";
        g_variant_builder_add(&entry, "{sv}", "isSymlink", g_variant_new_boolean(TRUE));
        g_variant_builder_add(&entry, "{sv}", "symlinkTarget",
                              croft_e2b_field(record, leads_on ? "resolved" : "target"));
    }
    g_variant_builder_add(&entry, "{sv}", "name", g_variant_new_string(name));
    g_variant_builder_add(&entry, "{sv}", "path", path);
    g_variant_builder_add(&entry, "{sv}", "type", g_variant_new_string(entry_type));
    croft_record_json_add_number(&entry, record, "size");
    g_variant_builder_add(&entry, "{sv}", "mode", g_variant_new_uint32(mode));
    g_variant_builder_add(&entry, "{sv}", "permissions",
                          g_variant_new_take_string(format_permissions(kind, mode)));
    g_variant_builder_add(&entry, "{sv}", "owner", croft_e2b_field(record, "owner"));
    g_variant_builder_add(&entry, "{sv}", "group", croft_e2b_field(record, "group"));
    if (croft_fields_get(record->fields, "metadata") != NULL)
        g_variant_builder_add(&entry, "{sv}", "metadata", croft_e2b_describe_metadata(record));

    gint64 time = croft_fields_get_number(record->fields, "modifiedAt", -1);
    g_autoptr(GDateTime) date = g_date_time_new_from_unix_utc(time / G_USEC_PER_SEC);
    if (time >= 0 && date != NULL)
        g_variant_builder_add(&entry, "{sv}", "modifiedTime",
                              g_variant_new_take_string(croft_time_format(time)));
    return g_variant_builder_end(&entry);
}

gboolean croft_e2b_add_path(CroftE2bCall *call, const char *member, const char *field,
                            GError **error)
{
    const char *path = croft_members_text(&call->read, call->body, member);

    g_variant_dict_insert(call->request->fields, field, "s",
                          path != NULL && *path != '\0' ? path : ".");
    return croft_members_check(&call->read, error) && croft_e2b_add_file_user(call, error);
}

static gboolean reply_entry(CroftE2bCall *call, const char *operation, GError **error)
{
    g_autoptr(CroftRecord) end = croft_e2b_perform(call, operation, error);

    if (end == NULL)
        return FALSE;
    if (croft_fields_get_flag(end->fields, "existed"))
        return croft_fail(error, CROFT_ERROR_NAME_TAKEN, _("The folder exists already"));
    croft_http_request_reply_named(call->request, SOUP_STATUS_OK, "entry",
                                   croft_e2b_describe_entry(end));
    return TRUE;
}

gboolean croft_e2b_stat(CroftE2bCall *call, GError **error)
{
    return croft_e2b_add_path(call, "path", "path", error) && reply_entry(call, "file.stat", error);
}

gboolean croft_e2b_make_dir(CroftE2bCall *call, GError **error)
{
    return croft_e2b_add_path(call, "path", "path", error) &&
           reply_entry(call, "file.mkdir", error);
}

gboolean croft_e2b_move(CroftE2bCall *call, GError **error)
{
    croft_members_need_text(&call->read, call->body, "source");
    croft_members_need_text(&call->read, call->body, "destination");
    return croft_e2b_add_path(call, "source", "path", error) &&
           croft_e2b_add_path(call, "destination", "to", error) &&
           reply_entry(call, "file.move", error);
}

gboolean croft_e2b_remove(CroftE2bCall *call, GError **error)
{
    const char *path = croft_members_text(&call->read, call->body, "path");

    if (path == NULL || *path == '\0')
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("\"path\" must say what to remove"));
    g_variant_dict_insert(call->request->fields, "recursive", "b", TRUE);
    if (!croft_e2b_add_path(call, "path", "path", error))
        return FALSE;

    /* In E2B, removing a path that does not exist succeeds. */
    g_autoptr(CroftRecord) end = croft_e2b_perform(call, "file.remove", error);
    if (end == NULL && !g_error_matches(*error, CROFT_ERROR, CROFT_ERROR_NOT_FOUND))
        return FALSE;
    g_clear_error(error);
    return croft_e2b_reply(call, SOUP_STATUS_OK, g_variant_new("a{sv}", NULL));
}

gboolean croft_e2b_reply_records(CroftE2bCall *call, const char *name,
                                 GVariant *(*describe)(const CroftRecord *), GError **error)
{
    /* As text, since an item takes ten times the memory as a variant. */
    g_autoptr(GString) json = g_string_new(NULL);

    if (name != NULL)
        g_string_printf(json, "{\"%s\":", name);
    g_string_append_c(json, '[');
    for (const char *comma = ""; json->len <= LIST_BYTES_MAX; comma = ",") {
        g_autoptr(CroftRecord) record = croft_guest_stream_next(call->guest, error);

        if (record == NULL ||
            !croft_memory_charge(call->request, CROFT_MEMORY_OUTPUT, json->len, error))
            return FALSE;
        if (record->type == CROFT_RECORD_END) {
            g_string_append(json, name != NULL ? "]}" : "]");
            croft_http_request_reply_bytes(call->request, SOUP_STATUS_OK, "application/json",
                                           json->str, json->len);
            return TRUE;
        }

        GVariant *item = describe(record);
        if (item == NULL)
            return croft_fail(error, CROFT_ERROR_INTERRUPTED,
                              _("The sandbox answered out of order"));
        croft_json_append(g_string_append(json, comma), item);
    }
    return croft_fail(error, CROFT_ERROR_TOO_LARGE,
                      _("The list is longer than %d MiB: list a smaller folder, or less deeply"),
                      LIST_BYTES_MAX >> 20);
}

static GBytes *produce(CroftHttpRequest *request, GError **error)
{
    return croft_guest_stream_read(((CroftE2bCall *)request->state)->guest, error);
}

gboolean croft_e2b_reply_file(CroftE2bCall *call, GError **error)
{
    g_autoptr(CroftRecord) info = croft_guest_stream_expect_info(call->guest, error);

    if (info == NULL)
        return FALSE;

    /* For a browser that follows a signed URL. */
    g_autofree char *name = g_path_get_basename(croft_e2b_query(call, "path"));
    g_autofree char *escaped = g_uri_escape_string(name, NULL, FALSE);
    g_autofree char *disposition = g_strconcat("attachment; filename*=UTF-8''", escaped, NULL);
    croft_http_request_set_header(call->request, "Content-Disposition", disposition);
    croft_http_request_reply_stream(call->request, "application/octet-stream", produce);
    return TRUE;
}

gboolean croft_e2b_list_dir(CroftE2bCall *call, GError **error)
{
    gint64 depth = croft_members_integer(&call->read, call->body, "depth", 0, G_MAXUINT32, 1);

    g_variant_dict_insert(call->request->fields, "depth", "x",
                          CLAMP(depth, 1, CROFT_LIST_DEPTH_MAX));
    return croft_e2b_add_path(call, "path", "path", error) &&
           croft_e2b_open(call, "file.list", NULL, error) &&
           croft_e2b_reply_records(call, "entries", croft_e2b_describe_entry, error);
}
