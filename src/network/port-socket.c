/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "network/port-socket.h"

#include <linux/filter.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "common/file.h"
#include "network/namespace.h"

/* Accepts only segments from @port, and no SYN. The filter's input starts at the TCP header. */
static gboolean lock_to_port(int fd, guint16 port)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_H | BPF_ABS, offsetof(struct tcphdr, th_sport)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, port, 0, 4),
        BPF_STMT(BPF_LD | BPF_B | BPF_ABS, offsetof(struct tcphdr, th_flags)),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, TH_SYN | TH_ACK),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, TH_SYN, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, G_MAXUINT32),
        BPF_STMT(BPF_RET | BPF_K, 0),
    };
    struct sock_fprog filter = {G_N_ELEMENTS(steps), steps};

    return setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter) == 0 &&
           setsockopt(fd, SOL_SOCKET, SO_LOCK_FILTER, &(int){1}, sizeof(int)) == 0;
}

int croft_port_socket_new(CroftEnforcer *enforcer, const char *machine, guint16 port,
                          char **address, GError **error)
{
    g_autofree char *found = croft_enforcer_find_address(enforcer, machine);
    g_autofree char *tap = croft_network_tap_name(machine);

    if (found == NULL) {
        croft_fail(error, CROFT_ERROR_NOT_FOUND, "Machine %s has no policy", machine);
        return -1;
    }

    croft_autofd int fd =
        croft_namespace_socket(enforcer->netns, AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0, error);
    if (fd < 0)
        return -1;
    if (setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, tap, strlen(tap)) < 0 ||
        !lock_to_port(fd, port)) {
        croft_fail_errno(error, "Cannot bind a socket to %s", tap);
        return -1;
    }
    *address = g_steal_pointer(&found);
    return g_steal_fd(&fd);
}
