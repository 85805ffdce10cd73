/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/image/script.h"

#include <glib/gi18n.h>

#include "common/json.h"
#include "machine/image/lines.h"

/* Where the archive has standard output, this marks the lines of JSON among those of the log. */
#define JSON_MARK '\x1e'
#define JSON_BYTES_MAX (256 << 10)
#define JSON_VALUES_MAX 1024

/* Generated from builder.sh. */
extern const char croft_builder_script[];

typedef struct {
    CroftBuild *build;
    CroftSpoolFile *archive;
    GString *json;    /* the unfinished line */
    gboolean in_json; /* of standard error */
    CroftLines log;
    GVariant *answer;
} Reader;

static void take_json(Reader *reader)
{
    g_autoptr(GVariant) object =
        croft_json_parse(reader->json->str, reader->json->len, JSON_VALUES_MAX, NULL);

    g_string_truncate(reader->json, 0);
    if (object == NULL || !g_variant_is_of_type(object, G_VARIANT_TYPE_VARDICT))
        return;

    const char *unit = croft_vardict_text(object, "unit");
    gboolean has_unit =
        unit != NULL && g_strv_contains((const char *[]){"bytes", "steps", NULL}, unit);
    CroftBuildProgress progress = {croft_vardict_text(object, "step"), has_unit ? unit : NULL,
                                   MAX(croft_vardict_number(object, "done"), 0),
                                   MAX(croft_vardict_number(object, "total"), 0)};
    gboolean is_progress = progress.step != NULL || has_unit;

    if (is_progress)
        croft_build_set_progress(reader->build, &progress);
    if (!is_progress || croft_vardict_text(object, "error") != NULL) {
        g_variant_unref(reader->answer);
        reader->answer = g_steal_pointer(&object);
    }
}

/* Takes bytes up to the end of a line, and returns how many. */
static gsize feed_json(Reader *reader, const guint8 *bytes, gsize length)
{
    const guint8 *end = memchr(bytes, '\n', length);
    gsize taken = end != NULL ? (gsize)(end - bytes) + 1 : length;

    if (reader->json->len <= JSON_BYTES_MAX)
        g_string_append_len(reader->json, (const char *)bytes, (gssize)taken);
    if (end != NULL) {
        take_json(reader);
        reader->in_json = FALSE;
    }
    return taken;
}

static gboolean on_stdout(const guint8 *bytes, gsize length, gpointer data, GError **error)
{
    Reader *reader = data;

    if (reader->archive != NULL)
        return croft_spool_file_append(reader->archive, bytes, length, error);
    for (gsize at = 0; at < length;)
        at += feed_json(reader, bytes + at, length - at);
    return TRUE;
}

static gboolean on_marked_stderr(const guint8 *bytes, gsize length, gpointer data, GError **error)
{
    Reader *reader = data;

    for (gsize at = 0; at < length;) {
        if (reader->in_json) {
            at += feed_json(reader, bytes + at, length - at);
            continue;
        }

        const guint8 *mark = memchr(bytes + at, JSON_MARK, length - at);
        gsize end = mark != NULL ? (gsize)(mark - bytes) : length;
        croft_build_log_output(reader->build, &reader->log, bytes + at, end - at, FALSE);
        reader->in_json = mark != NULL;
        at = end + 1;
    }
    return TRUE;
}

/* A guest may not claim the codes that speak for the host. */
static CroftError choose_code(const char *code)
{
    switch (croft_error_from_code(code)) {
    case CROFT_ERROR_INVALID_REQUEST:
    case CROFT_ERROR_FORBIDDEN:
    case CROFT_ERROR_NOT_FOUND:
    case CROFT_ERROR_TOO_LARGE:
    case CROFT_ERROR_UNAVAILABLE:
    case CROFT_ERROR_DISK_FULL:
        return croft_error_from_code(code);
    default:
        return CROFT_ERROR_INTERNAL;
    }
}

static gboolean check_end(const CroftRecord *end, GVariant *answer, const char *verb,
                          GError **error)
{
    gint64 status = croft_fields_get_number(end->fields, "exitCode", -1);
    const char *code = croft_vardict_text(answer, "error");
    const char *message = croft_vardict_text(answer, "message");

    if (status == 0)
        return TRUE;
    if (code == NULL || message == NULL)
        return croft_fail(error, CROFT_ERROR_INTERNAL,
                          _("The builder's \"%s\" ended with status %d: the log may tell why"),
                          verb, (int)status);

    g_autofree char *clean = croft_lines_clean(message);
    return croft_fail(error, choose_code(code), "%s", clean);
}

gboolean croft_script_call(CroftBuild *build, const CroftScriptCall *call, GVariant **answer,
                           GError **error)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_autoptr(GString) json = g_string_new(NULL);
    Reader reader = {build, call->archive, json,
                     .answer = g_variant_ref_sink(g_variant_new("a{sv}", NULL))};

    g_strv_builder_add_many(words, "/bin/bash", "-c", croft_builder_script, "builder", NULL);
    g_strv_builder_addv(words, (const char **)call->arguments);

    g_auto(GStrv) argv = g_strv_builder_end(words);
    CroftBuildExec exec = {
        {(const char *const *)argv, .user = "root"},     call->input, call->input_data, on_stdout,
        call->archive != NULL ? on_marked_stderr : NULL, &reader};
    g_autoptr(CroftRecord) end = croft_build_exec(build, &exec, error);
    g_autoptr(GVariant) last = reader.answer;

    croft_build_log_output(build, &reader.log, NULL, 0, TRUE);
    croft_lines_clear(&reader.log);
    if (end != NULL && answer != NULL)
        *answer = g_variant_ref(last);
    return end != NULL && check_end(end, last, call->arguments[0], error);
}

gboolean croft_script_do(CroftBuild *build, const char *verb, const char *input, GError **error)
{
    g_autoptr(GBytes) bytes = input != NULL ? g_bytes_new(input, strlen(input)) : NULL;
    CroftScriptCall call = {(const char *[]){verb, NULL},
                            input != NULL ? croft_input_from_bytes : NULL, &bytes};

    return croft_script_call(build, &call, NULL, error);
}
