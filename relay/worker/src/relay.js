import { DurableObject } from "cloudflare:workers";
import * as channel from "./channel.js";
import { Mail } from "./mail.js";

/** @import { Closure, Message } from "./channel.js" */
/** @import { MailRequest } from "./mailrequest.js" */

/**
 * A seat is a socket's attachment, which outlives hibernation. The runtime goes
 * on listing a socket that we have closed, so closing one clears its seat.
 * @typedef {{role: "bridge", shared: boolean, lastPeer: number}} CompanionSeat
 * @typedef {{role: "codex", peer: number}} PeerSeat
 */

// A channel that is not shared has one workstation socket at most. It is
// numbered all the same, in case a shared companion arrives.
const FIRST_PEER = 1;

/**
 * One channel. Its sockets need no fields, storage or timers, so the runtime may
 * discard the object between any two events. No socket's handler awaits, so none
 * interleave. Mail shares the object with them, and nothing else.
 */
export class Relay extends DurableObject {
  #mail = new Mail(this.ctx.storage);

  /**
   * Answers a mail request that the front door has checked.
   * @param {MailRequest} request
   */
  mail(request) {
    return this.#mail.answer(request);
  }

  /** @override */
  alarm() {
    return this.#mail.sweep();
  }

  /**
   * Takes an upgrade that the front door has checked.
   * @override
   * @param {Request} request
   */
  fetch(request) {
    const role = new URL(request.url).searchParams.get("role");
    const offers = (request.headers.get("Sec-WebSocket-Protocol") ?? "").split(",").map((offer) => offer.trim());
    const { 0: client, 1: socket } = new WebSocketPair();
    const chosen = role === "bridge" ? this.#seatCompanion(socket, offers) : this.#seatPeer(socket, offers);
    const headers = new Headers(chosen ? { "Sec-WebSocket-Protocol": chosen } : undefined);
    return new Response(null, { status: 101, webSocket: client, headers });
  }

