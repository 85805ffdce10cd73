# SPDX-License-Identifier: LGPL-2.1-or-later
"""Measures Croft beside plain libvirt, in the test host. The method is in docs/performance.md."""
