/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <glib/gi18n.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <systemd/sd-daemon.h>

#include "volume/server.h"

#define IDLE_EXIT (60 * G_TIME_SPAN_SECOND)

int main(int argc, char **argv)
{
    sigset_t stop;

    /* Not for characters: libarchive would convert and normalise files' names. */
    setlocale(LC_MESSAGES, "");
    bindtextdomain(GETTEXT_PACKAGE, LOCALEDIR);
    bind_textdomain_codeset(GETTEXT_PACKAGE, "UTF-8");
    textdomain(GETTEXT_PACKAGE);

    if (argc != 2 || sd_listen_fds(TRUE) != 1) {
        fputs(_("croft-volume takes a folder, and is started by croft-volume@.socket.\n"), stderr);
        return 2;
    }
    /* The servers of other volumes have the same user, and must not read this one's memory. */
    prctl(PR_SET_DUMPABLE, 0);
    sigemptyset(&stop);
    sigaddset(&stop, SIGTERM);
    sigprocmask(SIG_BLOCK, &stop, NULL);
    croft_volume_serve(argv[1], SD_LISTEN_FDS_START, signalfd(-1, &stop, SFD_CLOEXEC), IDLE_EXIT);
    return EXIT_SUCCESS;
}
