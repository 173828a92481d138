import { DurableObject } from "cloudflare:workers";
import * as channel from "./channel.js";
import { Mail } from "./mail.js";

/** @import { Closure, Message } from "./channel.js" */
/** @import { MailRequest } from "./mailrequest.js" */

/**
 * A seat records a socket's role. It is stored as the socket's attachment, which
 * survives hibernation. The runtime keeps listing a socket after we close it, so
 * closing a socket clears its seat, and sockets without one are ignored.
 * @typedef {{role: "bridge", shared: boolean, lastPeer: number}} CompanionSeat
 * @typedef {{role: "codex", peer: number}} PeerSeat
 */

// A classic channel has at most one workstation socket. That socket still gets a peer
// number, because it becomes a peer if a shared companion arrives.
const FIRST_PEER = 1;

/**
 * The Durable Object of one channel. A classic channel has one socket for each role,
 * and forwards messages between them as they are. If the companion offers SHARED, many
 * workstations (its peers) may connect, and their messages travel in envelopes.
 *
 * All state about sockets is in their seats and tags, so the runtime may discard the
 * object between any two events. No socket handler awaits, so handlers never
 * interleave. Mail lives in the same object, but shares no state with the sockets.
 */
export class Relay extends DurableObject {
  #mail = new Mail(this.ctx.storage);

  /**
   * Answers a mail request that index.js has checked.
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
   * Takes an upgrade that index.js has checked.
   * @override
   * @param {Request} request
   */
  fetch(request) {
    const role = new URL(request.url).searchParams.get("role");
    const offered = request.headers.get("Sec-WebSocket-Protocol") ?? "";
    const offers = offered.split(",").map((offer) => offer.trim());
    const { 0: client, 1: socket } = new WebSocketPair();
    let chosen;
    if (role === "bridge") chosen = this.#seatCompanion(socket, offers);
    else chosen = this.#seatPeer(socket, offers);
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
      this.#refuse(socket, channel.UNAVAILABLE);
      return session;
    }
    if (!companion?.seat.shared) {
      this.#closePeers(channel.REPLACED);
      this.#admit(socket, FIRST_PEER);
      return null;
    }
    if (this.#seated("codex").length >= channel.MAX_PEERS) {
      this.#refuse(socket, channel.FULL);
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
   * Accepts a socket only to close it, so that the client learns the close code.
   * @param {WebSocket} socket
   * @param {Closure} closure
   */
  #refuse(socket, closure) {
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
   * @returns {Closure | null} how to close the sender, or null to leave it open
   */
  #fromPeer(peer, message) {
    const companion = this.#companion();
    if (!companion) return channel.UNAVAILABLE;
    if (channel.exceeds(message, channel.MAX_MESSAGE)) return channel.TOO_LARGE;
    const data = companion.seat.shared ? channel.wrap(peer, message) : message;
    return send(companion.socket, data) ? null : channel.UNAVAILABLE;
  }

  /**
   * @param {Message} message
   * @returns {Closure | null} how to close the sender, or null to leave it open
   */
  #fromClassicCompanion(message) {
    const [peer] = this.#seated("codex");
    if (!peer) return channel.UNAVAILABLE;
    if (channel.exceeds(message, channel.MAX_MESSAGE)) return channel.TOO_LARGE;
    return send(peer, message) ? null : channel.UNAVAILABLE;
  }

  /**
   * @param {Message} message
   * @returns {Closure | null} how to close the sender, or null to leave it open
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
   * @param {boolean} [rejected] whether it closed because it could not accept a frame
   */
  #leave(socket, closure, rejected = false) {
    const seat = seatOf(socket);
    close(socket, closure);
    if (seat?.role === "bridge") {
      this.#closePeers(rejected && !seat.shared ? channel.REJECTED : channel.UNAVAILABLE);
    } else if (seat) {
      const companion = this.#companion();
      if (companion?.seat.shared) send(companion.socket, channel.closeEnvelope(seat.peer));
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

  /**
   * Returns the sockets that have a tag and still have a seat.
   * @param {string} tag
   */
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
 * Sends a message. Returns false if the socket has ended and its close event is still
 * to come.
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
    // The socket has already ended. Throwing would stop the caller from closing others.
  }
}
