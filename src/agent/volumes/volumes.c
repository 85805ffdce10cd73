/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/volumes/volumes.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/base/io.h"
#include "agent/base/priority.h"
#include "agent/process/spawn.h"
#include "agent/volumes/mount.h"
#include "agent/volumes/relay.h"

typedef struct Volume {
    struct Volume *next;
    Relay *relay;
    bool wants_mount;
    Failure failure; /* of the last try, unless its code is NULL */
    char text[];     /* ID:ro:PATH or ID:rw:PATH */
} Volume;

static Volume *volumes;

/* The paths that are yet to be unmounted, each with its NUL. */
static CroftBuffer dead_paths;

/* One child at a time unmounts those, and then mounts one volume. */
static struct {
    Watch result;
    Volume *volume;
    int device;
} child = {.device = -1};

static const char *path_of(const Volume *volume)
{
    return strchr(volume->text, '/');
}

static bool is_read_only(const char *text)
{
    return strstr(text, ":ro:/") != NULL;
}

static bool is_listed(CroftFields request, const Volume *volume)
{
    for (CroftField field; croft_fields_next_named(&request, "volume", &field);) {
        if (strcmp(field.value, volume->text) == 0)
            return true;
    }
    return false;
}

static void drop_unlisted(CroftFields request)
{
    for (Volume **link = &volumes, *volume; (volume = *link) != NULL;) {
        if (is_listed(request, volume)) {
            link = &volume->next;
            continue;
        }
        if (child.volume == volume)
            child.volume = NULL;
        croft_buffer_append(&dead_paths, path_of(volume), strlen(path_of(volume)) + 1);
        relay_free(volume->relay);
        *link = volume->next;
        free(volume);
    }
}

static Volume *find(const char *text)
{
    Volume *volume = volumes;

    while (volume != NULL && strcmp(volume->text, text) != 0)
        volume = volume->next;
    return volume;
}

static void want(const char *text)
{
    Volume *volume = find(text);

    if (volume == NULL) {
        volume = croft_allocate(sizeof *volume + strlen(text) + 1);
        volume->next = volumes;
        volume->relay = relay_new(is_read_only(text));
        memcpy(volume->text, text, strlen(text) + 1);
        volumes = volume;
    }
    volume->wants_mount = !relay_is_started(volume->relay) && child.volume != volume;
}

static Volume *find_wanting(void)
{
    Volume *volume = volumes;

    while (volume != NULL && !volume->wants_mount)
        volume = volume->next;
    return volume;
}

/* The result's code is a constant, and so means the same in the parent. */
static _Noreturn void run_child(int result)
{
    const Volume *volume = child.volume;
    Failure failure = {0};

    /* A copy of a device would keep a mount alive that the agent has let go of. */
    dup2(result, STDOUT_FILENO);
    dup2(child.device, STDIN_FILENO);
    closefrom(STDERR_FILENO + 1);
    for (size_t at = 0; at < dead_paths.size; at += strlen((char *)dead_paths.data + at) + 1)
        mount_remove_dead((char *)dead_paths.data + at);
    if (volume != NULL)
        mount_volume(STDIN_FILENO, "croft-volume", path_of(volume), is_read_only(volume->text),
                     &failure);
    io_write_all(STDOUT_FILENO, &failure, sizeof failure);
    _exit(0);
}

static void start_child(Volume *volume)
{
    int result[2] = {-1, -1};
    Failure failure = {0};
    pid_t pid = -1;

    /* It reads the whole table of mounts again at each change. */
    priority_lower_systemd();
    child.volume = volume;
    if (volume != NULL && (child.device = open(MOUNT_DEVICE, O_RDWR | O_CLOEXEC)) < 0)
        fail(&failure, "invalid_request",
             "A volume needs the module fuse, which this image's kernel lacks");
    else if (pipe2(result, O_CLOEXEC) < 0 || (pid = spawn_fork(NULL)) < 0)
        fail_errno(&failure, "start", "mount");
    if (pid == 0)
        run_child(result[1]);
    io_close(&result[1]);
    croft_buffer_free(&dead_paths);
    if (volume != NULL) {
        volume->wants_mount = false;
        volume->failure = failure;
    }
    if (pid > 0) {
        watch_open(&child.result, result[0], EPOLLIN);
        return;
    }
    child.volume = NULL;
    io_close(&result[0]);
    io_close(&child.device);
    loop_again();
}

static void finish_child(void)
{
    Failure failure = {"interrupted", "The mount was killed in the sandbox"};

    if (watch_read(&child.result, &failure, sizeof failure) < 0)
        return;
    if (child.volume != NULL && (child.volume->failure = failure).code == NULL) {
        relay_start(child.volume->relay, child.device);
        child.device = -1;
    }
    child.volume = NULL;
    io_close(&child.device);
    watch_close(&child.result);
    loop_again();
}

static bool has_work(void)
{
    return dead_paths.size > 0 || find_wanting() != NULL;
}

void volumes_pump(void)
{
    if (child.result.open)
        finish_child();
    if (!child.result.open && has_work())
        start_child(find_wanting());
    for (Volume *volume = volumes; volume != NULL; volume = volume->next)
        relay_pump(volume->relay);
}

static void end_when_done(Stream *stream)
{
    const Volume *volume = volumes;

    if (child.result.open || has_work())
        return;
    while (volume != NULL && volume->failure.code == NULL)
        volume = volume->next;
    if (volume != NULL)
        stream_fail(stream, &volume->failure);
    else
        stream_end(stream, NULL);
}

bool volumes_set(Stream *stream, CroftFields request, Failure *failure)
{
    static const StreamHandler handler = {.pump = end_when_done};
    CroftField field;

    for (CroftFields rest = request; croft_fields_next_named(&rest, "volume", &field);) {
        if (strstr(field.value, ":/") == NULL)
            return fail(failure, "invalid_request", "A volume must be given as ID:MODE:PATH");
    }
    drop_unlisted(request);
    while (croft_fields_next_named(&request, "volume", &field))
        want(field.value);
    stream->handler = &handler;
    return true;
}

bool volumes_serve(Stream *stream, CroftFields request, Failure *failure)
{
    const char *text = croft_fields_get(request, "volume");
    Volume *volume = text != NULL ? find(text) : NULL;

    if (volume == NULL)
        return fail(failure, "not_found", "That volume is not listed");
    relay_connect(volume->relay, stream);
    return true;
}

void volumes_clear(void)
{
    drop_unlisted((CroftFields){0});
}

void volumes_renew_sessions(void)
{
    for (Volume *volume = volumes; volume != NULL; volume = volume->next)
        relay_renew_session(volume->relay);
}

bool volumes_exist(void)
{
    return volumes != NULL;
}

bool volumes_are_busy(void)
{
    const Volume *volume = volumes;

    while (volume != NULL && !relay_is_busy(volume->relay))
        volume = volume->next;
    return volume != NULL;
}
