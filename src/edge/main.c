/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* croft-edge: prepares HAProxy's configuration and certificate, and reloads it. */
#include <fcntl.h>
#include <glib/gi18n.h>
#include <glib/gstdio.h>
#include <locale.h>
#include <netinet/in.h>
#include <sys/file.h>

#include "common/file.h"
#include "common/paths.h"
#include "edge/certificate.h"
#include "edge/config.h"
#include "edge/program.h"
#include "edge/reload.h"

#define EXIT_USAGE 2
/* As ExecCondition= reads them: nothing to do, and a failure. */
#define EXIT_UNCHANGED 1
#define EXIT_BROKEN 255

static gboolean has_ipv6(void)
{
    struct sockaddr_in6 address = {.sin6_family = AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    croft_autofd int probe = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    return probe >= 0 && bind(probe, (struct sockaddr *)&address, sizeof address) == 0;
}

/* Holds a lock from then on, since the timer may come during a start or a reload. */
static char *obtain_certificate(CroftSettings *settings, int *lock, GError **error)
{
    g_autofree char *folder = croft_path(CROFT_EDGE_DIR);

    *lock = croft_file_open(folder, O_RDONLY | O_DIRECTORY, 0, error);
    if (*lock < 0 || !croft_settings_load(settings, error) ||
        !croft_edge_check_settings(settings, error))
        return NULL;
    flock(*lock, LOCK_EX);
    return croft_certificate_obtain(settings, error);
}

/* The folder's group, which is HAProxy's, passes to what is made in it. */
static gboolean write_files(const char *folder, GHashTable *files, GError **error)
{
    GHashTableIter iter;
    gpointer name, text;

    if (!croft_file_remove_tree(folder, error))
        return FALSE;
    if (g_mkdir(folder, 0750) < 0)
        return croft_fail_errno(error, _("Cannot make %s"), folder);
    g_hash_table_iter_init(&iter, files);
    while (g_hash_table_iter_next(&iter, &name, &text)) {
        g_autofree char *path = g_build_filename(folder, name, NULL);

        if (!g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0640, error))
            return FALSE;
    }
    return TRUE;
}

/* The current configuration stays until HAProxy has validated the new one. */
static gboolean prepare(GError **error)
{
    g_autofree char *next = croft_path(CROFT_EDGE_DIR "/next");
    g_autofree char *current = croft_path(CROFT_EDGE_CURRENT_DIR);
    g_autofree char *config = g_build_filename(next, CROFT_EDGE_CONFIG_NAME, NULL);
    g_autofree char *certificate = g_build_filename(next, CROFT_EDGE_CERTIFICATE_NAME, NULL);
    g_autoptr(GError) warning = NULL;
    croft_autofd int lock = -1;
    CroftSettings settings;
    char *pem = obtain_certificate(&settings, &lock, error);

    if (pem == NULL)
        return FALSE;

    g_autoptr(GHashTable) files = croft_edge_files(&settings, has_ipv6());
    g_hash_table_insert(files, g_strdup(CROFT_EDGE_CERTIFICATE_NAME), pem);
    if (!write_files(next, files, error) || !croft_succeeds(error, "haproxy", "-c", "-f", config))
        return FALSE;
    if (settings.hosted_listen.count > 0 &&
        !croft_certificate_check(certificate, settings.hosted_domain, &warning))
        croft_print_cause(LOG_WARNING, "croft-edge: %s", warning->message);
    return croft_file_remove_tree(current, error) &&
           (g_rename(next, current) == 0 || croft_fail_errno(error, _("Cannot make %s"), current));
}

static int renew(GError **error)
{
    g_autofree char *path = croft_path(CROFT_EDGE_CURRENT_DIR "/" CROFT_EDGE_CERTIFICATE_NAME);
    croft_autofd int lock = -1;
    CroftSettings settings;
    g_autofree char *wanted = obtain_certificate(&settings, &lock, error);
    g_autofree char *in_use = NULL;

    if (wanted == NULL || !g_file_get_contents(path, &in_use, NULL, error))
        return EXIT_BROKEN;
    if (!g_str_equal(wanted, in_use))
        return EXIT_SUCCESS;
    if (settings.hosted_listen.count > 0 &&
        !croft_certificate_check(path, settings.hosted_domain, error))
        return EXIT_BROKEN;
    return EXIT_UNCHANGED;
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    int status = EXIT_USAGE;

    setlocale(LC_ALL, "");
    bindtextdomain(GETTEXT_PACKAGE, LOCALEDIR);
    bind_textdomain_codeset(GETTEXT_PACKAGE, "UTF-8");
    textdomain(GETTEXT_PACKAGE);
    umask(0027);

    if (argc == 2 && g_str_equal(argv[1], "prepare"))
        status = prepare(&error) ? EXIT_SUCCESS : EXIT_FAILURE;
    else if (argc == 2 && g_str_equal(argv[1], "renew"))
        status = renew(&error);
    else if (argc == 3 && g_str_equal(argv[1], "reload"))
        status = croft_edge_reload(argv[2], &error) ? EXIT_SUCCESS : EXIT_FAILURE;
    else
        g_printerr("%s\n", _("Usage: croft-edge prepare | renew | reload SOCKET"));
    if (error != NULL)
        croft_print_cause(LOG_ERR, "croft-edge: %s", error->message);
    return status;
}
