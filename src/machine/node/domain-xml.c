/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/node/domain-xml.h"

#include <libxml/tree.h>

#include "common/network.h"
#include "machine/node/hypervisor.h"
#include "machine/node/shares.h"

#define QEMU_NAMESPACE "http://libvirt.org/schemas/domain/qemu/1.0"
/*
 * Without a bound, one emulated guest's translation cache can pass 700 MiB. A browser overflows the
 * small one again and again, and each time all is translated anew.
 */
#define TRANSLATION_CACHE_MIB(memory) ((memory) < 2 * CROFT_GIB ? "64" : "256")
/* Free pages that a processor keeps at hand are never reported: by default, a twentieth of all. */
#define KERNEL_LINE                                                                                \
    "root=/dev/vda rw console=ttyS0 loglevel=4 systemd.show_status=yes panic=-1 "                  \
    "cryptomgr.notests no_timer_check sysctl.vm.percpu_pagelist_high_fraction=512"
/*
 * An emulated processor does not speculate, and mitigations cost most there. QEMU translates a
 * program again for each address that it is loaded at, so ASLR slows every start fourfold.
 */
#define KERNEL_LINE_EMULATED KERNEL_LINE " mitigations=off norandmaps"

/* Adds an element with @text, which may be NULL, and the attributes given as pairs. */
G_GNUC_NULL_TERMINATED static xmlNode *add(xmlNode *parent, const char *name, const char *text, ...)
{
    xmlNode *node = xmlNewTextChild(parent, NULL, BAD_CAST name, BAD_CAST text);
    va_list args;

    va_start(args, text);
    for (const char *key; (key = va_arg(args, const char *)) != NULL;)
        xmlNewProp(node, BAD_CAST key, BAD_CAST va_arg(args, const char *));
    va_end(args);
    return node;
}

static xmlNode *add_empty(xmlNode *parent, const char *name)
{
    return add(parent, name, NULL, NULL);
}

/* A file that many machines share must not be given to the user id of one. */
static void keep_owner(xmlNode *source)
{
    add(source, "seclabel", NULL, "model", "dac", "relabel", "no", NULL);
}

static char *make_kernel_line(const CroftDomain *domain)
{
    const char *line = domain->kvm ? KERNEL_LINE : KERNEL_LINE_EMULATED;

    if (domain->nesting == NULL)
        return g_strdup(line);
    /* For the guest's systemd: its udev looks at no processors. */
    return g_strconcat(line, " modules_load=",
                       g_str_equal(domain->nesting, "vmx") ? "kvm_intel" : "kvm_amd", NULL);
}

static void add_system(xmlNode *root, const CroftDomain *domain)
{
    g_autofree char *name = g_strconcat(CROFT_DOMAIN_PREFIX, domain->machine, NULL);
    g_autofree char *memory = g_strdup_printf("%" G_GINT64_FORMAT, domain->size.memory);
    g_autofree char *cpus = g_strdup_printf("%" G_GINT64_FORMAT, domain->size.cpus);
    /* The group opens /dev/kvm and, by our tmpfiles.d entry, libvirt's state folder. */
    g_autofree char *label = g_strdup_printf("+%u:kvm", domain->user);

    add(root, "name", name, NULL);
    add(root, "memory", memory, "unit", "b", NULL);
    /* Merged pages would let one guest learn what another holds. */
    add_empty(add_empty(root, "memoryBacking"), "nosharepages");
    add(root, "vcpu", cpus, NULL);
    add(add_empty(root, "resource"), "partition", CROFT_PARTITION, NULL);

    xmlNode *os = add_empty(root, "os");
    add(os, "type", "hvm", "arch", "x86_64", "machine", CROFT_MACHINE_TYPE, NULL);
    if (domain->kernel != NULL) {
        g_autofree char *line = make_kernel_line(domain);

        add(os, "kernel", domain->kernel, NULL);
        add(os, "initrd", domain->initrd, NULL);
        add(os, "cmdline", line, NULL);
    }

    /* The guest's own clock stands still in a pause, so a paused guest's device state does too. */
    xmlNode *clock = add(root, "clock", NULL, "offset", "utc", NULL);
    add(clock, "timer", NULL, "name", "rtc", "track", "guest", NULL);

    /* A reboot is a new domain: a clone has no kernel to load. */
    add(root, "on_reboot", "destroy", NULL);
    /* libvirt hands QEMU its own folders only if it may relabel. See keep_owner() for ours. */
    add(add(root, "seclabel", NULL, "type", "static", "model", "dac", "relabel", "yes", NULL),
        "label", label, NULL);
    if (domain->profile_uuid == NULL)
        return;

    g_autofree char *profile = g_strconcat("libvirt-", domain->profile_uuid, NULL);
    add(root, "uuid", domain->profile_uuid, NULL);
    add(add(root, "seclabel", NULL, "type", "static", "model", "apparmor", "relabel", "no", NULL),
        "label", profile, NULL);
}

