/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/process/login.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "agent/base/io.h"

/* First, so that it undoes only what /etc/profile did, and the other scripts build on it. */
#define SCRIPT_FILE "/etc/profile.d/00-croft.sh"
#define LIMITS_FILE "/etc/security/limits.d/00-croft.conf"

const char login_script[] =
    "# The image's and the sandbox's variables, but for those that the command was given itself.\n"
    "# croft-agent writes this file at each boot.\n"
    "export PATH=\"${HOME-}" ENVIRONMENT_PATH_AFTER_HOME "\"\n"
    "if [ -r " ENVIRONMENT_IMAGE_SCRIPT " ]; then\n"
    "    . " ENVIRONMENT_IMAGE_SCRIPT "\n"
    "fi\n"
    "if [ -r " ENVIRONMENT_FILE " ]; then\n"
    "    for _croft in ${" LOGIN_OWN_NAMES "-}; do\n"
    "        eval \"[ -z \\\"\\${$_croft+set}\\\" ] || _croft_$_croft=\\$$_croft\"\n"
    "    done\n"
    "    set -a\n"
    "    . " ENVIRONMENT_FILE "\n"
    "    set +a\n"
    "    for _croft in ${" LOGIN_OWN_NAMES "-}; do\n"
    "        eval \"$_croft=\\${_croft_$_croft-\\${$_croft-}}; unset _croft_$_croft\"\n"
    "    done\n"
    "    unset _croft\n"
    "fi\n"
    "PATH=${" LOGIN_OWN_PATH "-$PATH}\n";

/* Disks from 0.1.0 have these, which would run after our script and undo it. */
static const char *const replaced_scripts[] = {"/etc/profile.d/croft-00-image.sh",
                                               "/etc/profile.d/croft-env.sh"};

/* Half a script would break every login. */
static bool write_whole(const char *path, const char *text)
{
    if (io_update(path, text, 0644))
        return true;

    int cause = errno;
    unlink(path);
    errno = cause;
    return false;
}

bool login_install(void)
{
    char limits[160];

    /* PAM would put the limit back to 1,024. An image without it has no such folder. */
    snprintf(limits, sizeof limits,
             "# croft-agent writes this file at each boot.\n"
             "* soft nofile %d\nroot soft nofile %d\n",
             LOGIN_OPEN_FILES, LOGIN_OPEN_FILES);
    write_whole(LIMITS_FILE, limits);
    if (!write_whole(SCRIPT_FILE, login_script))
        return false;
    for (size_t i = 0; i < CROFT_COUNT(replaced_scripts); i++)
        unlink(replaced_scripts[i]);
    return true;
}
