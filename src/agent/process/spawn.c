/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/process/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/base/io.h"
#include "agent/process/environment.h"
#include "agent/process/login.h"

#define N_DEFAULTS 7

#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789 _-+=.,:/@"

/* Words that mean something of their own to bash, whatever program has the same name. */
static const char shell_words[] =
    " . : alias bg bind break builtin caller case cd command compgen complete compopt continue "
    "coproc declare dirs disown do done echo elif else enable esac eval exec exit export fc fg fi "
    "for function getopts hash help history if in jobs kill let local logout mapfile popd printf "
    "pushd pwd read readarray readonly return select set shift shopt source suspend test then time "
    "times trap type typeset ulimit umask unalias unset until wait while ";

/* All is worked out before the fork, after which each page that is touched costs a fault. */
typedef struct {
    char **argv;        /* NULL if it takes a shell */
    const char *script; /* NULL unless a shell was asked for */
    const char *folder;
    bool folder_is_default;
    Environment environment;
    CroftBuffer words, start_text, folder_text, own, defaults[N_DEFAULTS];
} Launch;

static void launch_clear(Launch *launch)
{
    free(launch->argv);
    environment_clear(&launch->environment);
    croft_buffer_free(&launch->words);
    croft_buffer_free(&launch->own);
    croft_buffer_free(&launch->start_text);
    croft_buffer_free(&launch->folder_text);
    for (size_t i = 0; i < N_DEFAULTS; i++)
        croft_buffer_free(&launch->defaults[i]);
}

static void choose_folder(Launch *launch, CroftFields request, const Account *account)
{
    const char *cwd = croft_fields_get(request, "cwd");

    launch->folder_is_default = cwd == NULL;
    launch->folder = account_folder(account, &launch->start_text);
    if (cwd != NULL)
        launch->folder = account_locate(account, launch->folder, cwd, &launch->folder_text);
}

static void note_own(Launch *launch, const char *entry)
{
    if (!environment_overrides(&launch->environment, entry))
        return;
    if (launch->own.size == 0)
        text_join(&launch->own, LOGIN_OWN_NAMES "=", NULL);
    else
        croft_buffer_append(&launch->own, " ", 1);
    croft_buffer_append(&launch->own, entry, strcspn(entry, "="));
}

static bool make_environment(Launch *launch, CroftFields request, const Account *account,
                             bool terminal, Failure *failure)
{
    Environment *environment = &launch->environment;
    CroftBuffer *text = launch->defaults;
    const char *own_path = NULL;
    CroftField field;

    environment_set(environment, text_join(text++, "HOME=", account->home, NULL));
    environment_set(environment, text_join(text++, "USER=", account->name, NULL));
    environment_set(environment, text_join(text++, "LOGNAME=", account->name, NULL));
    environment_set(environment, text_join(text++, "SHELL=", account->shell, NULL));
    environment_set(environment, text_join(text++, "PWD=", launch->folder, NULL));
    if (terminal)
        environment_set(environment, "TERM=xterm-256color");
    environment_load(environment);
    while (croft_fields_next_named(&request, "env", &field)) {
        if (field.value[0] == '=' || strchr(field.value, '=') == NULL)
            return fail(failure, "invalid_request", "A variable must be given as NAME=value");
        if (text_starts_with(field.value, "PATH="))
            own_path = field.value + strlen("PATH=");
        note_own(launch, field.value);
        environment_set(environment, field.value);
    }
    environment_set(environment, environment_make_path(environment, account->home, text++));
    /* By the time that a login shell could keep it, /etc/profile has replaced it. */
    if (own_path != NULL)
        environment_set(environment, text_join(text, LOGIN_OWN_PATH "=", own_path, NULL));
    if (launch->own.size > 0)
        environment_set(environment, croft_buffer_text(&launch->own));
    return true;
}

void spawn_list_variables(const Account *account, CroftBuffer *list)
{
    __attribute__((cleanup(launch_clear))) Launch launch = {0};
    Failure impossible;

    choose_folder(&launch, (CroftFields){0}, account);
    make_environment(&launch, (CroftFields){0}, account, false, &impossible);
    for (char **entry = launch.environment.entries; *entry != NULL; entry++)
        croft_buffer_append(list, *entry, strlen(*entry) + 1);
}

/* A command of plain words runs as a shell would run it, without the cost of starting one. */
static void split_plain_script(Launch *launch)
{
    const char *script = launch->script;
    size_t length = strlen(script), first = strcspn(script, " "), count = 0;

    if (first == 0 || strspn(script, PLAIN_CHARACTERS) != length || memchr(script, '=', first) ||
        environment_get(&launch->environment, "BASH_ENV") != NULL)
        return;
    char *rest = text_join(&launch->words, " ", script, " ", NULL);
    if (memmem(shell_words, sizeof shell_words, rest, first + 2) != NULL)
        return;

    launch->argv = croft_allocate((length / 2 + 2) * sizeof *launch->argv);
    for (char *word; (word = strsep(&rest, " ")) != NULL;) {
        if (*word != '\0')
            launch->argv[count++] = word;
    }
}

