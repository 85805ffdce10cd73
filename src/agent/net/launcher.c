/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/net/launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/base/io.h"
#include "agent/net/address.h"
#include "agent/net/bundle.h"
#include "agent/process/spawn.h"
#include "channel/host-service.h"

void launcher_enable(void)
{
    static bool done;

    if (!done)
        done = symlink(AGENT_PROGRAM, agent_path(LAUNCHER_LINK)) == 0 || errno == EEXIST;
}

static bool fetch(int folder, Failure *failure)
{
    Address address = address_v4(CROFT_HOST_SERVICE_ADDRESS,
                                 croft_host_services[CROFT_HOST_SERVICE_COMMAND].port);
    AUTO_FD fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (connect(fd, &address.any, address_size(&address)) < 0)
        return fail(failure, "unavailable", "The host does not offer it now: %s", strerror(errno));
    return bundle_fetch(fd, folder, failure);
}

static bool prepare(const char *path, Failure *failure)
{
    mode_t mask = umask(077);
    struct stat status;

    mkdir(path, 0700);
    AUTO_FD folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0 || fstat(folder, &status) < 0 || flock(folder, LOCK_EX) < 0)
        return fail_errno(failure, "use", path);
    if (status.st_uid != geteuid())
        return fail(failure, "forbidden", "%s is another user's: remove it", path);

    bool ready = bundle_is_ready(folder) || fetch(folder, failure);
    umask(mask);
    return ready;
}

void launcher_run(char **argv)
{
    char folder[sizeof LAUNCHER_CACHE + 16];
    Failure failure;

    snprintf(folder, sizeof folder, LAUNCHER_CACHE "/%u", geteuid());
    if (prepare(folder, &failure)) {
        bundle_run(folder, LAUNCHER_NAME, NULL, argv);
        fail_errno(&failure, "run the loader in", folder);
    }
    fprintf(stderr, "croft: cannot get this command from the host. %s\n", failure.message);
    _exit(SPAWN_CANNOT_RUN);
}
