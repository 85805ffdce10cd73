/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/agent.h"
#include "agent/base/io.h"
#include "agent/boot/init.h"
#include "agent/net/launcher.h"
#include "agent/net/ssh-shell.h"
#include "agent/net/tools.h"

#define PORT_NAME "org.croft.agent.0"
#define PORT_CLASS "/sys/class/virtio-ports"
#define PORT_WAIT_STEP_US 10000
#define PORT_WAIT_STEPS 3000

/* By its name in sysfs, since udev's link comes late and not every image has udev. */
static int open_port(void)
{
    AUTO_DIR ports = opendir(PORT_CLASS);
    CROFT_AUTO_BUFFER(path);

    for (struct dirent *entry; ports != NULL && (entry = io_next_entry(ports)) != NULL;) {
        CROFT_AUTO_BUFFER(name);

        if (io_read_file(dirfd(ports), text_join(&path, entry->d_name, "/name", NULL), &name,
                         256) &&
            strcmp(croft_buffer_text(&name), PORT_NAME "\n") == 0)
            return open(text_join(&path, "/dev/", entry->d_name, NULL), O_RDWR | O_CLOEXEC);
    }
    return -1;
}

int main(int argc, char **argv)
{
    if (getpid() == 1 && strcmp(argv[0], "/init") == 0)
        init_run();
    if (argc > 0 && strcmp(basename(argv[0]), LAUNCHER_NAME) == 0)
        launcher_run(argv);
    if (argc > 0) {
        ssh_shell_run(argc, argv);
        tools_run(argv);
    }
    if (argc != 2 || strcmp(argv[1], "--serve") != 0) {
        fputs("croft-agent runs in a sandbox, and starts itself there: see croft-agent(8).\n",
              stderr);
        return 2;
    }

    int port = open_port();
    for (int i = 0; port < 0 && i < PORT_WAIT_STEPS; i++) {
        usleep(PORT_WAIT_STEP_US);
        port = open_port();
    }
    if (port < 0) {
        fputs("Cannot open the virtio port " PORT_NAME ".\n", stderr);
        return EXIT_FAILURE;
    }
    agent_serve(port, NULL);
    return EXIT_SUCCESS;
}
