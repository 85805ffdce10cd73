/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/net/network.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <glob.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <netinet/ether.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/base/io.h"
#include "agent/base/paths.h"
#include "agent/net/netlink.h"

#define NICS "/sys/class/net/"
#define ASSIGNED_FILE AGENT_RUN_DIR "/network"

/* Each NIC is alone on its wire with the host, so all can have the same. */
static const struct in6_addr own_link_local = {{{0xfe, 0x80, [15] = 2}}};
static const struct in6_addr gateway6 = {{{0xfe, 0x80, [15] = 1}}};

/* Zeros stand for none. */
typedef struct {
    struct in_addr address, gateway;
    struct in6_addr address6;
} Addresses;

typedef struct {
    Addresses addresses;
    struct in_addr resolver;
    int nic; /* the index of the one that has them all, or 0 */
} Assigned;

static int control = -1, nic;

/* In a mapped file, so that an agent that was restarted still knows which address to remove. */
static Assigned *get_assigned(void)
{
    static Assigned fallback, *assigned;

    if (assigned != NULL)
        return assigned;
    AUTO_FD fd = open(agent_path(ASSIGNED_FILE), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    void *mapped = fd >= 0 && posix_fallocate(fd, 0, sizeof *assigned) == 0
                       ? mmap(NULL, sizeof *assigned, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                       : MAP_FAILED;
    assigned = mapped != MAP_FAILED ? mapped : &fallback;
    return assigned;
}

static void disable_autoconf(const char *name)
{
    static const char *const settings[][2] = {
        {"accept_ra", "0"}, {"accept_dad", "0"}, {"addr_gen_mode", "1"}};
    CROFT_AUTO_BUFFER(path);

    for (size_t i = 0; i < CROFT_COUNT(settings); i++)
        io_write_setting(
            AT_FDCWD, text_join(&path, "/proc/sys/net/ipv6/conf/", name, "/", settings[i][0], NULL),
            settings[i][1]);
}

/* The first interface with a device behind it. Fills in its name. */
static bool find_nic(struct ifreq *request)
{
    glob_t found;

    *request = (struct ifreq){.ifr_ifindex = nic};
    if (!agent_is_in_guest())
        return false;
    if (nic != 0 && ioctl(control, SIOCGIFNAME, request) == 0)
        return true;

    if (control < 0)
        control = netlink_open();
    if (glob(NICS "*/device", 0, NULL, &found) != 0)
        return false;
    const char *name = found.gl_pathv[0] + strlen(NICS);
    memcpy(request->ifr_name, name, CROFT_MIN(strcspn(name, "/"), IFNAMSIZ - 1));
    globfree(&found);
    if (ioctl(control, SIOCGIFINDEX, request) < 0)
        return false;
    nic = request->ifr_ifindex;
    disable_autoconf(request->ifr_name);
    return true;
}

static bool bring_nic_up(void)
{
    struct ifreq request;

    if (!find_nic(&request) || ioctl(control, SIOCGIFFLAGS, &request) < 0)
        return false;
    if (request.ifr_flags & IFF_UP)
        return true;
    request.ifr_flags |= IFF_UP;
    return ioctl(control, SIOCSIFFLAGS, &request) == 0;
}

void network_prepare(void)
{
    if (nic == 0)
        bring_nic_up();
    get_assigned();
}

static bool set_mac(CroftFields request, Failure *failure)
{
    const char *text = croft_fields_get(request, "mac");
    struct ether_addr address;
    struct ifreq change;

    if (text == NULL)
        return true;
    if (ether_aton_r(text, &address) == NULL)
        return fail(failure, "invalid_request", "mac is not an Ethernet address");
    if (find_nic(&change)) {
        change.ifr_hwaddr.sa_family = ARPHRD_ETHER;
        memcpy(change.ifr_hwaddr.sa_data, &address, sizeof address);
        ioctl(control, SIOCSIFHWADDR, &change);
    }
    return true;
}

#define SAME(a, b) (memcmp(&(a), &(b), sizeof(a)) == 0)

/* The new address comes first: a NIC that loses its last one loses its user's routes too. */
static void add_changes(CroftBuffer *batch, const Addresses *old, const Addresses *new)
{
    static const Addresses none;

    netlink_add_address(batch, nic, AF_INET, &new->address, 32);
    if (!SAME(new->gateway, none.gateway))
        netlink_set_default_route(batch, nic, AF_INET, &new->gateway, &new->address);
    if (!SAME(old->address, none.address) && !SAME(old->address, new->address))
        netlink_remove_address(batch, nic, AF_INET, &old->address, 32);

    if (!SAME(new->address6, none.address6)) {
        netlink_add_address(batch, nic, AF_INET6, &own_link_local, 64);
        netlink_add_address(batch, nic, AF_INET6, &new->address6, 128);
        netlink_set_default_route(batch, nic, AF_INET6, &gateway6, NULL);
    } else if (!SAME(old->address6, none.address6)) {
        netlink_remove_default_route(batch, nic, AF_INET6, &gateway6);
    }
    if (!SAME(old->address6, none.address6) && !SAME(old->address6, new->address6))
        netlink_remove_address(batch, nic, AF_INET6, &old->address6, 128);
}

static void set_addresses(const Addresses *wanted)
{
    Assigned *assigned = get_assigned();
    CROFT_AUTO_BUFFER(batch);

    if ((assigned->nic != 0 && assigned->nic == nic && SAME(assigned->addresses, *wanted)) ||
        !bring_nic_up())
        return;
    add_changes(&batch, &assigned->addresses, wanted);
    assigned->nic = netlink_send(control, &batch) ? nic : 0;
    assigned->addresses = *wanted;
}

static void set_resolver(struct in_addr address, const char *text)
{
    Assigned *assigned = get_assigned();
    CROFT_AUTO_BUFFER(file);

    if (!SAME(assigned->resolver, address) &&
        io_update(agent_path("/etc/resolv.conf"),
                  text_join(&file, "nameserver ", text, "\nsearch croft\n", NULL), 0644))
        assigned->resolver = address;
}

static bool get_address(CroftFields request, const char *name, int family, void *address,
                        Failure *failure)
{
    const char *text = croft_fields_get(request, name);

    return text == NULL || inet_pton(family, text, address) == 1 ||
           fail(failure, "invalid_request", "%s is not an IPv%d address", name,
                family == AF_INET ? 4 : 6);
}

bool network_apply(CroftFields request, Failure *failure)
{
    Addresses wanted = {0};

    if (!get_address(request, "address", AF_INET, &wanted.address, failure) ||
        !get_address(request, "gateway", AF_INET, &wanted.gateway, failure) ||
        !get_address(request, "address6", AF_INET6, &wanted.address6, failure) ||
        !set_mac(request, failure))
        return false;
    if (wanted.gateway.s_addr != 0)
        set_resolver(wanted.gateway, croft_fields_get(request, "gateway"));
    else
        wanted.gateway = get_assigned()->addresses.gateway;
    if (wanted.address.s_addr != 0)
        set_addresses(&wanted);
    return true;
}

void network_get_addresses(struct in_addr *address, struct in6_addr *address6)
{
    *address = get_assigned()->addresses.address;
    *address6 = get_assigned()->addresses.address6;
}

struct in_addr network_get_gateway(void)
{
    return get_assigned()->addresses.gateway;
}
