<?xml version="1.0" encoding="UTF-8"?>
<!-- SPDX-License-Identifier: LGPL-2.1-or-later -->
<gresources>
  <gresource prefix="/org/croft">
    <file>oauth/consent.css</file>
    <file>oauth/consent.html</file>
    <file>oauth/frame.html</file>
    <file>oauth/refusal.html</file>
    <file>openapi.json</file>
  </gresource>
</gresources>
