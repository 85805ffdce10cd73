/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Preloaded into the tools that a guest gets from the host. A container's accounts were never
 * meant for logins: they are locked, have no shell or home, and sshd's own is missing. This shows
 * sshd accounts that it accepts, so that the image's files stay as they are.
 */
#include "agent/preload/accounts.h"

#include <nss.h>
#include <pwd.h>
#include <shadow.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "channel/assignment.h"

#define ENTRY_BYTES_MAX 16384
#define NOBODY 65534

/* The image's nsswitch.conf may name modules, which would be those of another C library. */
__attribute__((constructor)) static void use_built_in_lookups(void)
{
    static const char *const databases[] = {"passwd", "group", "initgroups", "protocols",
                                            "services"};

    for (size_t i = 0; i < sizeof databases / sizeof *databases; i++)
        __nss_configure_lookup(databases[i], "files");
    __nss_configure_lookup("hosts", "files dns");
}

struct passwd *getpwnam(const char *name)
{
    static struct passwd entry, unprivileged = {"sshd", "*", NOBODY, NOBODY, "", "/", "/bin/false"};
    static char text[ENTRY_BYTES_MAX];
    const char *user = getenv(PRELOAD_USER);
    char *shell = getenv(PRELOAD_SHELL);
    struct passwd *found = NULL;

    if (user != NULL && strcmp(name, CROFT_DEFAULT_USER) == 0)
        name = user;
    getpwnam_r(name, &entry, text, sizeof text, &found);
    if (shell == NULL)
        return found;
    if (found == NULL)
        return strcmp(name, unprivileged.pw_name) == 0 ? &unprivileged : NULL;

    entry.pw_passwd = "*";
    entry.pw_shell = shell;
    /* sshd would complain in each session. */
    if (access(entry.pw_dir, F_OK) < 0)
        entry.pw_dir = "/";
    return found;
}

/* So no account is locked or has expired. Passwords are never accepted. */
struct spwd *getspnam(const char *name)
{
    return NULL;
}

/* Debian 13's sshd would make a database of logins on the image's disk. */
int64_t wtmpdb_login(void);
int64_t wtmpdb_get_id(void);
int wtmpdb_logout(void);

int64_t wtmpdb_login(void)
{
    return 1;
}

int64_t wtmpdb_get_id(void)
{
    return 1;
}

int wtmpdb_logout(void)
{
    return 0;
}
