/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A path, a NUL, and an ignore file. A last line that matches everything must decide. */
#include "client/dockerignore.h"
#include "fuzz/support.h"

static gboolean is_sent(CroftDockerignore *rules, const char *path)
{
    g_autoptr(CroftDockerignoreFolder) folder = croft_dockerignore_top(rules);
    g_auto(GStrv) names = g_strsplit_set(path, "/", -1);
    gboolean is_excluded = FALSE;

    for (char **name = names; *name != NULL && folder != NULL; name++) {
        g_autoptr(CroftDockerignoreFolder) above = g_steal_pointer(&folder);

        is_excluded = croft_dockerignore_excludes(above, *name, &folder);
        g_assert_true(is_excluded || folder != NULL);
    }
    return !is_excluded;
}

static gboolean is_sent_with(const char *text, const char *last_line, const char *path)
{
    g_autofree char *whole = g_strconcat(text, "\n", last_line, NULL);
    g_autoptr(CroftDockerignore) rules = croft_dockerignore_parse(whole, NULL);

    return is_sent(rules, path);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *path = g_strndup(size > 0 ? (const char *)data : "", size);
    gsize used = MIN(strlen(path) + 1, size);
    g_autofree char *text = g_utf8_make_valid((const char *)data + used, (gssize)(size - used));
    g_autoptr(GError) error = NULL;
    g_autoptr(CroftDockerignore) rules = croft_dockerignore_parse(text, &error);

    fuzz_assert_outcome(rules != NULL, error);
    if (rules == NULL || *path == '\0')
        return 0;
    g_assert_true(is_sent(rules, path) == is_sent_with(text, "#**", path));
    g_assert_true(is_sent_with(text, "!**", path));
    g_assert_false(is_sent_with(text, "**", path));
    return 0;
}
