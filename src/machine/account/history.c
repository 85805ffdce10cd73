/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/history.h"

#include "common/json.h"
#include "common/vardict.h"
#include "machine/account/redact.h"
#include "machine/base/journal.h"
#include "machine/base/operation.h"
#include "machine/records/history.h"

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
    CroftHistoryEntry entry = {
        .action = action,
        .detail = short_detail,
        .command = command,
        .truncated = truncated,
        .redacted = TRUE,
        .user = short_user,
        .cwd = short_cwd,
        .key = actor->key,
        .guest = actor->guest,
        .request_id = actor->request_id,
    };
    g_autoptr(GError) error = NULL;

    /* A command line may hold a secret, and the journal has more readers than the owner. */
    croft_journal_log(sandbox, "Sandbox %s: %s%s%s", sandbox, action, quoted != NULL ? " " : "",
                      quoted != NULL ? quoted : "");
    if (!croft_records_add_history(host, sandbox, &entry, &error))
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

static void add_command(GVariantBuilder *fields, const CroftHistoryEntry *entry)
{
    g_auto(GStrv) stored = parse_command(entry->command);
    gboolean truncated = FALSE;
    /* 0.1.0 stored them as they came. */
    g_auto(GStrv) words = entry->redacted
                              ? g_steal_pointer(&stored)
                              : croft_redact_command((const char **)stored,
                                                     CROFT_HISTORY_COMMAND_BYTES_MAX, &truncated);

    g_variant_builder_add_parsed(fields, "{'command', <%^as>}", words);
    if (truncated || entry->truncated)
        croft_vardict_add_flag(fields, "truncated", TRUE);
}

static GVariant *describe(const CroftHistoryEntry *entry, gboolean with_command)
{
    GVariantBuilder fields = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    croft_vardict_add_number(&fields, "id", entry->id);
    croft_vardict_add_time(&fields, "time", entry->time);
    croft_vardict_add_text(&fields, "action", entry->action);
    croft_vardict_add_text(&fields, "detail", entry->detail);
    croft_vardict_add_text(&fields, "user", entry->user);
    croft_vardict_add_text(&fields, "cwd", entry->cwd);
    croft_vardict_add_text(&fields, "key", entry->key);
    croft_vardict_add_text(&fields, "guest", entry->guest);
    croft_vardict_add_text(&fields, "requestId", entry->request_id);
    if (with_command && entry->command != NULL)
        add_command(&fields, entry);
    return g_variant_builder_end(&fields);
}

GVariant *croft_history_get(CroftHost *host, const CroftOwner *owner, const char *name,
                            gint64 limit, gint64 before, gboolean with_commands, GError **error)
{
    g_autofree char *sandbox = croft_records_find_in_history(host, owner, name, error);
    GVariantBuilder entries = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));

    if (sandbox == NULL)
        return NULL;

    g_autoptr(GPtrArray) records = croft_records_list_history(host, sandbox, before, limit, error);
    if (records == NULL)
        return NULL;
    for (guint i = records->len; i-- > 0;)
        g_variant_builder_add_value(&entries, describe(records->pdata[i], with_commands));
    return g_variant_builder_end(&entries);
}