static gboolean hides_counters(const CroftDomain *domain)
{
    return domain->kvm && domain->layout >= CROFT_LAYOUT_BALLOON;
}

static void add_processor(xmlNode *root, const CroftDomain *domain)
{
    /* x86-64-v2, which current software expects. More would be slower to emulate. */
    static const char *const emulated[] = {"ssse3", "sse4.1", "sse4.2", "popcnt", "lahf_lm"};
    g_autofree char *cores = g_strdup_printf("%" G_GINT64_FORMAT, domain->size.cpus);
    xmlNode *features = add_empty(root, "features");
    xmlNode *cpu = add(root, "cpu", NULL, "mode", domain->kvm ? "host-passthrough" : "custom",
                       "check", "none", NULL);

    add_empty(features, "acpi");
    add_empty(features, "apic");
    add(cpu, "topology", NULL, "sockets", "1", "cores", cores, "threads", "1", NULL);
    /* The host's processor would bring these along. */
    if (domain->kvm && domain->nesting == NULL) {
        add(cpu, "feature", NULL, "policy", "disable", "name", "vmx", NULL);
        add(cpu, "feature", NULL, "policy", "disable", "name", "svm", NULL);
    }
    if (hides_counters(domain)) {
        add(features, "pmu", NULL, "state", "off", NULL);
        add(cpu, "feature", NULL, "policy", "disable", "name", "perfctr_core", NULL);
    }
    if (domain->kvm)
        return;
    add(add_empty(features, "tcg"), "tb-cache", TRANSLATION_CACHE_MIB(domain->size.memory), "unit",
        "MiB", NULL);
    add(cpu, "model", "qemu64", NULL);
    for (gsize i = 0; i < G_N_ELEMENTS(emulated); i++)
        add(cpu, "feature", NULL, "policy", "require", "name", emulated[i], NULL);
    if (domain->nesting != NULL)
        add(cpu, "feature", NULL, "policy", "require", "name", domain->nesting, NULL);
}

static void add_slot(xmlNode *device, const char *slot)
{
    add(device, "address", NULL, "type", "pci", "domain", "0", "bus", "0", "slot", slot, "function",
        "0", NULL);
}

/* Every format and parent is stated, so nothing is read from a file that a QEMU has written. */
static void add_disk(xmlNode *devices, const char *const *files)
{
    xmlNode *disk = add(devices, "disk", NULL, "type", "file", "device", "disk", NULL);
    xmlNode *layer = disk;

    /* On a full host the guest waits, rather than being told that its writes were lost. */
    add(disk, "driver", NULL, "name", "qemu", "type", "qcow2", "discard", "unmap", "error_policy",
        "enospace", NULL);
    keep_owner(add(disk, "source", NULL, "file", files[0], NULL));
    for (files++; *files != NULL; files++) {
        layer = add(layer, "backingStore", NULL, "type", "file", NULL);
        add(layer, "format", NULL, "type", files[1] != NULL ? "qcow2" : "raw", NULL);
        keep_owner(add(layer, "source", NULL, "file", *files, NULL));
    }
    add_empty(layer, "backingStore");
    add(disk, "target", NULL, "dev", "vda", "bus", "virtio", NULL);
    add_slot(disk, "3");
}

/* libvirt makes the tap, which then lasts only as long as QEMU has it open. */
static void add_nic(xmlNode *devices, const char *machine)
{
    xmlNode *nic = add(devices, "interface", NULL, "type", "ethernet", NULL);
    g_autofree char *tap = croft_network_tap_name(machine);

    add(nic, "target", NULL, "dev", tap, NULL);
    add(nic, "model", NULL, "type", "virtio", NULL);
    /* vhost-net would have the host's kernel read the guest's rings. */
    add(nic, "driver", NULL, "name", "qemu", NULL);
    add(nic, "rom", NULL, "enabled", "no", NULL);
    add_slot(nic, "5");
}

