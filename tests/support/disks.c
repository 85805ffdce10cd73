/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "support/disks.h"

#include "common/file.h"

char *croft_test_folder;

char *croft_test_shell(const char *folder, const char *format, ...)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *complaints = NULL;
    char *printed;
    int status;
    va_list args;

    va_start(args, format);
    g_autofree char *script = g_strdup_vprintf(format, args);
    va_end(args);

    g_autofree char *whole = g_strconcat("PATH=$PATH:/usr/sbin; ", script, NULL);
    char *argv[] = {"/bin/sh", "-ec", whole, NULL};
    croft_assert_ok(
        g_spawn_sync(folder, argv, NULL, 0, NULL, NULL, &printed, &complaints, &status, &error),
        error);
    ck_assert_msg(status == 0, "%.900s: %.900s%.900s", script, printed, complaints);
    return g_strchomp(printed);
}

void croft_test_folder_up(void)
{
    g_autoptr(GError) error = NULL;

    croft_test_folder = g_dir_make_tmp("croft-XXXXXX", &error);
    croft_assert_ok(croft_test_folder, error);
}

void croft_test_folder_down(void)
{
    g_autoptr(GError) error = NULL;

    croft_assert_ok(croft_file_remove_tree(croft_test_folder, &error), error);
    g_clear_pointer(&croft_test_folder, g_free);
}

int croft_test_open(const char *folder, const char *name, int flags)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *path = g_build_filename(folder, name, NULL);
    int fd = croft_file_open(path, flags, 0600, &error);

    croft_assert_ok(fd >= 0, error);
    return fd;
}

char *croft_test_chain_name(const char *const *chain)
{
    GString *name = g_string_new("'json:");
    guint count = g_strv_length((char **)chain);

    for (guint i = 0; i < count; i++)
        g_string_append_printf(
            name, "%s{\"driver\":\"%s\",\"file\":{\"driver\":\"file\",\"filename\":\"%s\"}",
            i > 0 ? ",\"backing\":" : "", i + 1 < count ? "qcow2" : "raw", chain[i]);
    for (guint i = 0; i < count; i++)
        g_string_append_c(name, '}');
    g_string_append_c(name, '\'');
    return g_string_free(name, FALSE);
}
