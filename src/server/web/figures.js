// Numbers as people read them.

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** @type {(rate: number) => string} */
export const speed = (rate) => `${rate.toFixed(rate > 0 && rate < 100 ? 1 : 0)} tokens/s`;

/** @type {(part: number, whole: number) => string} */
export const share = (part, whole) => (whole > 0 ? `${Math.round((100 * part) / whole)}%` : "–");

/** @type {(bytes: number) => string} */
export function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  const value = bytes / 1024 ** power;
  return `${value.toFixed(power > 0 && value < 10 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}
