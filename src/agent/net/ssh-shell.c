/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/net/ssh-shell.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/base/io.h"
#include "agent/net/tools.h"
#include "agent/process/spawn.h"
#include "channel/assignment.h"

/* Unless the image or the sandbox set it, sshd gave it the value that the preload made up. */
static void restore_variable(const char *name, const char *made_up, const char *value)
{
    const char *now = getenv(name);

    if (now == NULL || strcmp(now, made_up) == 0)
        setenv(name, value, true);
}

static const Account *find_own_account(void)
{
    CROFT_AUTO_BUFFER(request);
    Failure failure;

    croft_buffer_add_number(&request, "user", getuid());
    const Account *account = account_of_request(croft_buffer_fields(&request), &failure);
    if (account == NULL) {
        fprintf(stderr, "croft: %s\n", failure.message);
        _exit(SPAWN_CANNOT_RUN);
    }
    return account;
}

void ssh_shell_run(int argc, char **argv)
{
    bool is_login = argv[0][0] == '-';

    if (strcmp(basename(argv[0] + is_login), TOOLS_SHELL_NAME) != 0)
        return;

    const Account *account = find_own_account();
    const char *folder = getenv(CROFT_IMAGE_FOLDER);
    CROFT_AUTO_BUFFER(text);

    restore_variable("SHELL", TOOLS_SHELL, account->shell);
    if (access(account->home, F_OK) < 0)
        restore_variable("HOME", "/", account->home);
    if (folder != NULL)
        account_enter(account, account_locate(account, account->home, folder, &text));
    if (argc == 3 && strcmp(argv[2], TOOLS_SFTP_SERVER) == 0)
        tools_run((char *[]){TOOLS_SFTP_SERVER, NULL});

    argv[0] = text_join(&text, is_login ? "-" : "", basename(account->shell), NULL);
    execv(account->shell, argv);
    spawn_exit_without_shell(account->shell);
}
