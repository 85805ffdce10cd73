// SPDX-License-Identifier: LGPL-2.1-or-later
// Formats numbers for display.

const UNITS = ["B", "KiB", "MiB", "GiB", "TiB"];

export function number(value, digits = 0) {
  return value.toLocaleString([], { maximumFractionDigits: digits });
}

export function bytes(value) {
  const power = Math.min(Math.floor(Math.log2(Math.max(value, 1)) / 10), UNITS.length - 1);
  return `${number(value / 1024 ** power, 1)} ${UNITS[power]}`;
}

export function duration(seconds) {
  const whole = Math.round(seconds), minutes = Math.floor(whole / 60);
  if (minutes === 0) return `${whole} s`;
  if (minutes < 60) return `${minutes} min ${whole % 60} s`;
  return `${number(Math.floor(minutes / 60))} h ${minutes % 60} min`;
}

export function money(value, currency = "") {
  const digits = { minimumFractionDigits: 2, maximumFractionDigits: value < 1 ? 4 : 2 };
  return `${value.toLocaleString([], digits)} ${currency}`.trim();
}
