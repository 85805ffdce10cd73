/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An imported root's /etc/passwd, /etc/group and /etc/shadow. */
#include <glib/gi18n.h>

#include "job/root/root.h"

#define ACCOUNT "user"
#define FIRST_ID 1000
#define ROWS_MAX 10000
#define FIELDS_MAX 9

enum {
    NAME,
    PASSWORD,
    ID,
    GROUP
};

typedef struct {
    CroftTree *root;
    GPtrArray *users, *groups, *passwords; /* of GStrv */
} Accounts;

static void accounts_clear(Accounts *accounts)
{
    g_clear_pointer(&accounts->users, g_ptr_array_unref);
    g_clear_pointer(&accounts->groups, g_ptr_array_unref);
    g_clear_pointer(&accounts->passwords, g_ptr_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Accounts, accounts_clear)

static GPtrArray *load(CroftTree *root, const char *path, GError **error)
{
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    g_autoptr(GString) text = croft_tree_read_text(root, path, error);

    if (text == NULL)
        return NULL;
    for (char *rest = text->str, *line; (line = strsep(&rest, "\n")) != NULL;) {
        if (*line != '\0')
            g_ptr_array_add(rows, g_strsplit(line, ":", FIELDS_MAX));
        if (rows->len > ROWS_MAX) {
            croft_tar_refuse(error, _("its %s has more than %d lines"), path, ROWS_MAX);
            return NULL;
        }
    }
    return g_steal_pointer(&rows);
}

static gboolean save(CroftTree *root, const char *path, GPtrArray *rows, guint32 permissions,
                     GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);

    for (guint i = 0; i < rows->len; i++) {
        g_autofree char *line = g_strjoinv(":", rows->pdata[i]);
        g_string_append_printf(text, "%s\n", line);
    }
    return croft_tree_write_text(root, path, text->str, permissions, error);
}

/* Only among rows that go as far as GROUP. */
static GStrv find(GPtrArray *rows, guint column, const char *value)
{
    for (guint i = 0; i < rows->len; i++) {
        GStrv row = rows->pdata[i];

        if (g_strv_length(row) > GROUP && g_str_equal(row[column], value))
            return row;
    }
    return NULL;
}

G_GNUC_PRINTF(2, 3) static GStrv add_row(GPtrArray *rows, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_autofree char *line = g_strdup_vprintf(format, args);
    va_end(args);
    g_ptr_array_add(rows, g_strsplit(line, ":", FIELDS_MAX));
    return rows->pdata[rows->len - 1];
}

static gboolean is_id(const char *text)
{
    return g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT32 - 1, NULL, NULL);
}

static GStrv add_user(Accounts *accounts, const char *name, const char *id, const char *group,
                      GError **error)
{
    gboolean is_root = g_str_equal(id, "0");
    g_autofree char *home = is_root ? g_strdup("/root") : g_strconcat("/home/", name, NULL);
    gboolean has_bash = croft_tree_find(accounts->root, "bin/bash", S_IFREG) != NULL;

    if (croft_tree_find(accounts->root, home, 0) == NULL) {
        CroftInode *folder =
            croft_tree_make(accounts->root, home, S_IFDIR | (is_root ? 0700 : 0755), error);

        if (folder == NULL)
            return NULL;
        folder->uid = g_ascii_strtoull(id, NULL, 10);
        folder->gid = g_ascii_strtoull(group, NULL, 10);
    }
    if (find(accounts->groups, ID, group) == NULL && find(accounts->groups, NAME, name) == NULL)
        add_row(accounts->groups, "%s:x:%s:", name, group);
    if (find(accounts->passwords, NAME, name) == NULL)
        add_row(accounts->passwords, "%s:*:::::::", name);
    return add_row(accounts->users, "%s:x:%s:%s::%s:%s", name, id, group, home,
                   has_bash ? "/bin/bash" : "/bin/sh");
}

static gboolean add_usual_users(Accounts *accounts, GError **error)
{
    char id[16];

    if (find(accounts->users, ID, "0") == NULL && !add_user(accounts, "root", "0", "0", error))
        return FALSE;
    if (find(accounts->users, NAME, ACCOUNT) != NULL)
        return TRUE;
    for (guint number = FIRST_ID;; number++) {
        g_snprintf(id, sizeof id, "%u", number);
        if (find(accounts->users, ID, id) == NULL && find(accounts->groups, ID, id) == NULL)
            break;
    }
    return add_user(accounts, ACCOUNT, id, id, error) != NULL &&
           croft_tree_write_text(accounts->root, "etc/sudoers.d/" ACCOUNT,
                                 ACCOUNT " ALL=(ALL:ALL) NOPASSWD: ALL\n", 0440, error);
}

/* No password fits *, but unlike ! it does not make an sshd without PAM refuse keys. */
static void allow_keys(Accounts *accounts, const char *name)
{
    GStrv row = find(accounts->passwords, NAME, name);

    if (row != NULL && row[PASSWORD][0] == '!')
        g_strlcpy(row[PASSWORD], "*", sizeof "*");
}

static GStrv refuse_user(const char *wanted, GError **error)
{
    g_autofree char *quoted = croft_quote(wanted);

    croft_tar_refuse(error, _("it is to run as %s, and has no such user or group"), quoted);
    return NULL;
}

/* As in Docker, a number needs no account, and then has the group 0 unless one is given. */
static GStrv resolve(Accounts *accounts, const char *wanted, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(wanted, ":", 2);
    const char *name = *parts[0] != '\0' ? parts[0] : "0";
    const char *group = parts[1] != NULL && *parts[1] != '\0' ? parts[1] : NULL;
    GStrv user = find(accounts->users, is_id(name) ? ID : NAME, name);

    if (group != NULL && !is_id(group)) {
        GStrv row = find(accounts->groups, NAME, group);

        if (row == NULL)
            return refuse_user(wanted, error);
        group = row[ID];
    }
    if (user == NULL && !is_id(name))
        return refuse_user(wanted, error);
    if (user == NULL) {
        g_autofree char *made_up = g_strconcat(ACCOUNT, name, NULL);
        return add_user(accounts, made_up, name, group != NULL ? group : "0", error);
    }
    if (group != NULL) {
        g_free(user[GROUP]);
        user[GROUP] = g_strdup(group);
    }
    return user;
}

char *croft_accounts_adapt(CroftTree *root, const char *wanted, GError **error)
{
    g_auto(Accounts) accounts = {root};
    GStrv user = NULL;

    if ((accounts.users = load(root, "/etc/passwd", error)) == NULL ||
        (accounts.groups = load(root, "/etc/group", error)) == NULL ||
        (accounts.passwords = load(root, "/etc/shadow", error)) == NULL)
        return NULL;
    /* An account of our making could not become root without sudo. */
    if (wanted == NULL)
        wanted = find(accounts.users, NAME, ACCOUNT) != NULL ||
                         croft_tree_find(root, "usr/bin/sudo", S_IFREG) != NULL
                     ? ACCOUNT
                     : "0";
    if (!add_usual_users(&accounts, error) || (user = resolve(&accounts, wanted, error)) == NULL)
        return NULL;
    allow_keys(&accounts, "root");
    allow_keys(&accounts, ACCOUNT);
    if (!save(root, "/etc/passwd", accounts.users, 0644, error) ||
        !save(root, "/etc/group", accounts.groups, 0644, error) ||
        !save(root, "/etc/shadow", accounts.passwords, 0600, error))
        return NULL;
    return g_strdup(user[NAME]);
}
