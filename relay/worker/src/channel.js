// What a relay and its clients agree on. Package relay/channel is the same in Go.

/** @typedef {"codex" | "bridge"} Role */
/** @typedef {string | ArrayBuffer} Message */
/** @typedef {{code: number, reason: string}} Closure */

export const MAX_MESSAGE = 131072;
export const MAX_PEERS = 64;

export const SHARED = "codex-grok.shared.1";
export const SESSION = "codex-grok.session.1";

export const NORMAL = { code: 1000, reason: "" };
export const BAD_ENVELOPE = { code: 1008, reason: "bad envelope" };
export const TOO_LARGE = { code: 1009, reason: "frame too large" };
export const FAILED = { code: 1011, reason: "" };
export const REPLACED = { code: 4000, reason: "replaced" };
export const REJECTED = { code: 4400, reason: "peer rejected frame" };
export const UNAVAILABLE = { code: 4404, reason: "peer unavailable" };
export const FULL = { code: 4429, reason: "channel full" };

// An envelope is: 1-byte kind | 4-byte peer number, big-endian | payload
const TEXT = 1;
const BINARY = 2;
const CLOSE = 3;
const HEADER = 5;
export const MAX_ENVELOPE = HEADER + MAX_MESSAGE;

const encoder = new TextEncoder();
// Without ignoreBOM, a text would lose a leading U+FEFF.
const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

/**
 * Reports whether a message took more than limit bytes on the wire.
 * @param {Message} message
 * @param {number} limit
 */
export function exceeds(message, limit) {
  if (typeof message !== "string") return message.byteLength > limit;
  // A UTF-16 unit takes one to three bytes, so the length alone decides for most texts.
  if (message.length > limit) return true;
  return message.length * 3 > limit && encoder.encode(message).length > limit;
}

/**
 * Returns the envelope that carries a peer's message.
 * @param {number} peer
 * @param {Message} message
 */
export function wrap(peer, message) {
  return typeof message === "string"
    ? envelope(TEXT, peer, encoder.encode(message))
    : envelope(BINARY, peer, new Uint8Array(message));
}

/**
 * Returns the envelope that tells the companion that a peer has left. The close code in
 * it is always NORMAL, whatever the reason was.
 * @param {number} peer
 */
export function closeEnvelope(peer) {
  return envelope(CLOSE, peer, Uint8Array.of(NORMAL.code >> 8, NORMAL.code & 0xff));
}

/**
 * @param {number} kind
 * @param {number} peer
 * @param {Uint8Array} payload
 */
function envelope(kind, peer, payload) {
  const bytes = new Uint8Array(HEADER + payload.length);
  bytes[0] = kind;
  new DataView(bytes.buffer).setUint32(1, peer);
  bytes.set(payload, HEADER);
  return bytes;
}

/**
 * Decodes an envelope from the companion, or returns null if it is not one.
 * @param {Message} data
 * @returns {{peer: number, message: Message} | {peer: number, closure: Closure} | null}
 */
export function unwrap(data) {
  if (typeof data === "string" || data.byteLength < HEADER) return null;
  const header = new DataView(data);
  const peer = header.getUint32(1);
  const payload = data.slice(HEADER);
  switch (header.getUint8(0)) {
    case BINARY:
      return { peer, message: payload };
    case TEXT:
      try {
        return { peer, message: decoder.decode(payload) };
      } catch {
        return null;
      }
    case CLOSE: {
      if (payload.byteLength !== 2) return null;
      const code = new DataView(payload).getUint16(0);
      return { peer, closure: code >= 4000 && code <= 4999 ? { code, reason: "" } : NORMAL };
    }
    default:
      return null;
  }
}