static bool make_arguments(Launch *launch, CroftFields request, Failure *failure)
{
    CroftFields rest = request;
    CroftField field;
    size_t count = 0;

    while (croft_fields_next_named(&rest, "arg", &field))
        count++;
    if (count == 0)
        return fail(failure, "invalid_request", "The command is empty");

    if (croft_fields_get_flag(request, "shell")) {
        if (count > 1)
            return fail(failure, "invalid_request", "A shell command must be one string");
        launch->script = croft_fields_get(request, "arg");
        split_plain_script(launch);
        return true;
    }
    launch->argv = croft_allocate((count + 1) * sizeof *launch->argv);
    for (count = 0; croft_fields_next_named(&request, "arg", &field);)
        launch->argv[count++] = (char *)field.value;
    return true;
}

/* The OOM score is reset around the fork, since writing it in the child's own /proc is far slower.
 */
pid_t spawn_fork(Cgroup *cgroup)
{
    static int score = -1;
    sigset_t none;

    if (score < 0 && agent_is_in_guest())
        score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    io_write_all(score, "0", 1);
    pid_t pid = cgroup_fork(cgroup);
    if (pid != 0) {
        int cause = errno;

        io_write_all(score, AGENT_OOM_SCORE, strlen(AGENT_OOM_SCORE));
        errno = cause;
        return pid;
    }
    signal(SIGPIPE, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    return 0;
}

static _Noreturn void cannot(const char *action, const char *subject, int status)
{
    dprintf(STDERR_FILENO, "croft: cannot %s %.512s: %s\n", action, subject, strerror(errno));
    _exit(status);
}

void spawn_exit_without_shell(const char *shell)
{
    if (errno != ENOENT)
        cannot("run", shell, SPAWN_CANNOT_RUN);
    dprintf(
        STDERR_FILENO,
        "croft: the sandbox has no shell (%s): use exec with a program and a list of arguments\n",
        shell);
    _exit(SPAWN_NOT_FOUND);
}

/* E2B's SDKs start every command and terminal so, whatever the image. */
static bool is_bash_login(char **argv)
{
    return strcmp(argv[0], "/bin/bash") == 0 && argv[1] != NULL && argv[2] != NULL &&
           ((strcmp(argv[1], "-l") == 0 && strcmp(argv[2], "-c") == 0) ||
            (strcmp(argv[1], "-i") == 0 && strcmp(argv[2], "-l") == 0));
}

/* Checks each path with stat() first, because an execve that fails is slow. Returns with errno set.
 */
static void execute(char **argv, const Environment *environment)
{
    const char *folders = environment_get(environment, "PATH");
    size_t name_size = strlen(argv[0]) + 1;
    char path[PATH_MAX];
    int cause = ENOENT;

    if (strchr(argv[0], '/') != NULL) {
        execvpe(argv[0], argv, environment->entries);
        return;
    }
    for (const char *end;; folders = end + 1) {
        end = strchrnul(folders, ':');
        size_t length = end - folders;
        struct stat status;

        if (length + name_size + 2 <= sizeof path) {
            char *at = length > 0 ? mempcpy(path, folders, length) : stpcpy(path, ".");
            memcpy(stpcpy(at, "/"), argv[0], name_size);
            if (stat(path, &status) == 0 && S_ISREG(status.st_mode)) {
                execvpe(path, argv, environment->entries);
                cause = errno;
            }
        }
        if (*end == '\0')
            break;
    }
    errno = cause;
}

static _Noreturn void run_child(const Launch *launch, const Account *account, const int stdio[3],
                                bool terminal)
{
    struct rlimit files;

    setsid();
    for (int fd = 0; fd < 3; fd++)
        dup2(stdio[fd], fd);
    if (terminal)
        ioctl(STDIN_FILENO, TIOCSCTTY, 0);
    if (!account_become(account))
        cannot("become", account->name, SPAWN_CANNOT_RUN);
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = CROFT_MIN(files.rlim_max, LOGIN_OPEN_FILES);
        setrlimit(RLIMIT_NOFILE, &files);
    }
    if (launch->folder_is_default ? !account_enter(account, launch->folder)
                                  : chdir(launch->folder) < 0)
        cannot("enter", launch->folder, SPAWN_CANNOT_RUN);

    if (launch->argv != NULL)
        execute(launch->argv, &launch->environment);
    if (launch->argv != NULL && errno == ENOENT && is_bash_login(launch->argv)) {
        launch->argv[0] = "/bin/sh";
        execute(launch->argv, &launch->environment);
        spawn_exit_without_shell("/bin/sh");
    }
    if (launch->script == NULL)
        cannot("run", launch->argv != NULL ? launch->argv[0] : "",
               errno == ENOENT ? SPAWN_NOT_FOUND : SPAWN_CANNOT_RUN);
    execle("/bin/bash", "bash", "-c", "--", launch->script, NULL, launch->environment.entries);
    execle("/bin/sh", "sh", "-c", "--", launch->script, NULL, launch->environment.entries);
    spawn_exit_without_shell("/bin/sh");
}

pid_t spawn_command(CroftFields request, const Account *account, const int stdio[3], bool terminal,
                    Cgroup *cgroup, Failure *failure)
{
    __attribute__((cleanup(launch_clear))) Launch launch = {0};

    choose_folder(&launch, request, account);
    if (!make_environment(&launch, request, account, terminal, failure) ||
        !make_arguments(&launch, request, failure))
        return -1;

    pid_t pid = spawn_fork(cgroup);
    if (pid == 0)
        run_child(&launch, account, stdio, terminal);
    if (pid < 0)
        fail_errno(failure, "start", croft_fields_get(request, "arg"));
    return pid;
}