static void add_devices(xmlNode *root, const CroftDomain *domain)
{
    xmlNode *devices = add_empty(root, "devices");

    add_disk(devices, domain->disks);
    add_nic(devices, domain->machine);
    add(devices, "controller", NULL, "type", "usb", "model", "none", NULL);
    add_slot(add(devices, "controller", NULL, "type", "virtio-serial", "ports", "2", NULL), "4");

    xmlNode *channel = add(devices, "channel", NULL, "type", "unix", NULL);
    keep_owner(add(channel, "source", NULL, "mode", "bind", "path", domain->channel, NULL));
    add(channel, "target", NULL, "type", "virtio", "name", "org.croft.agent.0", NULL);
    keep_owner(add(add(devices, "serial", NULL, "type", "file", NULL), "source", NULL, "path",
                   domain->console, "append", "on", NULL));

    /* It is never inflated. The guest reports what it has freed, and QEMU drops those pages. */
    if (domain->layout >= CROFT_LAYOUT_BALLOON)
        add_slot(
            add(devices, "memballoon", NULL, "model", "virtio", "freePageReporting", "on", NULL),
            "6");
    else
        add(devices, "memballoon", NULL, "model", "none", NULL);
}

static void add_option(xmlNode *line, const char *option, const char *value)
{
    add(line, "arg", NULL, "value", option, NULL);
    add(line, "arg", NULL, "value", value, NULL);
}

static void add_variable(xmlNode *line, const char *name, const char *value)
{
    add(line, "env", NULL, "name", name, "value", value, NULL);
}

static void add_ram(xmlNode *line, const CroftDomain *domain)
{
    g_autoptr(GString) path = g_string_new(domain->ram);

    g_string_replace(path, ",", ",,", 0);
    g_autofree char *backend = g_strdup_printf(
        "memory-backend-file,id=ram,mem-path=%s,size=%" G_GINT64_FORMAT ",share=off", path->str,
        domain->size.memory);
    add_option(line, "-object", backend);
    add_option(line, "-machine", "memory-backend=ram");
    add_variable(line, "CROFT_READ_ONLY_RAM", domain->ram);
}

static void add_command_line(xmlNode *line, const CroftDomain *domain)
{
    /* Device state that is saved alone has neither of these sections. */
    add_option(line, "-global", "migration.send-configuration=off");
    add_option(line, "-machine", "suppress-vmdesc=on");
    /* A routed tap has no switch to announce to, and announcing would keep a new guest busy. */
    add_option(line, "-global", "migration.announce-rounds=0");
    add_option(line, "-global", "virtio-net-pci.guest_announce=off");
    /* A dropped page reads as the template's. Told so, a guest that needs zeros reports none. */
    if (domain->layout >= CROFT_LAYOUT_BALLOON)
        add_option(line, "-global", "virtio-balloon-device.page-poison=off");
    add_variable(line, "LD_PRELOAD", PKGLIBEXECDIR "/croft-qemu-preload.so");
    if (hides_counters(domain))
        add_variable(line, "CROFT_NO_COUNTERS", "1");
    if (domain->ram != NULL)
        add_ram(line, domain);
    if (domain->incoming)
        add_option(line, "-incoming", "defer");
}

static void add_for_qemu(xmlNode *root, const CroftDomain *domain)
{
    xmlNs *qemu = xmlNewNs(root, BAD_CAST QEMU_NAMESPACE, BAD_CAST "qemu");

    add_command_line(xmlNewChild(root, qemu, BAD_CAST "commandline", NULL), domain);
    if (domain->skips_probe)
        add(xmlNewChild(root, qemu, BAD_CAST "capabilities", NULL), "del", NULL, "capability",
            CROFT_PROBE_CAPABILITY, NULL);
}

char *croft_domain_xml(const CroftDomain *domain)
{
    xmlDoc *document = xmlNewDoc(BAD_CAST "1.0");
    xmlNode *root = xmlNewNode(NULL, BAD_CAST "domain");
    xmlChar *text;
    int length;

    xmlDocSetRootElement(document, root);
    xmlNewProp(root, BAD_CAST "type", BAD_CAST(domain->kvm ? "kvm" : "qemu"));
    add_system(root, domain);
    add_processor(root, domain);
    add_devices(root, domain);
    add_for_qemu(root, domain);
    xmlDocDumpFormatMemoryEnc(document, &text, &length, "UTF-8", TRUE);

    char *xml = g_strndup((const char *)text, length);
    xmlFree(text);
    xmlFreeDoc(document);
    return xml;
}
