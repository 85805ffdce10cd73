/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/net/bundle.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/base/io.h"
#include "agent/files/tar.h"

#define READY "ready"
#define LOADER "loader"
#define SILENCE_MAX_SECONDS 60

static int source = -1;

static const uint8_t *receive(size_t *size, Failure *failure)
{
    static uint8_t bytes[128 * 1024];
    ssize_t n = TEMP_FAILURE_RETRY(read(source, bytes, sizeof bytes));

    if (n <= 0) {
        fail(failure, "unavailable", "The host did not send it: %s",
             strerror(n < 0 ? errno : ECONNRESET));
        return NULL;
    }
    *size = n;
    return bytes;
}

/* A part of a bundle is of no use, and takes memory. */
static void remove_files(int folder)
{
    AUTO_DIR files = fdopendir(openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));

    for (struct dirent *file; files != NULL && (file = io_next_entry(files)) != NULL;)
        unlinkat(folder, file->d_name, 0);
}

bool bundle_fetch(int host, int folder, Failure *failure)
{
    setsockopt(host, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){SILENCE_MAX_SECONDS},
               sizeof(struct timeval));
    source = host;
    if (tar_unpack(receive, folder, failure) &&
        (mkdirat(folder, READY, 0700) == 0 || fail_errno(failure, "make", READY)))
        return true;
    remove_files(folder);
    return false;
}

bool bundle_is_ready(int folder)
{
    return faccessat(folder, READY, F_OK, AT_EACCESS) == 0;
}

void bundle_run(const char *folder, const char *program, const char *preload, char **argv)
{
    CROFT_AUTO_BUFFER(loader);
    CROFT_AUTO_BUFFER(path);
    size_t count = 0;

    while (argv[count] != NULL)
        count++;

    const char *first[] = {text_join(&loader, folder, "/" LOADER, NULL),
                           "--library-path",
                           folder,
                           "--preload",
                           preload != NULL ? preload : "",
                           "--argv0",
                           argv[0],
                           text_join(&path, folder, "/", program, NULL)};
    char **words = croft_allocate(sizeof first + count * sizeof *argv);

    memcpy(mempcpy(words, first, sizeof first), argv + 1, count * sizeof *argv);
    /* The image's libraries were built for its own C library. */
    unsetenv("LD_PRELOAD");
    execv(words[0], words);
    free(words);
}
