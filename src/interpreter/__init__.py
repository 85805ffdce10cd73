# SPDX-License-Identifier: LGPL-2.1-or-later
"""The interpreter's side in a guest. croft-machined sends these files with its start command.

They run on the image's own Python, from 3.8 on, and need only ipykernel and what that brings.
"""
