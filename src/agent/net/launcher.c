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
#include "agent/files/tar.h"
#include "agent/net/address.h"
#include "channel/host-service.h"

#define READY "ready"
#define SILENCE_MAX_SECONDS 60
#define STATUS_CANNOT_RUN 126

static int host = -1;

void launcher_enable(void)
{
    static bool done;

    if (!done)
        done = symlink(AGENT_PROGRAM, agent_path(LAUNCHER_LINK)) == 0 || errno == EEXIST;
}

static const uint8_t *receive(size_t *size, Failure *failure)
{
    static uint8_t bytes[128 * 1024];
    ssize_t n = TEMP_FAILURE_RETRY(read(host, bytes, sizeof bytes));

    if (n < 0) {
        fail(failure, "unavailable", "The host did not send it: %s", strerror(errno));
        return NULL;
    }
    *size = n;
    return bytes;
}

static bool fetch(int folder, Failure *failure)
{
    Address address = address_v4(CROFT_HOST_SERVICE_ADDRESS,
                                 croft_host_services[CROFT_HOST_SERVICE_COMMAND].port);
    AUTO_FD fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (connect(fd, &address.any, address_size(&address)) < 0)
        return fail(failure, "unavailable", "The host does not offer it now: %s", strerror(errno));
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){SILENCE_MAX_SECONDS},
               sizeof(struct timeval));
    host = fd;
    return tar_unpack(receive, folder, failure) &&
           (mkdirat(folder, READY, 0700) == 0 || fail_errno(failure, "make", READY));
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

    bool ready = faccessat(folder, READY, F_OK, AT_EACCESS) == 0 || fetch(folder, failure);
    umask(mask);
    return ready;
}

void launcher_run(int argc, char **argv)
{
    char folder[sizeof LAUNCHER_CACHE + 16], loader[sizeof folder + 16], program[sizeof loader];
    Failure failure;

    snprintf(folder, sizeof folder, LAUNCHER_CACHE "/%u", geteuid());
    snprintf(loader, sizeof loader, "%s/loader", folder);
    snprintf(program, sizeof program, "%s/" LAUNCHER_NAME, folder);
    if (prepare(folder, &failure)) {
        const char *first[] = {loader, "--library-path", folder, "--argv0", argv[0], program};
        char **words = croft_allocate(sizeof first + argc * sizeof *argv);

        memcpy(mempcpy(words, first, sizeof first), argv + 1, argc * sizeof *argv);
        execv(loader, words);
        fail_errno(&failure, "run", loader);
    }
    fprintf(stderr, "croft: cannot get this command from the host. %s\n", failure.message);
    _exit(STATUS_CANNOT_RUN);
}
