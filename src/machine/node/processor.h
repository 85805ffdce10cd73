/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the host's processor offers a guest on KVM. */
#pragma once

#include <linux/kvm.h>

#include "common/error.h"

/* These read the text of /proc/cpuinfo. This one returns vmx, svm or NULL. */
const char *croft_cpuinfo_virtualization(const char *cpuinfo);

/* VENDOR-FAMILY-MODEL-DIGEST. The digest is of all flags, also those that the kernel makes up. */
char *croft_cpuinfo_fingerprint(const char *cpuinfo);

/* Features are words of CPUID in hexadecimal, with blanks between. A missing word is 0. */
char *croft_features_from_cpuid(const struct kvm_cpuid2 *cpuid);
char *croft_features_ask_kvm(int kvm, GError **error);
gboolean croft_features_include(const char *offered, const char *needed);

/*
 * Memory of the first format names only a fingerprint. These keep what each fingerprint that the
 * host has had stood for. The second returns NULL for an unknown one.
 */
void croft_features_remember(const char *fingerprint, const char *features);
char *croft_features_recall(const char *fingerprint);
