# SPDX-License-Identifier: LGPL-2.1-or-later
"""The client. It is written once, and unasync.py makes its blocking twin."""
