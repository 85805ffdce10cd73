/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/history.h"

#include <glib/gi18n.h>

#include "common/json.h"
#include "machine/account/redact.h"
#include "machine/base/journal.h"
#include "machine/base/operation.h"

#define TEXT_BYTES_MAX 1024

static char *shorten(const char *text, gsize most)
{
    return text != NULL ? g_utf8_make_valid(text, (gssize)strnlen(text, most)) : NULL;
}

static void add(CroftHost *host, const char *sandbox, const char *action, const char *detail,
                const char *command, gboolean truncated, const char *user, const char *cwd)
{
    g_autofree char *short_detail = shorten(detail, TEXT_BYTES_MAX);
    g_autofree char *short_user = shorten(user, TEXT_BYTES_MAX);
    g_autofree char *short_cwd = shorten(cwd, TEXT_BYTES_MAX);
    g_autofree char *quoted = detail != NULL ? croft_quote(detail) : NULL;
    const CroftActor *actor = croft_actor_get();
    g_autoptr(GError) error = NULL;

    /* A command line may hold a secret, and the journal has more readers than the owner. */
    croft_journal_log(sandbox, "Sandbox %s: %s%s%s", sandbox, action, quoted != NULL ? " " : "",
                      quoted != NULL ? quoted : "");
    if (!croft_database_write(
            host->records, CROFT_COMMIT_LAZY, &error,
            "INSERT INTO history (owner, sandbox, name, time, action, detail, command, truncated,"
            " user, cwd, key, guest, request, redacted)"
            " SELECT owner, id, name, ?, ?, ?, ?, nullif(?, 0), ?, ?,"
            " nullif(?, ''), nullif(?, ''), nullif(?, ''), TRUE FROM sandboxes WHERE id = ?",
            "xsssissssss", g_get_real_time(), action, short_detail, command, truncated, short_user,
            short_cwd, actor->key, actor->guest, actor->request_id, sandbox))
        g_message("The history of %s lacks an entry: %s", sandbox, error->message);
}

void croft_history_add(CroftHost *host, const char *sandbox, const char *action, const char *detail)
{
    add(host, sandbox, action, detail, NULL, FALSE, NULL, NULL);
}

void croft_history_add_command(CroftHost *host, const char *sandbox, const char *const *argv,
                               const char *user, const char *cwd, const char *detail)
{
    gboolean truncated;
    g_auto(GStrv) words = croft_redact_command(argv, CROFT_HISTORY_COMMAND_BYTES_MAX, &truncated);
    g_autofree char *command = croft_json_format(g_variant_new_strv((const char **)words, -1));

    add(host, sandbox, "exec", detail, command, truncated, user, cwd);
}

static GStrv parse_command(const char *json)
{
    g_autoptr(GVariant) words =
        croft_json_parse(json, strlen(json), CROFT_HISTORY_COMMAND_BYTES_MAX + 1, NULL);
    g_autoptr(GStrvBuilder) command = g_strv_builder_new();

    for (gsize i = 0; words != NULL && i < g_variant_n_children(words); i++) {
        g_autoptr(GVariant) word = NULL;

        g_variant_get_child(words, i, "v", &word);
        g_strv_builder_add(command, g_variant_get_string(word, NULL));
    }
    return g_strv_builder_end(command);
}

static void add_command(GVariantDict *entry, GVariant *row)
{
    g_auto(GStrv) stored = parse_command(croft_row_text(row, "command"));
    gboolean truncated = FALSE;
    /* 0.1.0 stored them as they came. */
    g_auto(GStrv) words = croft_row_number(row, "redacted")
                              ? g_steal_pointer(&stored)
                              : croft_redact_command((const char **)stored,
                                                     CROFT_HISTORY_COMMAND_BYTES_MAX, &truncated);

    g_variant_dict_insert(entry, "command", "^as", words);
    if (truncated || croft_row_number(row, "truncated"))
        g_variant_dict_insert(entry, "truncated", "b", TRUE);
}

static GVariant *describe(GVariant *row, gboolean with_command)
{
    g_auto(GVariantDict) entry = G_VARIANT_DICT_INIT(row);
    g_autofree char *time = croft_time_format(croft_row_number(row, "time"));

    g_variant_dict_insert(&entry, "time", "s", time);
    g_variant_dict_remove(&entry, "command");
    g_variant_dict_remove(&entry, "truncated");
    g_variant_dict_remove(&entry, "redacted");
    if (with_command && croft_row_text(row, "command") != NULL)
        add_command(&entry, row);
    return g_variant_dict_end(&entry);
}

static GVariant *find_sandbox(CroftHost *host, const CroftOwner *owner, const char *name,
                              GError **error)
{
    GVariant *row = croft_database_get(
        host->records, NULL,
        "SELECT coalesce("
        " (SELECT id FROM sandboxes WHERE (id = ?1 AND (owner = ?2 OR ?3))"
        "   OR (owner = ?2 AND name = ?1)),"
        " (SELECT sandbox FROM history WHERE sandbox = ?1 AND (owner = ?2 OR ?3) LIMIT 1),"
        " (SELECT sandbox FROM history WHERE owner = ?2 AND name = ?1 ORDER BY id DESC LIMIT 1)"
        ") AS id WHERE id NOT NULL",
        "sxi", name, owner->id, owner->is_root);
    g_autofree char *quoted = croft_quote(name);

    if (row != NULL && !croft_owner_sees(owner, croft_row_text(row, "id")))
        g_clear_pointer(&row, g_variant_unref);
    if (row == NULL)
        croft_fail(error, CROFT_ERROR_NOT_FOUND, _("There is no sandbox %s, and no history of one"),
                   quoted);
    return row;
}

GVariant *croft_history_get(CroftHost *host, const CroftOwner *owner, const char *name,
                            gint64 limit, gint64 before, gboolean with_commands, GError **error)
{
    g_autoptr(GVariant) sandbox = find_sandbox(host, owner, name, error);
    GVariantBuilder entries = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));

    if (sandbox == NULL)
        return NULL;

    g_autoptr(GPtrArray) rows = croft_database_query(
        host->records, error,
        "SELECT id, time, action, detail, command, truncated, redacted, user, cwd, key, guest,"
        " request AS requestId FROM history WHERE sandbox = ? AND id < ? AND time >= ? ORDER BY id "
        "DESC LIMIT ?",
        "sxxx", croft_row_text(sandbox, "id"), before, g_get_real_time() - CROFT_HISTORY_AGE_MAX,
        limit);
    if (rows == NULL)
        return NULL;
    for (guint i = rows->len; i-- > 0;)
        g_variant_builder_add_value(&entries, describe(rows->pdata[i], with_commands));
    return g_variant_builder_end(&entries);
}

gboolean croft_history_prune(CroftHost *host, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "DELETE FROM history WHERE time < ?", "x",
                                g_get_real_time() - CROFT_HISTORY_AGE_MAX);
}
