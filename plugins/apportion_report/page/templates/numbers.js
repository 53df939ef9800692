// Numbers are written here as wording.py and columns.py write them.
const Z_95 = 1.96;
const isUnsure = (value, error) => error !== 0 && !(Math.abs(value) > Z_95 * error);
const range = (start, end) => Array.from({ length: end - start }, (_, i) => start + i);

const formats = [];
function fixed(value, decimals) {
  formats[decimals] ??= new Intl.NumberFormat("en-US", {
    minimumFractionDigits: decimals, maximumFractionDigits: decimals,
    roundingMode: "halfEven", signDisplay: "negative",
  });
  return formats[decimals].format(value).replace("-", "−");
}

function decimalsFor(scale) {
  if (!(scale >= 1e-4 && scale < 1e12)) return null;
  return Math.max(scale < 1e6 ? 2 : 0, 3 - Math.floor(Math.log10(scale)));
}

function number(value, scale, signed = true) {
  if (!Number.isFinite(value)) return "unknown";
  const size = Math.abs(value);
  if (size <= 1e-12 * scale) return "0";
  let decimals = decimalsFor(scale);
  if (decimals !== null && size <= 0.5 * 10 ** -decimals) {
    decimals = size >= 1e-6 ? -Math.floor(Math.log10(size)) : null;
  }
  const text = decimals === null ? size.toExponential(2) : fixed(size, decimals);
  return (value < 0 ? "−" : signed ? "+" : "") + text;
}

function errorText(error, scale) {
  const decimals = decimalsFor(scale);
  const isHidden = decimals !== null && error > 1e-12 * scale && error <= 0.5 * 10 ** -decimals;
  return isHidden ? `<${fixed(10 ** -decimals, decimals)}` : number(error, scale, false);
}

// Returns a function that writes a player's value as a share, or as a normalizer would have it.
function scaled(scaling, { values, scale }) {
  const low = scaling === "min_max" ? values.reduce((a, b) => Math.min(a, b)) : 0;
  const size = values.reduce({
    Share: (sum, value) => sum + value,
    abs_sum: (sum, value) => sum + Math.abs(value),
    min_max: (most, value) => Math.max(most, value - low),
  }[scaling], 0);
  return (i) => {
    const share = Math.abs(size) > 1e-12 * scale ? (values[i] - low) / size : 0;
    return scaling === "Share" ? `${fixed(100 * share, 1)}%` : number(share, 1);
  };
}

function decode(text, floatBytes) {
  const characters = atob(text), bytes = new Uint8Array(characters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = characters.charCodeAt(i);
  return new (floatBytes === 8 ? Float64Array : Float32Array)(bytes.buffer);
}
