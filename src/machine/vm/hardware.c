/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/vm/hardware.h"

#include <fcntl.h>
#include <glib/gi18n.h>

#include "common/file.h"

/* Names the model in domain-xml.c: change them together. */
#define EMULATED_CPU "qemu64-v2"

static char *cpuinfo_value(const char *cpuinfo, const char *key)
{
    g_autofree char *pattern = g_strdup_printf("^%s[ \t]*:[ \t]*(.*)$", key);
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;

    return g_regex_match(regex, cpuinfo, 0, &match) ? g_match_info_fetch(match, 1) : g_strdup("");
}

gboolean croft_cpuinfo_has_virtualization(const char *cpuinfo)
{
    g_autofree char *flags = cpuinfo_value(cpuinfo, "flags");

    return g_regex_match_simple("(^| )(vmx|svm)( |$)", flags, 0, 0);
}

char *croft_cpuinfo_fingerprint(const char *cpuinfo)
{
    g_autofree char *vendor = cpuinfo_value(cpuinfo, "vendor_id");
    g_autofree char *family = cpuinfo_value(cpuinfo, "cpu family");
    g_autofree char *model = cpuinfo_value(cpuinfo, "model");
    g_autofree char *flags = cpuinfo_value(cpuinfo, "flags");
    g_autofree char *sum = g_compute_checksum_for_string(G_CHECKSUM_SHA256, flags, -1);

    return g_strdup_printf("%s-%s-%s-%.16s", vendor, family, model, sum);
}

static char *read_or_empty(const char *path)
{
    char *text = NULL;

    return g_file_get_contents(path, &text, NULL, NULL) ? g_strstrip(text) : g_strdup("");
}

static gboolean allows_nesting(void)
{
    CroftSettings settings;

    return croft_settings_load(&settings, NULL) && settings.allow_nesting;
}

/* The emulator has svm whatever the host's processor is. */
static void offer_nesting(CroftHardware *hardware, const char *cpuinfo)
{
    g_autofree char *flags = cpuinfo_value(cpuinfo, "flags");
    g_autofree char *cpu = g_strconcat(hardware->cpu, "+nesting", NULL);
    gboolean is_intel = hardware->kvm && g_regex_match_simple("(^| )vmx( |$)", flags, 0, 0);

    hardware->nesting = is_intel ? "vmx" : "svm";
    hardware->cpu = g_intern_string(cpu);
}

static void detect(CroftHardware *hardware)
{
    g_autofree char *cpuinfo = read_or_empty("/proc/cpuinfo");
    g_autofree char *fingerprint = croft_cpuinfo_fingerprint(cpuinfo);
    /* The flags come first: some hosts have a /dev/kvm without them, on which guests hang. */
    gboolean capable = croft_cpuinfo_has_virtualization(cpuinfo);
    croft_autofd int fd = capable ? open("/dev/kvm", O_RDWR | O_CLOEXEC) : -1;

    hardware->kvm = fd >= 0;
    if (!hardware->kvm)
        hardware->no_kvm_reason =
            capable ? _("/dev/kvm cannot be opened") : _("the processor shows neither vmx nor svm");
    hardware->accelerator = hardware->kvm ? "kvm" : "tcg";
    hardware->cpu = hardware->kvm ? g_intern_string(fingerprint) : EMULATED_CPU;
    if (allows_nesting())
        offer_nesting(hardware, cpuinfo);
}

const CroftHardware *croft_hardware(void)
{
    static CroftHardware hardware;
    static gsize detected;

    if (g_once_init_enter(&detected)) {
        detect(&hardware);
        g_once_init_leave(&detected, TRUE);
    }
    return &hardware;
}

gboolean croft_hardware_check_allowed(CroftHost *host, GError **error)
{
    if (croft_hardware()->kvm || host->settings.allow_emulation)
        return TRUE;
    return croft_fail(error, CROFT_ERROR_FORBIDDEN,
                      _("This host has no KVM (%s), and emulation is not a security boundary: turn "
                        "virtualization on, or set AllowEmulation=yes in /etc/croft/croft.conf"),
                      croft_hardware()->no_kvm_reason);
}
