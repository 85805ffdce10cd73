/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/image/follow.h"

#include "api/limits.h"
#include "machine/image/build.h"

static GVariant *describe(const CroftBuildRecord *build)
{
    GVariantBuilder fields = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    croft_vardict_add_text(&fields, "id", build->id);
    croft_vardict_add_text(&fields, "kind", build->kind);
    croft_vardict_add_text(&fields, "name", build->name);
    croft_vardict_add_text(&fields, "source", build->source);
    croft_vardict_add_text(&fields, "state", build->state);
    croft_vardict_add_text(&fields, "step", build->progress.step);
    if (build->progress.unit != NULL) {
        croft_vardict_add_number(&fields, "done", build->progress.done);
        croft_vardict_add_number(&fields, "total", build->progress.total);
        croft_vardict_add_text(&fields, "unit", build->progress.unit);
    }
    croft_vardict_add_text(&fields, "error", build->error);
    croft_vardict_add_text(&fields, "message", build->message);
    croft_vardict_add_time(&fields, "createdAt", build->created_at);
    croft_vardict_add_time_unless_0(&fields, "endedAt", build->ended_at);
    return g_variant_builder_end(&fields);
}

GVariant *croft_build_describe(CroftHost *host, const CroftOwner *owner, const char *id,
                               GError **error)
{
    g_autoptr(CroftBuildRecord) build = croft_records_find_build(host, owner, id, error);

    return build != NULL ? describe(build) : NULL;
}

GVariant *croft_builds_describe(CroftHost *host, gint64 owner, GError **error)
{
    g_autoptr(GPtrArray) builds = croft_records_list_builds(host, owner, error);
    GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));

    if (builds == NULL)
        return NULL;
    for (guint i = 0; i < builds->len; i++)
        g_variant_builder_add_value(&list, describe(builds->pdata[i]));
    return g_variant_builder_end(&list);
}

/* The record is read first, so one that has ended has all its lines. */
static GVariant *read_log(CroftHost *host, const CroftOwner *owner, const char *id, gint64 after,
                          GError **error)
{
    g_autoptr(CroftBuildRecord) build = croft_records_find_build(host, owner, id, error);
    g_autoptr(GPtrArray) lines =
        build != NULL ? croft_records_get_lines(host, id, after, CROFT_PAGE_ROWS_MAX + 1, error)
                      : NULL;
    GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));

    if (lines == NULL)
        return NULL;
    for (guint i = 0; i < MIN(lines->len, CROFT_PAGE_ROWS_MAX); i++) {
        const CroftBuildLine *line = lines->pdata[i];
        g_autofree char *time = croft_time_format(line->time);

        g_variant_builder_add_parsed(&list, "{'number': <%x>, 'time': <%s>, 'text': <%s>}",
                                     line->number, time, line->text);
    }
    return g_variant_new_parsed("{'build': %v, 'lines': %v, 'done': <%b>}", describe(build),
                                g_variant_builder_end(&list),
                                build->ended_at != 0 && lines->len <= CROFT_PAGE_ROWS_MAX);
}

GVariant *croft_build_get_log(CroftHost *host, const CroftOwner *owner, const char *id,
                              gint64 after, GTimeSpan wait, GError **error)
{
    g_autoptr(CroftBuild) build = wait > 0 ? croft_builds_find(host, owner, id) : NULL;

    if (build != NULL) {
        guint64 version = croft_build_get_version(build);
        g_autoptr(GPtrArray) next = croft_records_get_lines(host, id, after, 1, error);

        if (next == NULL ||
            (next->len == 0 &&
             !croft_build_await_change(build, version, g_get_monotonic_time() + wait, error)))
            return NULL;
    }
    return read_log(host, owner, id, after, error);
}