  /**
   * @param {WebSocket} socket
   * @param {string[]} offers
   * @returns {string | null} the chosen subprotocol
   */
  #seatCompanion(socket, offers) {
    const older = this.#companion();
    if (older) {
      close(older.socket, channel.REPLACED);
      if (older.seat.shared) this.#closePeers(channel.UNAVAILABLE);
    }
    const shared = offers.includes(channel.SHARED);
    const lastPeer = this.#seated("codex").length > 0 ? FIRST_PEER : 0;
    this.ctx.acceptWebSocket(socket, ["bridge"]);
    setSeat(socket, { role: "bridge", shared, lastPeer });
    return shared ? channel.SHARED : null;
  }

  /**
   * @param {WebSocket} socket
   * @param {string[]} offers
   * @returns {string | null} the chosen subprotocol
   */
  #seatPeer(socket, offers) {
    const companion = this.#companion();
    const session = offers.includes(channel.SESSION) ? channel.SESSION : null;
    if (!companion && session) {
      this.#turnAway(socket, channel.UNAVAILABLE);
      return session;
    }
    if (!companion?.seat.shared) {
      this.#closePeers(channel.REPLACED);
      this.#admit(socket, FIRST_PEER);
      return null;
    }
    if (this.#seated("codex").length >= channel.MAX_PEERS) {
      this.#turnAway(socket, channel.FULL);
      return session;
    }
    const lastPeer = companion.seat.lastPeer + 1;
    setSeat(companion.socket, { ...companion.seat, lastPeer });
    this.#admit(socket, lastPeer);
    return session;
  }

  /**
   * @param {WebSocket} socket
   * @param {number} peer
   */
  #admit(socket, peer) {
    this.ctx.acceptWebSocket(socket, ["codex", `peer ${peer}`]);
    setSeat(socket, { role: "codex", peer });
  }

  /**
   * @param {WebSocket} socket
   * @param {Closure} closure
   */
  #turnAway(socket, closure) {
    this.ctx.acceptWebSocket(socket);
    close(socket, closure);
  }

  /**
   * @override
   * @param {WebSocket} socket
   * @param {Message} message
   */
  webSocketMessage(socket, message) {
    const seat = seatOf(socket);
    if (!seat) return;
    const fault =
      seat.role === "codex"
        ? this.#fromPeer(seat.peer, message)
        : seat.shared
          ? this.#fromSharedCompanion(message)
          : this.#fromClassicCompanion(message);
    if (fault) this.#leave(socket, fault);
  }

  /**
   * @param {number} peer
   * @param {Message} message
   * @returns {Closure | null} why the sender must go
   */
  #fromPeer(peer, message) {
    const companion = this.#companion();
    if (!companion) return channel.UNAVAILABLE;
    if (channel.exceeds(message, channel.MAX_MESSAGE)) return channel.TOO_LARGE;
    const sent = send(companion.socket, companion.seat.shared ? channel.wrap(peer, message) : message);
    return sent ? null : channel.UNAVAILABLE;
  }

  /**
   * @param {Message} message
   * @returns {Closure | null} why the sender must go
   */
  #fromClassicCompanion(message) {
    const [peer] = this.#seated("codex");
    if (!peer) return channel.UNAVAILABLE;
    if (channel.exceeds(message, channel.MAX_MESSAGE)) return channel.TOO_LARGE;
    return send(peer, message) ? null : channel.UNAVAILABLE;
  }

  /**
   * @param {Message} message
   * @returns {Closure | null} why the sender must go
   */
  #fromSharedCompanion(message) {
    if (channel.exceeds(message, channel.MAX_ENVELOPE)) return channel.TOO_LARGE;
    const envelope = channel.unwrap(message);
    if (!envelope) return channel.BAD_ENVELOPE;
    const [peer] = this.#seated(`peer ${envelope.peer}`);
    if (!peer) return null;
    if ("closure" in envelope) close(peer, envelope.closure);
    else send(peer, envelope.message);
    return null;
  }

  /**
   * The runtime leaves a client's Close unanswered until we close too.
   * @override
   * @param {WebSocket} socket
   * @param {number} code
   */
  webSocketClose(socket, code) {
    this.#leave(socket, channel.NORMAL, code === channel.REJECTED.code);
  }

  /**
   * @override
   * @param {WebSocket} socket
   */
  webSocketError(socket) {
    this.#leave(socket, channel.FAILED);
  }

  /**
   * Closes a socket and, if it still had a seat, tells the other side.
   * @param {WebSocket} socket
   * @param {Closure} closure
   * @param {boolean} [rejected] whether it left over a frame that it could not read
   */
  #leave(socket, closure, rejected = false) {
    const seat = seatOf(socket);
    close(socket, closure);
    if (seat?.role === "bridge") {
      this.#closePeers(rejected && !seat.shared ? channel.REJECTED : channel.UNAVAILABLE);
    } else if (seat) {
      const companion = this.#companion();
      if (companion?.seat.shared) send(companion.socket, channel.farewell(seat.peer));
    }
  }

  /** @param {Closure} closure */
  #closePeers(closure) {
    for (const peer of this.#seated("codex")) close(peer, closure);
  }

  #companion() {
    for (const socket of this.ctx.getWebSockets("bridge")) {
      const seat = seatOf(socket);
      if (seat?.role === "bridge") return { socket, seat };
    }
    return null;
  }

  /** @param {string} tag */
  #seated(tag) {
    return this.ctx.getWebSockets(tag).filter(seatOf);
  }
}

/**
 * @param {WebSocket} socket
 * @returns {CompanionSeat | PeerSeat | null}
 */
function seatOf(socket) {
  return socket.deserializeAttachment();
}

/**
 * @param {WebSocket} socket
 * @param {CompanionSeat | PeerSeat | null} seat
 */
function setSeat(socket, seat) {
  socket.serializeAttachment(seat);
}

/**
 * Reports false for a socket that has ended but whose own event is yet to come.
 * @param {WebSocket} socket
 * @param {Message | Uint8Array} message
 */
function send(socket, message) {
  try {
    socket.send(message);
    return true;
  } catch {
    return false;
  }
}

/**
 * @param {WebSocket} socket
 * @param {Closure} closure
 */
function close(socket, { code, reason }) {
  setSeat(socket, null);
  try {
    socket.close(code, reason);
  } catch {
    // It has ended already, which must not keep the next socket open.
  }
}
