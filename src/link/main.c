/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Only libc is linked, even for socket activation: there is one of these for each machine. */
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "link/link.h"
#include "link/state.h"

#define FIRST_ACTIVATED_FD 3

static bool has_one_socket(void)
{
    const char *pid = getenv("LISTEN_PID");
    const char *count = getenv("LISTEN_FDS");

    return pid != NULL && strtol(pid, NULL, 10) == getpid() && count != NULL &&
           strcmp(count, "1") == 0;
}

int main(int argc, char **argv)
{
    setlocale(LC_MESSAGES, "");
    bindtextdomain(GETTEXT_PACKAGE, LOCALEDIR);
    bind_textdomain_codeset(GETTEXT_PACKAGE, "UTF-8");
    textdomain(GETTEXT_PACKAGE);

    if (argc > 1 || !has_one_socket()) {
        fputs(_("croft-link takes no arguments, and is started by croft-link@.socket.\n"), stderr);
        return 2;
    }
    croft_link_serve(FIRST_ACTIVATED_FD);
    perror("poll");
    return EXIT_FAILURE;
}
