/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/process/account.h"

#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/base/io.h"
#include "agent/base/paths.h"
#include "agent/process/environment.h"

static const char *const files[] = {"/etc/passwd", "/etc/group"};

/* The last one that was asked for, and the state of the files it was read from. */
static Account cached;
static struct stat read_from[CROFT_COUNT(files)];

static char *duplicate(const char *text)
{
    return memcpy(croft_allocate(strlen(text) + 1), text, strlen(text) + 1);
}

static bool files_have_changed(void)
{
    bool changed = false;

    for (size_t i = 0; i < CROFT_COUNT(files); i++) {
        struct stat now = {0};

        stat(agent_path(files[i]), &now);
        changed |= now.st_ino != read_from[i].st_ino || now.st_size != read_from[i].st_size ||
                   memcmp(&now.st_ctim, &read_from[i].st_ctim, sizeof now.st_ctim) != 0;
        read_from[i] = now;
    }
    return changed;
}

static void forget(void)
{
    free(cached.name);
    free(cached.home);
    free(cached.shell);
    free(cached.groups);
    cached = (Account){0};
}

static bool matches(const struct passwd *entry, const char *wanted)
{
    char number[16];

    snprintf(number, sizeof number, "%u", entry->pw_uid);
    return strcmp(entry->pw_name, wanted) == 0 || strcmp(number, wanted) == 0;
}

static bool is_id(const char *text)
{
    return text[0] != '\0' && (text[0] != '0' || text[1] == '\0') &&
           text[strspn(text, "0123456789")] == '\0' && strtoull(text, NULL, 10) < (uid_t)-1;
}

static void remember(const struct passwd *entry)
{
    const char *shell = entry->pw_shell;
    bool is_usable = !text_ends_with(shell, "/nologin") && !text_ends_with(shell, "/false") &&
                     access(shell, X_OK) == 0;

    if (!is_usable)
        shell = access("/bin/bash", X_OK) == 0 ? "/bin/bash" : "/bin/sh";
    cached = (Account){duplicate(entry->pw_name),
                       duplicate(entry->pw_dir),
                       duplicate(shell),
                       entry->pw_uid,
                       entry->pw_gid,
                       .has_own_shell = is_usable};
}

static void read_user(const char *wanted)
{
    FILE *file = fopen(agent_path(files[0]), "re");
    struct passwd *entry = NULL;

    while (file != NULL && (entry = fgetpwent(file)) != NULL && !matches(entry, wanted))
        continue;
    if (entry != NULL)
        remember(entry);
    else if (strcmp(wanted, "root") == 0) /* so that a broken /etc/passwd can be repaired */
        remember(&(struct passwd){"root", .pw_dir = "/root", .pw_shell = "/bin/sh"});
    else if (is_id(wanted)) /* with the group and the home that Docker gives it */
        remember(&(struct passwd){(char *)wanted, .pw_uid = strtoul(wanted, NULL, 10),
                                  .pw_dir = "/", .pw_shell = ""});
    if (file != NULL)
        fclose(file);
}

static void add_group(gid_t gid)
{
    cached.groups = croft_reallocate(cached.groups, (cached.n_groups + 1) * sizeof gid);
    cached.groups[cached.n_groups++] = gid;
}

static void read_groups(void)
{
    FILE *file = fopen(agent_path(files[1]), "re");

    add_group(cached.gid);
    if (file == NULL)
        return;
    for (struct group *entry; (entry = fgetgrent(file)) != NULL;) {
        for (char **member = entry->gr_mem; member != NULL && *member != NULL; member++) {
            if (strcmp(*member, cached.name) == 0 && entry->gr_gid != cached.gid)
                add_group(entry->gr_gid);
        }
    }
    fclose(file);
}

const Account *account_of_request(CroftFields request, Failure *failure)
{
    const char *wanted = croft_fields_get(request, "user");

    if (wanted == NULL)
        wanted = environment_get(environment_of_image(), CROFT_IMAGE_USER);
    if (wanted == NULL)
        wanted = CROFT_DEFAULT_USER;
    if (!files_have_changed() && cached.name != NULL && strcmp(cached.name, wanted) == 0)
        return &cached;

    forget();
    read_user(wanted);
    if (cached.name == NULL) {
        fail(failure, "invalid_request", "The sandbox has no user \"%.64s\"", wanted);
        return NULL;
    }
    read_groups();
    return &cached;
}

bool account_become(const Account *account)
{
    if (!agent_is_in_guest() && account->uid == geteuid())
        return true;
    return setgroups(account->n_groups, account->groups) == 0 && setgid(account->gid) == 0 &&
           setuid(account->uid) == 0;
}

const char *account_locate(const Account *account, const char *folder, const char *path,
                           CroftBuffer *text)
{
    if (path[0] == '/')
        return path;
    if (path[0] == '~' && (path[1] == '/' || path[1] == '\0'))
        return text_join(text, account->home, path + 1, NULL);
    return text_join(text, folder, "/", path, NULL);
}

const char *account_folder(const Account *account, CroftBuffer *text)
{
    const char *folder = environment_get(environment_of_image(), CROFT_IMAGE_FOLDER);

    return folder != NULL ? account_locate(account, account->home, folder, text) : account->home;
}

bool account_enter(const Account *account, const char *folder)
{
    return chdir(folder) == 0 || chdir(account->home) == 0 || chdir("/") == 0;
}
